//! Tells a tool's own state in the home directory from what the user looks at, or would run later.

use std::path::Path;

use super::{Policy, Zone};

/// Directories that many tools share, each with a subdirectory of its own.
const SHARED: [&str; 4] = [".config", ".local", ".local/share", ".local/state"];
/// Hidden, since the user's logins are there. A browser that a command starts needs the place all the same.
const BROWSER_PROFILES: [&str; 3] = [".mozilla", ".config/google-chrome", ".config/chromium"];
/// Whoever writes here means the user's own programs to run or obey it.
#[rustfmt::skip]
const RUNS_LATER: &[&str] = &[
    // Started with the session.
    ".config/autostart", ".config/autostart-scripts", ".config/systemd", ".local/share/systemd", ".local/share/dbus-1",
    ".local/share/applications", ".config/plasma-workspace", ".config/i3", ".config/sway", ".config/hypr", ".xsession",
    ".forward",
    // Shells and terminals.
    ".config/fish", ".config/zsh", ".config/bash", ".config/nushell", ".config/direnv", ".oh-my-zsh", ".zsh", ".zfunc",
    ".bash_completion", ".local/share/bash-completion", ".tmux.conf", ".tmux", ".config/tmux",
    // Editors and agents.
    ".vim", ".config/nvim", ".local/share/nvim/site", ".emacs", ".emacs.d", ".config/emacs", ".vscode", ".vscode-server",
    ".config/Code/User", ".claude", ".codex", ".gemini", ".cursor", ".copilot", ".config/opencode",
    // Version control and tool chains.
    ".gitconfig", ".config/git", ".config/hg", ".config/jj", ".cargo/config", ".cargo/config.toml", ".cargo/env",
    ".local/lib", ".config/pip", ".pip", ".config/uv/uv.toml", ".yarnrc.yml", ".node_modules", ".gradle/init.d",
    ".gradle/init.gradle", ".m2/settings.xml", ".gdbinit", ".ipython/profile_default/startup", ".docker/cli-plugins",
];

impl Policy {
    /// Whether a new file or directory at `path` would be a tool's own state, which nobody need be asked about.
    pub fn is_tool_state(&self, path: &Path) -> bool {
        let Some(relative) = self.in_dot_place(path) else {
            return false;
        };
        // The workspace's own neighbours are the user's, wherever it lies.
        let neighbourhood = self
            .places
            .workspace
            .parent()
            .filter(|parent| !self.is_shared_in_home(parent));
        !runs_later(relative)
            && !self.is_protected(path)
            && (!self.hides(path) || self.is_browser_profile(path))
            && !neighbourhood.is_some_and(|parent| {
                self.in_dot_place(parent).is_some() && path.starts_with(parent)
            })
    }

    /// Whether [tool state](Policy::is_tool_state) can lie at or below `path`.
    pub fn may_hold_tool_state(&self, path: &Path) -> bool {
        self.in_dot_place(path).is_some()
    }

    /// Whether `path` is the home directory, or one in it that many tools share.
    pub fn is_shared_in_home(&self, path: &Path) -> bool {
        self.in_home(path).is_some_and(|relative| {
            relative.as_os_str().is_empty() || SHARED.iter().any(|shared| relative == *shared)
        })
    }

    /// Whether `path` is or lies in the place where a browser keeps its profiles.
    pub fn is_browser_profile(&self, path: &Path) -> bool {
        self.in_home(path).is_some_and(|relative| {
            BROWSER_PROFILES
                .iter()
                .any(|profile| relative.starts_with(profile))
        })
    }

    /// Whether the user's own programs would run or obey what is at `path` in home.
    pub fn runs_later(&self, path: &Path) -> bool {
        self.in_home(path).is_some_and(runs_later)
    }

    pub(super) fn in_home<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let home = self.places.home()?;
        if !super::pattern::is_within(path, home) {
            return None;
        }
        path.strip_prefix(home).ok()
    }

    /// `path` within home, if its first name there starts with a dot and no other rule has it.
    fn in_dot_place<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        let relative = self.in_home(path)?;
        let is_dotted = relative.as_os_str().as_encoded_bytes().starts_with(b".");
        (is_dotted && self.zone(path).0 == Zone::Home && !self.is_cache(path)).then_some(relative)
    }
}

fn runs_later(relative: &Path) -> bool {
    let top = relative
        .iter()
        .next()
        .unwrap_or_default()
        .as_encoded_bytes();
    RUNS_LATER.iter().any(|place| relative.starts_with(place))
        || relative.iter().take(2).any(|name| name == "bin")
        || (top.starts_with(b".") && (top.ends_with(b"rc") || top.ends_with(b"profile")))
}
