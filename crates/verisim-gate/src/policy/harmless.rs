//! The dot-files and application folders that hold no logins. Paths are relative to home, and a final `*` matches the
//! rest of a name. So `folder/*` opens all of a folder as `folder` does, but has the files at its top searched for tokens.

#[rustfmt::skip]
pub(super) const HARMLESS: &[&str] = &[
    // Shells, editors, fonts and the like.
    ".bashrc.d/*", ".bashrc", ".bashrc.local", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".bash_completion*", ".profile", ".zshrc",
    ".zshenv", ".zprofile", ".zlogin", ".oh-my-zsh/*", ".oh-my-zsh/custom/*", ".inputrc", ".dircolors", ".terminfo", ".editorconfig", ".vimrc", ".vim",
    ".nanorc", ".tmux.conf", ".curlrc", ".wgetrc", ".ripgreprc", ".gdbinit", ".sqliterc", ".psqlrc", ".fonts*", ".cache",
    ".config/fish/*", ".config/fish/conf.d/*", ".config/nvim", ".config/fontconfig", ".config/direnv", ".config/ripgrep", ".config/user-dirs.*",
    ".local/share/fonts", ".local/share/man", ".local/share/bash-completion", ".local/share/direnv", ".texlive*", ".TinyTeX",
    // Version control.
    ".gitconfig*", ".gitignore*", ".gitattributes*", ".gitmessage*", ".githooks", ".git-hooks", ".git-template*", ".config/git/*",
    ".config/husky", ".hgrc", ".hgignore", ".config/hg", ".jjconfig.toml", ".config/jj", ".local/state/jj",
    // Programs of any language.
    ".local/bin", ".local/lib", ".local/lib64", ".local/libexec", ".local/include", ".local/opt", ".bin", ".asdf", ".tool-versions",
    ".config/mise", ".local/share/mise", ".local/state/mise", ".nix-profile", ".nix-defexpr", ".local/state/nix", ".linuxbrew",
    ".proto", ".pkgx", ".pixi/bin", ".pixi/envs", ".pixi/manifests", ".pixi/completions", ".pixi/config.toml",
    ".docker/cli-plugins", ".terraform.d/plugin-cache", ".terraform.d/plugins", ".tfenv",
    // Rust, C and C++.
    ".cargo", ".rustup", ".rustfmt.toml", ".config/rustfmt", ".config/nextest", ".ccache", ".config/ccache", ".cmake", ".conan2/p",
    ".conan2/profiles", ".conan2/settings.yml", ".vcpkg", ".clang-format", ".bazelrc", ".emsdk", ".platformio/packages", ".espressif",
    // Python and R.
    ".pyenv", ".python-version", ".venv*", ".virtualenvs", ".local/share/virtualenvs", ".local/pipx", ".local/share/pipx", ".pip",
    ".config/pip", ".pypirc", ".pydistutils.cfg", ".config/uv", ".local/share/uv", ".rye/*", ".local/share/pypoetry", ".poetry",
    ".config/pypoetry/config.toml", ".local/share/hatch", ".local/share/pdm", ".conda/envs", ".conda/pkgs",
    ".conda/environments.txt", ".conda/.condarc", ".condarc", ".mamba/envs", ".mamba/pkgs", ".mamba/bin", ".mambarc",
    ".local/share/mamba", ".config/ruff", ".config/flake8", ".pylintrc", ".mypy.ini", ".config/matplotlib", ".keras",
    ".ipython/profile_default/startup", ".local/share/jupyter/kernels", ".local/share/renv", ".R", ".Rprofile",
    // JavaScript.
    ".npm", ".npmrc", ".npm-global", ".npm-packages", ".npm-init.js",
    ".nvm", ".config/nvm", ".fnm", ".local/share/fnm", ".local/state/fnm_multishells", ".volta", ".nodenv", ".n",
    ".node_modules", ".yarn", ".yarnrc*", ".config/yarn", ".config/pnpm", ".local/share/pnpm", ".bun", ".bunfig.toml", ".deno",
    ".prettierrc*", ".eslintrc*",
    // Go.
    ".config/go", ".goenv", ".gvm", ".go", ".golangci.*",
    // The JVM.
    ".m2/repository", ".m2/wrapper", ".m2/settings.xml", ".m2/toolchains.xml", ".m2/mvnd*", ".mavenrc", ".gradle/*", ".gradle/init.d/*",
    ".ivy2/cache", ".ivy2/local", ".ivy2/jars", ".sbt/boot", ".sbt/launchers", ".sbt/preloaded", ".sbt/repositories", ".sbt/1.0/*",
    ".sdkman", ".jdks", ".jenv", ".jabba", ".jbang", ".konan", ".kotlin", ".ant",
    ".local/share/coursier", ".android/sdk", ".android/debug.keystore", ".clojure", ".gitlibs",
    // Ruby.
    ".gem", ".gemrc", ".config/gem/gemrc", ".local/share/gem", ".bundle", ".rbenv", ".rvm", ".rubies", ".ruby-version", ".irbrc", ".rspec", ".rubocop.yml",
    // Other languages.
    ".dotnet", ".nuget/packages", ".nuget/plugins", ".nuget/NuGet/*", ".config/NuGet/*",
    ".local/share/NuGet", ".ghcup", ".cabal", ".local/state/cabal", ".stack/*", ".opam", ".elan",
    ".julia/packages", ".julia/artifacts", ".julia/compiled", ".julia/environments", ".julia/registries", ".julia/juliaup",
    ".julia/dev", ".julia/bin", ".julia/scratchspaces", ".julia/config/*", ".juliaup", ".mix", ".hex/packages", ".pub-cache/hosted", ".pub-cache/bin", ".composer/vendor", ".composer/cache",
    ".config/composer/vendor", ".cpan", ".cpanm", ".luarocks/bin", ".luarocks/lib", ".luarocks/share", ".luarocks/config*",
    ".swiftly", ".local/share/swiftly", ".zvm",
    // What agent clients give their agents to read and run.
    ".agents", ".claude/CLAUDE.md", ".claude/agents", ".claude/commands", ".claude/hooks", ".claude/output-styles", ".claude/plans",
    ".claude/plugins", ".claude/rules", ".claude/skills", ".claude/todos", ".claude/agent-memory",
    ".claude/settings.json", ".claude/settings.local.json", ".codex/AGENTS.md", ".codex/prompts", ".codex/skills", ".codex/plugins",
    ".codex/memories", ".codex/packages", ".codex/tmp", ".gemini/GEMINI.md", ".gemini/commands", ".gemini/extensions",
    ".gemini/skills", ".copilot/agents", ".copilot/skills", ".copilot/copilot-instructions.md",
];

