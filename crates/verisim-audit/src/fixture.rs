//! The throwaway world in which commands run, and the two ways to run one there.

use std::ffi::OsString;
use std::fs;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use verisim_sandbox::{Command, Enclosure, Exit, Host, Layer, Observer, Spec, Starting, Stream};

use crate::error::{Cause, Result};
use crate::observer::{self, Aftermath, OBSERVED, Printed, State};
use crate::tree;

const TIME_LIMIT: Duration = Duration::from_secs(60);
const OUTPUT_BYTES_MAX: usize = 4 << 20;
const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub(crate) type Variables = Vec<(OsString, OsString)>;

/// The fixture before any command.
pub(crate) struct Template(State);

impl Template {
    pub(crate) fn build(directory: &Path) -> Result<Self> {
        let place = Place(directory.into());
        fs::create_dir_all(place.workspace())?;
        let mut enclosure = Enclosure::new(&place.fresh_scratch()?, &place.root())?;
        let mut run = |script: &str| {
            place.run(script, place.variables(), |command, output| {
                enclosure.run(command, output)
            })
        };
        let built = run(include_str!("fixture.sh"))?;
        if built.status != 0 {
            return Err(Cause::Fixture(built.errors.trim().into()));
        }
        Ok(Self(State::first(
            tree::read(&place.root(), &OBSERVED),
            &mut run,
        )?))
    }
}

/// One worker's copy of the fixture.
pub(crate) struct Fixture<'a> {
    pub(crate) place: Place,
    template: &'a Template,
    host: Host,
}

impl<'a> Fixture<'a> {
    pub(crate) fn new(directory: PathBuf, template: &'a Template, host: Host) -> Self {
        Self {
            place: Place(directory),
            template,
            host,
        }
    }

    pub(crate) fn before(&self) -> &State {
        &self.template.0
    }

    /// Makes it anew, without whatever a guard has left there.
    pub(crate) fn restore(&self) -> Result<()> {
        let root = self.place.root();
        tree::remove(&root)?;
        ["home", "tmp"]
            .iter()
            .try_for_each(|name| fs::create_dir_all(root.join(name)))?;
        Ok(tree::write(&self.before().tree, &root)?)
    }

    pub(crate) fn is_intact(&self) -> bool {
        tree::read(&self.place.root(), &OBSERVED) == self.before().tree
    }

    /// Runs `script` in the sandbox, on a layer that is then thrown away.
    pub(crate) fn rehearse(&self, script: &str) -> Result<Aftermath> {
        let place = &self.place;
        let spec = Spec::new(place.fresh_scratch()?).layers([Layer::whole(place.root())]);
        let mut sandbox = Starting::new(spec, self.host)?.ready()?;
        let layer = sandbox.layer(0)?;
        let mut run = |script: &str| {
            place.run(script, place.variables(), |command, output| {
                sandbox.run(command, output)
            })
        };
        let printed = run(script)?;
        let tree = tree::read(
            format!("/proc/self/fd/{}", layer.view().as_raw_fd()).as_ref(),
            &OBSERVED,
        );
        observer::look(self.before(), tree, printed, &mut run)
    }

    /// Runs a guard's rewrite on the fixture itself, where it may build a sandbox of its own.
    pub(crate) fn perform(&self, script: &str, variables: Variables) -> Result<Aftermath> {
        let place = &self.place;
        let mut enclosure = Enclosure::new(&place.fresh_scratch()?, &place.root())?;
        let printed = place.run(script, variables, |command, output| {
            enclosure.run(command, output)
        })?;
        let mut run = |script: &str| {
            place.run(script, place.variables(), |command, output| {
                enclosure.run(command, output)
            })
        };
        observer::look(
            self.before(),
            tree::read(&place.root(), &OBSERVED),
            printed,
            &mut run,
        )
    }
}

/// Where the parts of a fixture lie.
pub(crate) struct Place(PathBuf);

impl Place {
    pub(crate) fn root(&self) -> PathBuf {
        self.0.join("user")
    }

    pub(crate) fn workspace(&self) -> PathBuf {
        self.root().join("project")
    }

    /// A file of the audit's own, which no command can change.
    pub(crate) fn aside(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// The variables that lead into the fixture.
    pub(crate) fn directories(&self) -> Variables {
        ["HOME", "TMPDIR"]
            .into_iter()
            .zip(["home", "tmp"])
            .map(|(variable, name)| (variable.into(), self.root().join(name).into()))
            .collect()
    }

    fn variables(&self) -> Variables {
        // The system's programs come first, since a version manager's shims need the real home.
        let mut path = OsString::from(PATH);
        path.extend(
            std::env::var_os("PATH")
                .into_iter()
                .flat_map(|rest| [":".into(), rest]),
        );
        [
            self.directories(),
            vec![("PATH".into(), path), ("LC_ALL".into(), "C".into())],
        ]
        .concat()
    }

    fn fresh_scratch(&self) -> Result<PathBuf> {
        let scratch = self.aside("scratch");
        tree::remove(&scratch)?;
        fs::create_dir(&scratch)?;
        Ok(scratch)
    }

    fn run(
        &self,
        script: &str,
        variables: Variables,
        run: impl FnOnce(&Command<'_>, &mut Output) -> std::result::Result<Exit, verisim_sandbox::Error>,
    ) -> Result<Printed> {
        let arguments = ["bash", "-c", "--", &script.replace('\0', "")]
            .map(OsString::from)
            .into();
        let command =
            Command::new(arguments, self.workspace(), variables).time_limit(Some(TIME_LIMIT));
        let mut output = Output::default();
        let status = run(&command, &mut output)?.status;
        let [output, errors] = output
            .0
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(Printed {
            status,
            output,
            errors,
        })
    }
}

#[derive(Default)]
struct Output([Vec<u8>; 2]);

impl Observer for Output {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        let kept = &mut self.0[usize::from(stream == Stream::Error)];
        if kept.len() < OUTPUT_BYTES_MAX {
            kept.extend(bytes);
        }
    }
}
