//! Leads the JVM, which reads neither the proxy variables nor `SSL_CERT_FILE`, to the proxy.

use std::net::SocketAddr;
use std::path::Path;

use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};

/// Each has a `Host` and a `Port`. SOCKS serves plain sockets, such as a database driver's.
const PROXY_PROPERTIES: [&str; 3] = ["-Dhttp.proxy", "-Dhttps.proxy", "-DsocksProxy"];
const TRUST_STORE: &str = "-Djavax.net.ssl.trustStore=";
const JKS_MAGIC: u32 = 0xFEED_FEED;
const JKS_VERSION: u32 = 2;
const JKS_TRUSTED_CERTIFICATE: u32 = 2;
/// That of the JDK's own store, which some builds give without being asked.
const JKS_PASSWORD: &str = "changeit";
const JKS_SALT: &[u8] = b"Mighty Aphrodite";

/// The value for `JAVA_TOOL_OPTIONS`, which is `current` so far. A trust store that it names stays.
pub fn java_options(proxy: SocketAddr, current: &str, keystore: Option<&Path>) -> String {
    let is_proxy = |option: &&str| PROXY_PROPERTIES.iter().any(|name| option.starts_with(name));
    let others = current.split(' ').filter(|option| !is_proxy(option));
    let mut options: Vec<String> = others.map(String::from).collect();
    if let Some(keystore) = keystore
        && !current.contains(TRUST_STORE)
    {
        options.push(format!("{TRUST_STORE}{}", keystore.display()));
    }
    for name in PROXY_PROPERTIES {
        options.push(format!(
            "{name}Host={} {name}Port={}",
            proxy.ip(),
            proxy.port()
        ));
    }
    options.join(" ").trim_start().into()
}

/// A trust store with these `certificates`, which are in DER. Its format is JKS, which needs no password to be read.
pub fn java_keystore(certificates: &[Vec<u8>]) -> Vec<u8> {
    let mut store = Vec::new();
    for number in [JKS_MAGIC, JKS_VERSION, certificates.len() as u32] {
        store.extend(number.to_be_bytes());
    }
    for (index, certificate) in certificates.iter().enumerate() {
        store.extend(JKS_TRUSTED_CERTIFICATE.to_be_bytes());
        add_text(&mut store, &format!("root{index}"));
        // When it was added.
        store.extend(0_u64.to_be_bytes());
        add_text(&mut store, "X.509");
        store.extend((certificate.len() as u32).to_be_bytes());
        store.extend(certificate);
    }

    let mut checksum = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    for unit in JKS_PASSWORD.encode_utf16() {
        checksum.update(&unit.to_be_bytes());
    }
    checksum.update(JKS_SALT);
    checksum.update(&store);
    store.extend(checksum.finish().as_ref());
    store
}

fn add_text(store: &mut Vec<u8>, text: &str) {
    store.extend((text.len() as u16).to_be_bytes());
    store.extend(text.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_options_stay_and_ours_are_not_repeated() {
        let proxy = "127.0.0.1:61080".parse().unwrap();
        let keystore = Some(Path::new("/k"));

        let once = java_options(proxy, "-Xmx1g -Dhttp.proxyHost=corp", keystore);

        assert!(
            once.starts_with("-Xmx1g -Djavax.net.ssl.trustStore=/k -Dhttp.proxyHost=127.0.0.1 ")
        );
        assert_eq!(java_options(proxy, &once, keystore), once);
    }
}
