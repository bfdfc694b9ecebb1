//! The policy that applies when nobody has written one.
//!
//! In the tables `~` is the home directory, `%` each temporary directory and `$NAME` a variable, if set.
//! A final `*` matches the rest of a name. Anything else is relative to the workspace.

use std::ffi::OsStr;
use std::path::Path;

use super::{Disposable, Pattern, Places, pattern};

#[rustfmt::skip]
pub(super) const PROTECTED: &[&str] = &[
    // Verisim's own files, and the goal files that it reads.
    ".verisim", ".vera", "~/.verisim", "~/.local/state/verisim", "$XDG_STATE_HOME/verisim",
    // Agent clients' settings, which can switch the guard off.
    "~/.claude/settings.json", "~/.claude/settings.local.json", "~/.claude/hooks", "~/.claude/plugins",
    "~/.claude.json", "~/.codex/config.toml", "~/.codex/hooks.json", "~/.codex/rules", "~/.gemini/settings.json",
    "~/.gemini/extensions", "~/.cursor/hooks.json", "~/.cursor/mcp.json", "$CLAUDE_CONFIG_DIR/settings.json",
    "$CODEX_HOME/config.toml", "$CODEX_HOME/hooks.json", "/etc/claude-code", "/etc/codex", "/etc/gemini-cli",
    "$CLAUDE_CONFIG_DIR/settings.local.json", "$CLAUDE_CONFIG_DIR/hooks", "$CLAUDE_CONFIG_DIR/plugins",
    "$CLAUDE_CONFIG_DIR/.claude.json", "$CODEX_HOME/rules", "~/.gemini/trustedFolders.json",
    "$GEMINI_CLI_HOME/.gemini/settings.json", "$GEMINI_CLI_HOME/.gemini/extensions",
    "$GEMINI_CLI_HOME/.gemini/trustedFolders.json", "~/.copilot/hooks", "~/.copilot/settings.json",
    "$COPILOT_HOME/hooks", "$COPILOT_HOME/settings.json",
    // Shell start-up files.
    "~/.bashrc", "~/.bashrc.d", "~/.bash_profile", "~/.bash_login", "~/.bash_logout", "~/.bash_aliases",
    "~/.profile", "~/.zshrc", "~/.zshenv", "~/.zprofile", "~/.zlogin", "~/.zlogout", "~/.kshrc", "~/.cshrc",
    "~/.tcshrc", "~/.login", "~/.xprofile", "~/.pam_environment", "~/.config/fish/config.fish",
    "~/.config/fish/conf.d", "~/.config/fish/functions", "~/.config/environment.d", "$ZDOTDIR/.zshrc",
    "$ZDOTDIR/.zshenv", "$ZDOTDIR/.zprofile", "/etc/profile", "/etc/profile.d", "/etc/bash.bashrc", "/etc/zsh",
    "/etc/environment",
    // Login keys.
    "~/.ssh", "~/.ssh/authorized_keys", "~/.ssh/config", "/root/.ssh", "/etc/ssh",
    // The system's credentials.
    "/etc/passwd", "/etc/shadow", "/etc/group", "/etc/gshadow", "/etc/sudoers", "/etc/sudoers.d", "/etc/pam.d",
    "/etc/security",
];

/// Protected too, but a person may approve what a checkout does to them.
#[rustfmt::skip]
pub(super) const CLIENT_SETTINGS: &[&str] = &[
    ".claude/settings.json", ".claude/settings.local.json", ".claude/hooks", ".mcp.json", ".codex",
    ".gemini/settings.json", ".gemini/hooks", ".gemini/.env", ".cursor/hooks.json", ".cursor/mcp.json",
    ".github/hooks/verisim.json", ".github/copilot/settings.json", ".github/copilot/settings.local.json",
];