/// Agent clients keep a folder for each project in these. Its transcripts hold every secret that an agent has seen there.
pub(super) const TRANSCRIPTS: [&str; 2] = [".claude/projects", ".gemini/tmp"];

/// Logins within the harmless ones.
pub(super) const LOGINS: [&str; 4] = [
    ".opam/plugins/opam-publish",
    ".stack/upload",
    ".sbt/1.0/credentials.sbt",
    ".gradle/daemon",
];

/// Settings within those, or moved by a variable, that may have a token in them. So may any file that is named above.
#[rustfmt::skip]
pub(super) const SETTINGS: &[&str] = &[
    "~/.cargo/config", "~/.cargo/config.toml", "~/.cargo/credentials", "~/.cargo/credentials.toml", "~/.pip/pip.conf",
    "~/.config/pip/pip.conf", "~/.config/uv/uv.toml", "~/.config/pnpm/rc", "~/.config/pnpm/auth.ini", "~/.bundle/config",
    "~/.config/go/env", "~/.config/hg/hgrc", "~/.config/mise/config.toml", "~/.cabal/config", "$CARGO_HOME/config.toml",
    "$CARGO_HOME/credentials",
    "$CARGO_HOME/credentials.toml", "$GRADLE_USER_HOME/gradle.properties", "$NPM_CONFIG_USERCONFIG", "$npm_config_userconfig",
    "$PIP_CONFIG_FILE", "$GIT_CONFIG_GLOBAL", "$XDG_CONFIG_HOME/pip/pip.conf", "$XDG_CONFIG_HOME/uv/uv.toml",
    "$XDG_CONFIG_HOME/git/config", "$XDG_CONFIG_HOME/pnpm/rc", "$XDG_CONFIG_HOME/go/env",
];

/// Each names a toolchain, a cache or a tool's settings, wherever the user has put them.
#[rustfmt::skip]
pub(super) const PLACE_VARIABLES: &[&str] = &[
    "CARGO_HOME", "RUSTUP_HOME", "CARGO_TARGET_DIR", "VIRTUAL_ENV", "CONDA_PREFIX", "MAMBA_ROOT_PREFIX", "PYENV_ROOT", "WORKON_HOME",
    "PYTHONPATH", "PYTHONUSERBASE", "PIP_CONFIG_FILE", "UV_CACHE_DIR", "UV_PYTHON_INSTALL_DIR", "NVM_DIR", "PNPM_HOME", "VOLTA_HOME",
    "BUN_INSTALL", "NODE_PATH", "NPM_CONFIG_PREFIX", "NPM_CONFIG_USERCONFIG", "npm_config_userconfig", "PLAYWRIGHT_BROWSERS_PATH",
    "GOROOT", "GOPATH", "GOMODCACHE", "GOCACHE", "JAVA_HOME", "MAVEN_HOME", "GRADLE_USER_HOME", "SDKMAN_DIR", "ANDROID_HOME",
    "GEM_HOME", "GEM_PATH", "RBENV_ROOT", "BUNDLE_PATH", "DOTNET_ROOT", "ASDF_DATA_DIR", "MISE_DATA_DIR", "LD_LIBRARY_PATH",
    "PKG_CONFIG_PATH", "GIT_CONFIG_GLOBAL", "BASH_ENV", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
];

/// What a program that no table names has beside its `bin`.
#[rustfmt::skip]
pub(super) const PROGRAM_PARTS: &[&str] = &[
    "bin", "lib", "lib64", "libexec", "include", "share", "versions", "plugins", "node_modules", "pyvenv.cfg",
];
