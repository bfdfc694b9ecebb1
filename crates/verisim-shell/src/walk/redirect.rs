//! Redirections.

use super::{Depth, Status, Walk};
use crate::syntax::Redirect;
use crate::{Obstacle, Redirection, RedirectionKind, Word};

impl Walk<'_> {
    /// Expands and performs redirections, and says whether all succeed.
    pub(super) fn redirect(&mut self, redirects: &[Redirect]) -> (Vec<Redirection>, Status) {
        let (mut redirections, mut status) = (Vec::new(), Status::certain(true));
        for Redirect {
            descriptor,
            kind,
            target: raw,
        } in redirects
        {
            let mut words = if *kind == RedirectionKind::Text {
                vec![self.expand_text(raw)]
            } else {
                self.expand(raw)
            };
            let target = words
                .pop()
                .filter(|_| words.is_empty())
                .unwrap_or_else(|| Word::unknown(&raw.source));
            let names_file = *descriptor == 1
                && target.text != "-"
                && target.text.trim_end_matches('-').parse::<u32>().is_err();
            let is_write = *kind == RedirectionKind::Duplicate && names_file;
            if is_write && target.text != "/dev/null" {
                // Bash expands this name twice.
                self.block(Obstacle::Construct("`>&` to a file"));
            }
            let kind = if is_write {
                RedirectionKind::Write
            } else {
                *kind
            };
            // It may have been `1<&`, which fails.
            status.is_certain &= !is_write;
            let redirection = Redirection {
                descriptor: *descriptor,
                kind,
                target,
            };
            status = status.and(self.perform(&redirection));
            redirections.push(redirection);
        }
        (redirections, status)
    }

    fn perform(
        &mut self,
        Redirection {
            descriptor,
            kind,
            target,
        }: &Redirection,
    ) -> Status {
        // Were an output open on a file for reading, `>/dev/stdout` would truncate that file.
        let is_usual = match kind {
            RedirectionKind::Text => *descriptor == 0,
            RedirectionKind::Read => *descriptor == 0 && target.is_known,
            RedirectionKind::Write | RedirectionKind::Append => {
                matches!(descriptor, 1 | 2) && target.is_known
            }
            RedirectionKind::Duplicate => {
                matches!(descriptor, 1 | 2) && target.is_known && matches!(target.text(), "1" | "2")
            }
            RedirectionKind::ReadWrite => false,
        };
        let path = target.text();
        let status = match kind {
            RedirectionKind::Duplicate => Status::certain(true),
            _ if *kind == RedirectionKind::Text || !target.is_known => Status::likely(true),
            _ if path == "/dev/null" => Status::certain(true),
            _ if let Some(address) = path
                .strip_prefix("/dev/tcp/")
                .or(path.strip_prefix("/dev/udp/")) =>
            {
                self.contact(&address.replacen('/', ":", 1));
                Status::likely(false)
            }
            RedirectionKind::Read => Status::likely(self.open(path, Depth::File)),
            _ if matches!(path, "/dev/stdout" | "/dev/stderr") => Status::likely(true),
            _ => Status::likely(self.write(path)),
        };
        if !is_usual {
            self.block(Obstacle::Construct("an unusual redirection"));
        }
        status
    }
}