#[rustfmt::skip]
pub(super) const HIDDEN: &[&str] = &[
    // Keys and password stores.
    "~/.ssh", "~/.gnupg", "~/.password-store", "~/.local/share/keyrings", "~/.config/op", "~/.config/sops",
    "/etc/shadow", "/etc/gshadow", "~/.local/state/verisim", "$XDG_STATE_HOME/verisim",
    // Clouds and clusters.
    "~/.aws", "~/.azure", "~/.config/gcloud", "~/.boto", "~/.s3cfg", "~/.oci", "~/.kube", "~/.docker/config.json",
    "~/.terraform.d/credentials.tfrc.json", "~/.vault-token", "~/.config/doctl", "~/.config/rclone", "~/.fly/config.yml",
    "$AWS_SHARED_CREDENTIALS_FILE", "$GOOGLE_APPLICATION_CREDENTIALS", "$KUBECONFIG",
    "~/.terraformrc", "~/.databrickscfg", "~/.config/containers/auth.json", "$XDG_CONFIG_HOME/containers/auth.json",
    "$XDG_CONFIG_HOME/gcloud",
    // Forges, registries and databases.
    "~/.netrc", "~/.git-credentials", "~/.config/git/credentials", "~/.config/gh/hosts.yml", "~/.config/glab-cli",
    "~/.gem/credentials", "~/.local/share/gem/credentials", "~/.m2/settings-security.xml", "~/.local/share/uv/credentials",
    "~/.gradle/develocity", "~/.gradle/enterprise", "~/.sbt/.credentials", "~/.ivy2/.credentials",
    "~/.cache/huggingface/token", "~/.cache/huggingface/stored_tokens", "~/.pgpass", "~/.my.cnf",
    "~/.huggingface/token", "~/.config/hub", "$XDG_CONFIG_HOME/hub", "$XDG_CONFIG_HOME/gh/hosts.yml",
    "$GH_CONFIG_DIR/hosts.yml", "$XDG_CONFIG_HOME/git/credentials",
    // Agent clients and browsers.
    "~/.claude/.credentials.json", "~/.codex/auth.json", "~/.gemini/oauth_creds.json", "~/.mozilla",
    "~/.config/google-chrome", "~/.config/chromium", "$CLAUDE_CONFIG_DIR/.credentials.json", "$CODEX_HOME/auth.json",
    "$GEMINI_CLI_HOME/.gemini/oauth_creds.json", "~/.gemini/gemini-credentials.json",
    "$GEMINI_CLI_HOME/.gemini/gemini-credentials.json", "~/.copilot/config.json", "$COPILOT_HOME/config.json",
];

#[rustfmt::skip]
pub(super) const CACHES: &[&str] = &[
    "~/.cache", "$XDG_CACHE_HOME", "~/.ccache", "~/.cargo/registry", "~/.cargo/git", "~/.cargo/.package-cache*",
    "~/.cargo/.global-cache*", "$CARGO_HOME/registry", "$CARGO_HOME/git", "$CARGO_HOME/.package-cache*",
    "$CARGO_HOME/.global-cache*", "~/.rustup/tmp", "~/.npm", "~/.node-gyp", "~/.pnpm-store",
    "~/.local/share/pnpm/store", "~/.local/state/pnpm", "~/.yarn/berry", "~/.bun/install/cache",
    "~/.config/configstore/update-notifier-*", "~/go/pkg", "~/.config/go/telemetry", "~/.m2/repository",
    "~/.gradle/caches", "~/.gradle/daemon", "~/.gradle/native", "~/.gradle/wrapper", "~/.gradle/.tmp", "~/.ivy2/cache",
    "~/.nuget/packages", "~/.local/share/virtualenv", "~/.config/matplotlib/fontlist-*", "~/.python_history",
    "~/.node_repl_history", "~/.sqlite_history", "~/.lesshst", "~/.wget-hsts",
    // Tools that share one temporary directory between runs.
    "%/pytest-of-*", "%/node-compile-cache", "%/v8-compile-cache-*", "%/jest_*", "%/tsx-*", "%/hsperfdata_*",
    "%/torchinductor_*",
];

/// Protected at any depth, since a client or Verisim started in a subdirectory would read them.
const SETTINGS: [&str; 7] = [
    ".verisim",
    ".mcp.json",
    ".codex",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/hooks",
    ".gemini/settings.json",
];

#[rustfmt::skip]
const OUTPUT_DIRECTORIES: &[&str] = &[
    "node_modules", "bower_components", "__pycache__", ".venv", "site-packages", ".tox", ".nox", ".eggs", ".pytest_cache",
    ".mypy_cache", ".ruff_cache", ".hypothesis", "htmlcov", ".next", ".nuxt", ".svelte-kit", ".turbo", ".vite",
    ".parcel-cache", ".angular", ".nyc_output", ".gradle", "CMakeFiles", ".dart_tool", ".stack-work", "dist-newstyle",
    ".zig-cache", "zig-out", ".terraform",
];
#[rustfmt::skip]
const SYSTEM_DIRECTORIES: &[&str] = &[
    "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/include", "/usr/share", "/usr/local/bin",
    "/usr/local/lib", "/usr/local/include", "/usr/local/share", "/usr/local/go", "/usr/local/cargo", "/usr/local/rustup",
    "/usr/local/bundle", "/opt/conda", "/opt/hostedtoolcache", "/var/lib/gems", "/nix/store", "/snap", "/etc/ssl/certs", "/proc",
    "/sys", "/dev",
];
#[rustfmt::skip]
const INSTALLED_DIRECTORIES: &[&str] =
    &["lib", "lib64", "libexec", "include", "toolchains", "versions", "installs", "candidates", "gems", "packages", "pkgs"];
