//! Git's settings, and which of them run programs or read other files.

use std::collections::BTreeSet;

/// The last part of a name ends so in every setting whose value is a program.
const PROGRAM_ENDINGS: [&str; 20] = [
    "command",
    "cmd",
    "program",
    "helper",
    "editor",
    "pager",
    "askpass",
    "driver",
    "textconv",
    "external",
    "fsmonitor",
    "hookspath",
    "hook",
    "gitproxy",
    "uploadpack",
    "receivepack",
    "difffilter",
    "browser",
    "smtpserver",
    "tunnel",
];
/// Every setting of these sections names a program or another file of settings.
const PROGRAM_SECTIONS: [&str; 9] = [
    "include",
    "includeif",
    "filter",
    "pager",
    "hook",
    "protocol",
    "instaweb",
    "browser",
    "man",
];
const OTHERS: [&str; 6] = [
    "core.worktree",
    "init.templatedir",
    "core.attributesfile",
    "diff.tool",
    "merge.tool",
    "safe.barerepository",
];
/// With these, an alias of a git command runs a program.
const ALIAS_OPTIONS: [&str; 9] = [
    "-c",
    "-x",
    "--exec",
    "--config",
    "--upload-pack",
    "--receive-pack",
    "foreach",
    "run",
    "-O",
];

/// What `git lfs install` sets. It runs nothing but Git LFS.
const LFS_FILTER: [(&str, &str); 6] = [
    ("filter.lfs.clean", "git-lfs clean -- %f"),
    ("filter.lfs.smudge", "git-lfs smudge -- %f"),
    ("filter.lfs.smudge", "git-lfs smudge --skip -- %f"),
    ("filter.lfs.process", "git-lfs filter-process"),
    ("filter.lfs.process", "git-lfs filter-process --skip"),
    ("filter.lfs.required", "true"),
];

/// A setting's full name, with its section and key in lower case, and its value.
pub(crate) type Setting = (String, String);

/// `None` if git's syntax is broken.
pub(crate) fn parse(bytes: &[u8]) -> Option<Vec<Setting>> {
    let metadata = gix_config::file::Metadata::api();
    let file =
        gix_config::File::from_bytes_no_includes(bytes, metadata, Default::default()).ok()?;
    let mut settings = Vec::new();
    for section in file.sections() {
        let header = section.header();
        let mut prefix = header.name().to_string().to_lowercase();
        if let Some(subsection) = header.subsection_name() {
            prefix = format!("{prefix}.{subsection}");
        }
        let keys: BTreeSet<String> = section
            .value_names()
            .map(|key| key.to_lowercase())
            .collect();
        for key in keys {
            let mut values = section.values(&key);
            // A name with no `=` after it is true.
            if section.value_implicit(&key) == Some(None) {
                values.pop();
                values.push("true".into());
            }
            for value in values {
                settings.push((format!("{prefix}.{key}"), value.to_string()));
            }
        }
    }
    Some(settings)
}

/// The value that counts for `name`.
pub(super) fn last<'s>(settings: &'s [Setting], name: &str) -> Option<&'s str> {
    let (_, value) = settings.iter().rfind(|(key, _)| key == name)?;
    Some(value)
}

pub(super) fn is_true(value: &str) -> bool {
    let boolean = gix_config::Boolean::try_from(gix_object::bstr::BStr::new(value));
    boolean.is_ok_and(|boolean| boolean.is_true())
}

pub(crate) fn is_lfs_filter((name, value): &Setting) -> bool {
    LFS_FILTER.contains(&(name, value))
}

pub(crate) fn is_risky(setting: &Setting) -> bool {
    let (name, value) = setting;
    let section = name.split('.').next().unwrap_or_default();
    let key = name.rsplit('.').next().unwrap_or_default();
    if runs_nothing(section, key, value) || is_lfs_filter(setting) {
        return false;
    }
    let hands_over = value.trim_start().starts_with('!')
        || value.starts_with("ext::")
        || name.contains(".ext::");
    match section {
        "alias" => hands_over || value.split_whitespace().any(is_option_that_runs),
        "color" | "advice" => false,
        "remote" | "submodule" | "url" if hands_over || key == "vcs" => true,
        "difftool" | "mergetool" if key == "path" => true,
        "lfs" if ["path", "args", "clean", "smudge"].contains(&key) => true,
        _ => {
            PROGRAM_SECTIONS.contains(&section)
                || OTHERS.contains(&name.as_str())
                || PROGRAM_ENDINGS.iter().any(|ending| key.ends_with(ending))
        }
    }
}

/// Whether a setting that could name a program is switched off.
fn runs_nothing(section: &str, key: &str, value: &str) -> bool {
    let is_pager = section == "pager" || (section == "core" && key == "pager");
    if is_pager && ["", "cat"].contains(&value) {
        return true;
    }
    let has_switch = ["pager", "protocol"].contains(&section) || key == "fsmonitor";
    has_switch && ["false", "no", "off", "0", "never"].contains(&value.to_lowercase().as_str())
}

fn is_option_that_runs(word: &str) -> bool {
    ALIAS_OPTIONS.iter().any(|option| word.starts_with(option))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn risky(text: &str) -> bool {
        parse(text.as_bytes()).unwrap().iter().any(is_risky)
    }

    #[test]
    fn settings_that_run_programs_are_found_however_they_are_spelt() {
        for text in [
            "[CORE] FsMonitor = x",
            "[core]\n\tsshCommand = \"a\\\n b\"",
            "[alias]\nst = !sh",
            "[alias]\nst = -c core.pager=x log",
            "[includeIf \"gitdir:/\"]\npath = x",
            "[diff \"a\"]\ntextconv = x",
            "[filter.a]\nclean = x",
            "[lfs \"customtransfer.a\"]\npath = x",
            "[credential \"https://h\"]\nhelper = x",
            "[submodule \"a\"]\nupdate = !x",
            "[remote \"a\"]\nurl = ext::sh",
        ] {
            assert!(risky(text), "{text}");
        }
    }

    #[test]
    fn everyday_settings_are_not() {
        let text = "[user]\nname = a\n[alias]\nco = checkout\n[pull]\nrebase = true\n[pager]\nlog = false\n\
                    [remote \"o\"]\nurl = ../x\n[branch \"cmd\"]\nremote = o\n[core]\nautocrlf = input\npager = cat\n";
        assert!(!risky(text));
    }
}
