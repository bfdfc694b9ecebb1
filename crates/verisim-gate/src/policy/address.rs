//! IP addresses in all their spellings, and which of them are not on the public internet.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// The addresses that share their first `bits` bits with `first`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range {
    first: IpAddr,
    bits: u32,
}

const fn v4(a: u8, b: u8, c: u8, d: u8, bits: u32) -> Range {
    Range {
        first: IpAddr::V4(Ipv4Addr::new(a, b, c, d)),
        bits,
    }
}

const fn v6(a: u16, b: u16, c: u16, bits: u32) -> Range {
    Range {
        first: IpAddr::V6(Ipv6Addr::new(a, b, c, 0, 0, 0, 0, 0)),
        bits,
    }
}

const NAT64: Range = v6(0x64, 0xff9b, 0, 96);

/// The first that contains an address names it.
const SPECIAL: [(Range, &str); 19] = [
    (v4(0, 0, 0, 0, 8), "unspecified"),
    (v4(10, 0, 0, 0, 8), "private"),
    (v4(100, 64, 0, 0, 10), "carrier-grade NAT"),
    (v4(127, 0, 0, 0, 8), "loopback"),
    (v4(169, 254, 0, 0, 16), "link-local"),
    (v4(172, 16, 0, 0, 12), "private"),
    (v4(192, 0, 0, 0, 24), "reserved"),
    (v4(192, 168, 0, 0, 16), "private"),
    (v4(198, 18, 0, 0, 15), "reserved"),
    (v4(224, 0, 0, 0, 4), "multicast"),
    (v4(240, 0, 0, 0, 4), "reserved"),
    (
        Range {
            first: IpAddr::V6(Ipv6Addr::LOCALHOST),
            bits: 128,
        },
        "loopback",
    ),
    (v6(0, 0, 0, 128), "unspecified"),
    // Holds the older ways to embed an IPv4 address, and NAT64 for local use.
    (v6(0, 0, 0, 8), "reserved"),
    (v6(0x2002, 0, 0, 16), "6to4"),
    (v6(0xfc00, 0, 0, 7), "private"),
    (v6(0xfe80, 0, 0, 10), "link-local"),
    (v6(0xfec0, 0, 0, 10), "private"),
    (v6(0xff00, 0, 0, 8), "multicast"),
];

impl Range {
    pub(super) fn single(address: IpAddr) -> Self {
        Self {
            first: address,
            bits: width(address),
        }
    }

    /// `written` may be any address of the range, and an IPv6 spelling of an IPv4 one.
    pub(super) fn new(written: IpAddr, bits: u32) -> Option<Self> {
        let address = canonical(written);
        let bits = bits
            .checked_sub(width(written) - width(address))
            .filter(|bits| *bits <= width(address))?;
        let first = match address {
            IpAddr::V4(_) => Ipv4Addr::from_bits((leading(address, bits) >> 96) as u32).into(),
            IpAddr::V6(_) => Ipv6Addr::from_bits(leading(address, bits)).into(),
        };
        Some(Self { first, bits })
    }

    pub(super) fn contains(self, address: IpAddr) -> bool {
        address.is_ipv4() == self.first.is_ipv4()
            && leading(address, self.bits) == leading(self.first, self.bits)
    }

    /// Like `contains`, but `0.0.0.0/0` means the internet: a special address needs a range of its own kind.
    pub(super) fn grants(self, address: IpAddr) -> bool {
        self.contains(address) && special(address).is_none_or(|(range, _)| self.bits >= range.bits)
    }

    /// The one address of the range that a loopback server is likely to have.
    pub(super) fn loopback(self) -> Option<IpAddr> {
        let usual = IpAddr::from(Ipv4Addr::LOCALHOST);
        self.first.is_loopback().then(|| {
            if self.contains(usual) {
                usual
            } else {
                self.first
            }
        })
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bits = if self.bits == width(self.first) {
            String::new()
        } else {
            format!("/{}", self.bits)
        };
        match self.first {
            IpAddr::V4(first) => write!(f, "{first}{bits}"),
            IpAddr::V6(first) => write!(f, "[{first}{bits}]"),
        }
    }
}

/// What kind of address this is, unless it is public.
pub(super) fn special_kind(address: IpAddr) -> Option<&'static str> {
    special(address).map(|(_, kind)| kind)
}

/// The IPv4 address that a mapped or NAT64 address leads to, and any other as it is.
pub(super) fn canonical(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(long) if NAT64.contains(address) => {
            Ipv4Addr::from_bits(long.to_bits() as u32).into()
        }
        _ => address.to_canonical(),
    }
}

/// Whether resolvers would take this lower-case host for an IPv4 address.
pub(super) fn ends_in_number(host: &str) -> bool {
    let last = host.rsplit('.').next().unwrap_or(host);
    match last.strip_prefix("0x") {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => !last.is_empty() && last.bytes().all(|byte| byte.is_ascii_digit()),
    }
}

/// Reads as inet_aton(3) does: one to four numbers in any base, of which the last fills the rest.
pub(super) fn parse_v4(host: &str) -> Option<Ipv4Addr> {
    let number = |part: &str| match part.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => u32::from_str_radix(part, if part.starts_with('0') { 8 } else { 10 }).ok(),
    };
    let numbers: Vec<u32> = host.split('.').map(number).collect::<Option<_>>()?;
    let (last, bytes) = numbers.split_last().filter(|(_, bytes)| bytes.len() < 4)?;
    let fits =
        bytes.iter().all(|byte| *byte < 256) && last.leading_zeros() as usize >= 8 * bytes.len();
    fits.then(|| {
        bytes
            .iter()
            .zip([24, 16, 8])
            .fold(*last, |bits, (byte, shift)| bits | byte << shift)
            .into()
    })
}

fn special(address: IpAddr) -> Option<(Range, &'static str)> {
    SPECIAL
        .into_iter()
        .find(|(range, _)| range.contains(address))
}

fn width(address: IpAddr) -> u32 {
    if address.is_ipv4() { 32 } else { 128 }
}

/// The first `bits` bits, at the top of the number.
fn leading(address: IpAddr, bits: u32) -> u128 {
    let all = match address {
        IpAddr::V4(short) => u128::from(short.to_bits()) << 96,
        IpAddr::V6(long) => long.to_bits(),
    };
    all & !u128::MAX.checked_shr(bits).unwrap_or(0)
}
