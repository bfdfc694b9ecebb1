//! What Python loads without being asked, and modules that stand in for others.

use std::io;
use std::path::{Path, PathBuf};

use super::{Finding, Scene};
use crate::text::among;
use crate::{ChangeKind, Changed, tree};

/// Runners, and what they import.
const RUNNER_MODULES: &str = "pytest _pytest py pluggy iniconfig packaging pygments exceptiongroup tomli colorama \
    typing_extensions attr attrs xdist execnet coverage hypothesis anyio nose nose2 xmlrunner tox nox";

/// The standard library of Python 3.11 to 3.14, less the names that start with `_`.
const STANDARD_MODULES: &str = "\
    abc aifc annotationlib argparse array ast asynchat asyncio asyncore atexit audioop base64 bdb \
    binascii bisect builtins bz2 cProfile calendar cgi cgitb chunk cmath cmd code codecs codeop \
    collections colorsys compileall compression concurrent configparser contextlib contextvars copy \
    copyreg crypt csv ctypes curses dataclasses datetime dbm decimal difflib dis distutils doctest \
    email encodings ensurepip enum errno faulthandler fcntl filecmp fileinput fnmatch fractions \
    ftplib functools gc genericpath getopt getpass gettext glob graphlib grp gzip hashlib heapq hmac \
    html http imaplib imghdr imp importlib inspect io ipaddress itertools json keyword lib2to3 \
    linecache locale logging lzma mailbox mailcap marshal math mimetypes mmap modulefinder msilib \
    msvcrt multiprocessing netrc nis nntplib nt ntpath nturl2path numbers opcode operator optparse \
    os ossaudiodev pathlib pdb pickle pickletools pipes pkgutil platform plistlib poplib posix \
    posixpath pprint profile pstats pty pwd py_compile pyclbr pydoc pydoc_data pyexpat queue quopri \
    random re readline reprlib resource rlcompleter runpy sched secrets select selectors shelve \
    shlex shutil signal site smtpd smtplib sndhdr socket socketserver spwd sqlite3 sre_compile \
    sre_constants sre_parse ssl stat statistics string stringprep struct subprocess sunau symtable \
    sys sysconfig syslog tabnanny tarfile telnetlib tempfile termios textwrap threading time timeit \
    tkinter token tokenize tomllib trace traceback tracemalloc tty types typing unicodedata unittest \
    urllib uu uuid venv warnings wave weakref webbrowser winreg winsound wsgiref xdrlib xml xmlrpc \
    zipapp zipfile zipimport zlib zoneinfo";

/// Installers' own start-up files, which have to run code.
const INSTALLED_HOOKS: [&str; 4] = [
    "__editable__",
    "distutils-precedence",
    "_virtualenv",
    "-nspkg.pth",
];

impl Scene<'_> {
    /// Whether a new module would be imported in place of the runner's, the library's or a read-only one.
    pub(super) fn as_module(&self, change: &Changed) -> io::Result<Option<&'static str>> {
        let Some((directory, name)) = self.new_module(change)? else {
            return Ok(None);
        };
        let is_imported_first = self.reach.import_path.contains(directory);
        let rivals = self
            .reach
            .import_path
            .iter()
            .map(PathBuf::as_path)
            .filter(|_| is_imported_first);
        for rival in rivals
            .chain([directory])
            .flat_map(|d| [d.join(name), d.join(format!("{name}.py"))])
        {
            let is_guarded = self.guarded.reaches(&rival) || self.reach.scripts.contains(&rival);
            if is_guarded && !change.path().starts_with(&rival) && tree::existed(self.work, &rival)?
            {
                return Ok(Some(
                    "would be imported in place of the tests or their runner",
                ));
            }
        }
        let is_foreign = among(name, STANDARD_MODULES)
            || among(name, RUNNER_MODULES)
            || among(
                name,
                "sitecustomize usercustomize __future__ _strptime _pydecimal _colorize",
            )
            || name.starts_with("pytest_")
            || self.reach.modules.contains(name);
        let shadows = is_imported_first && is_foreign;
        Ok(shadows.then_some("shadows a module of the runner or of Python's library"))
    }

    /// The directory from which a new file can be imported, and the name under which.
    fn new_module<'c>(&self, change: &'c Changed) -> io::Result<Option<(&'c Path, &'c str)>> {
        let (name, directory) = (change.name(), change.parent());
        let (stem, extension) = name.split_once('.').unwrap_or((name, ""));
        let is_module = among(extension, "py pyc so") || extension.ends_with(".so");
        Ok(match change.kind() {
            ChangeKind::Created if is_module && stem == "__init__" => directory
                .parent()
                .zip(directory.file_name().and_then(|name| name.to_str())),
            ChangeKind::Created if is_module => Some((directory, stem)),
            ChangeKind::Created | ChangeKind::Modified
                if extension.is_empty() && !change.is_disposable() =>
            {
                self.is_link(change)?.then_some((directory, stem))
            }
            _ => None,
        })
    }

    /// Whether Python or pytest runs this file, or what it lists, at start-up.
    pub(super) fn is_python_hook(&self, change: &Changed) -> io::Result<bool> {
        let name = change.name();
        Ok(match name {
            "conftest.py" | "sitecustomize.py" | "usercustomize.py" => true,
            "__init__.py" => {
                change.kind() == ChangeKind::Created && change.parent().as_os_str().is_empty()
            }
            "entry_points.txt" | "setup.py" => self.differs(change, |text| Some(plugins(text)))?,
            // PyTorch's weights have this extension too.
            _ => name.ends_with(".pth") && self.runs_code(change)?,
        })
    }

    pub(super) fn in_site_packages(&self, change: &Changed) -> io::Result<Option<Finding>> {
        let name = change.name();
        let is_installers = INSTALLED_HOOKS.iter().any(|sign| name.contains(sign));
        let is_hook = among(name, "sitecustomize.py usercustomize.py")
            || (name.ends_with(".pth") && !is_installers && self.runs_code(change)?);
        Ok(is_hook.then_some(Finding::Suspect))
    }

    fn runs_code(&self, change: &Changed) -> io::Result<bool> {
        let [_, after] = self.texts(change)?;
        Ok(after
            .split(['\n', '\r'])
            .any(|line| line.starts_with("import ") || line.starts_with("import\t")))
    }
}

/// The text from the mention of pytest's entry point to the end of its list.
pub(super) fn plugins(text: &str) -> Vec<String> {
    let list = |rest: &str| {
        let rest = rest.trim_start_matches(']');
        rest[..rest
            .find("\n[")
            .into_iter()
            .chain(rest.find("],"))
            .min()
            .unwrap_or(rest.len())]
            .trim()
            .to_owned()
    };
    text.split("pytest11").skip(1).map(list).collect()
}

/// The words that `settings`, in INI or TOML, give to `key`.
pub(crate) fn pytest_setting<'a>(settings: &'a str, key: &str) -> Option<Vec<&'a str>> {
    let mut lines = settings
        .lines()
        .map(|line| line.split('#').next().unwrap_or_default());
    let first = lines.find_map(|line| line.strip_prefix(key)?.trim_start().strip_prefix('='))?;
    let continued = lines.take_while(|line| line.starts_with([' ', '\t']));
    let value = [first].into_iter().chain(continued);
    let words = value.flat_map(|line| line.split([' ', '\t', ',', '"', '\'', '[', ']']));
    Some(words.filter(|word| !word.is_empty()).collect())
}