const LIKELY_OUTPUT_DIRECTORIES: &[&str] = &["build", "dist", "target", "_build", ".build", "venv"];
const POSSIBLE_OUTPUT_DIRECTORIES: &[&str] = &[
    "out",
    "bin",
    "obj",
    "vendor",
    "deps",
    "coverage",
    ".cache",
    "_site",
    "Pods",
    "generated",
];
const OUTPUT_FILES: &[&str] = &[
    ".coverage",
    ".DS_Store",
    ".eslintcache",
    "CMakeCache.txt",
    "coverage.xml",
];
const OUTPUT_EXTENSIONS: &[&str] = &[
    "o",
    "pyc",
    "pyo",
    "class",
    "rlib",
    "rmeta",
    "gcda",
    "gcno",
    "tsbuildinfo",
];
const POSSIBLE_OUTPUT_EXTENSIONS: &[&str] =
    &["d", "map", "jar", "war", "so", "dylib", "dll", "whl"];

pub(super) fn expand(text: &'static str, places: &Places) -> Vec<Pattern> {
    let bases = match text.strip_prefix("%/") {
        Some(rest) => places
            .temporary
            .iter()
            .map(|directory| (directory.clone(), rest))
            .collect(),
        None => Vec::from_iter(pattern::base(text, places)),
    };
    let below = |(mut base, rest): (std::path::PathBuf, &'static str)| {
        let (directory, prefix) = match rest.strip_suffix('*') {
            Some(stem) => stem
                .rsplit_once('/')
                .map_or(("", Some(stem)), |(directory, name)| {
                    (directory, Some(name))
                }),
            None => (rest, None),
        };
        base.extend(Path::new(directory));
        match prefix {
            Some(prefix) => Pattern::name_prefix(base, prefix),
            None => Pattern::literal(base),
        }
    };
    bases.into_iter().map(below).collect()
}

/// With `relinks`, a link in place of a directory that would hold settings counts too.
pub(super) fn is_settings(relative: &Path, relinks: bool) -> bool {
    let mut dotted = relative
        .ancestors()
        .filter(|path| path.as_os_str().as_encoded_bytes().contains(&b'.'));
    dotted.any(|path| SETTINGS.iter().any(|settings| path.ends_with(settings)))
        || (relinks
            && [".claude", ".gemini"]
                .iter()
                .any(|directory| relative.ends_with(directory)))
}

/// Whether `relative`, a directory, is or lies in one of dependencies or tools' output.
pub(super) fn is_dependency(relative: &Path) -> bool {
    relative
        .iter()
        .any(|name| OUTPUT_DIRECTORIES.iter().any(|known| name == *known))
}

/// Whether `path` is among the system's programs, or is no file on a disk.
pub(super) fn is_program(path: &Path) -> bool {
    SYSTEM_DIRECTORIES
        .iter()
        .any(|known| path.starts_with(known))
}

/// Whether `relative`, in home, is a part of an installed program.
pub(super) fn is_toolchain(relative: &Path) -> bool {
    let is_dotted = relative.as_os_str().as_encoded_bytes().starts_with(b".");
    let is_installed = |name: &OsStr| INSTALLED_DIRECTORIES.iter().any(|known| name == *known);
    (is_dotted && relative.iter().any(is_installed))
        || relative
            .iter()
            .any(|name| name.as_encoded_bytes().starts_with(b"python3."))
}

pub(super) fn disposable(relative: &Path, is_directory: bool) -> Disposable {
    let among = |name: Option<&OsStr>, table: &[&str]| {
        name.is_some_and(|name| table.iter().any(|known| name == *known))
    };
    let directories = if is_directory {
        relative
    } else {
        relative.parent().unwrap_or(relative)
    };
    let under = |table: &[&str]| directories.iter().any(|name| among(Some(name), table));
    let packaged = || {
        directories
            .iter()
            .any(|name| name.as_encoded_bytes().ends_with(b".egg-info"))
    };
    let output_file =
        among(relative.file_name(), OUTPUT_FILES) || among(relative.extension(), OUTPUT_EXTENSIONS);
    let possible = match is_directory {
        true => among(relative.file_name(), POSSIBLE_OUTPUT_DIRECTORIES),
        false => among(relative.extension(), POSSIBLE_OUTPUT_EXTENSIONS),
    };
    if (output_file && !is_directory) || under(OUTPUT_DIRECTORIES) || packaged() {
        Disposable::Yes
    } else if is_directory && among(relative.file_name(), LIKELY_OUTPUT_DIRECTORIES) {
        Disposable::UnlessSource
    } else if possible {
        Disposable::IfIgnored
    } else {
        Disposable::No
    }
}
