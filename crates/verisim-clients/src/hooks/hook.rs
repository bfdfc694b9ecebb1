//! One call of a hook: what the client asks, and the answers that it understands.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use verisim_gate::ClientRules;
use verisim_shell::may_change_directory;

use super::program::Program;
use super::writing::Writing;
use super::{patch, settings};
use crate::client::Client;
use crate::clients::KnownClient;
use crate::error::{Error, Result};
use crate::event::{Event, Moment};
use crate::rules::{Permission, Ruling};
use crate::tool::{Reading, ShellCall, Tool, ToolKind};

const EVENT_BYTES_MAX: u64 = 128 << 20;

/// One event from a client. Each answer is a line of JSON, to be written to standard output.
#[derive(Debug)]
pub struct Hook {
    client: &'static dyn Client,
    event: Event,
    moment: Moment,
}

/// What a client asks of a hook. The enum is closed: to overlook a new case would not be safe.
#[derive(Debug)]
pub enum Request<'a> {
    /// A conversation begins.
    Start,
    /// It is about to run a script.
    Shell(ShellCall<'a>),
    /// It is about to show the agent these.
    Read(Vec<Reading>),
    /// It is about to change files by itself.
    Write(Writing<'a>),
    /// It has changed these files by itself.
    Written(Vec<PathBuf>),
    /// The event is about a tool that is not judged, or not at this moment.
    OtherTool,
    /// The agent says that it is done.
    Stop,
}

impl Hook {
    /// Reads an event of at most 128 MiB.
    ///
    /// # Errors
    ///
    /// If it is not an event of `client` that Verisim answers.
    pub fn read(client: KnownClient, input: impl Read) -> Result<Self> {
        let client = client.0;
        let event = read_event(client, input)?;
        if !event.cwd.is_absolute() || event.session_id.is_empty() {
            return Err(Error::new("the event lacks a session or an absolute `cwd`"));
        }
        let moment = Moment::ALL
            .into_iter()
            .find(|moment| client.event_name(*moment) == event.hook_event_name);
        let Some(moment) = moment else {
            return Err(Error::new(format!(
                "{0} has no event {1:.40?} that Verisim answers; run `verisim install {0}`",
                client.name(),
                event.hook_event_name
            )));
        };
        if moment == Moment::BeforeTool && event.tool_name.is_empty() {
            return Err(Error::new("the event lacks the tool's name"));
        }
        Ok(Self {
            client,
            event,
            moment,
        })
    }

    /// The client's id for the conversation.
    pub fn conversation(&self) -> &str {
        &self.event.session_id
    }

    /// The conversation's present directory, which may no longer exist.
    pub fn directory(&self) -> &Path {
        &self.event.cwd
    }

    /// Where the client was started, if it says so.
    pub fn started_in(&self) -> Option<PathBuf> {
        self.client.started_in()
    }

    /// The client's name for the tool. It is empty if the event is about none.
    pub fn tool_name(&self) -> &str {
        &self.event.tool_name
    }

    /// Whether a hook has already sent the agent back in this turn.
    pub fn was_sent_back(&self) -> bool {
        self.event.stop_hook_active
    }

    /// What the client asks.
    ///
    /// # Errors
    ///
    /// If it is not certain what the tool would do with its input.
    pub fn request(&self) -> Result<Request<'_>> {
        match (self.moment, self.tool()) {
            (Moment::Start, _) => Ok(Request::Start),
            (Moment::Stop, _) => Ok(Request::Stop),
            (Moment::BeforeTool, Some(tool)) => self.before(tool),
            (Moment::AfterTool, Some(tool)) => self.after(tool),
            (Moment::BeforeTool | Moment::AfterTool, None) => Ok(Request::OtherTool),
        }
    }

    /// Whether `path` is where the client has its agent keep plans, memories and scratch files.
    pub fn is_scratch(&self, path: &Path, workspace: &Path) -> bool {
        if path.components().any(|part| part == Component::ParentDir) {
            return false;
        }
        // A workspace that lies in such a directory is still the user's work.
        self.client
            .scratch_directories(path)
            .iter()
            .any(|directory| is_really_in(directory, path) && !workspace.starts_with(directory))
    }

    /// The answer that lets the client go on as it meant to.
    pub fn proceed(&self) -> String {
        self.client.proceed().to_string()
    }

    /// The answer that keeps the tool from running, and tells the agent why.
    pub fn deny(&self, reason: &str) -> String {
        self.client.deny(reason).to_string()
    }

    /// The answer to [`Request::Written`] that adds a remark to what the agent sees of the tool's result.
    pub fn tell_agent(&self, remark: &str) -> String {
        self.client.tell_agent(remark).to_string()
    }

    /// The answer that keeps the agent from stopping, and tells it why.
    pub fn send_back(&self, reason: &str) -> String {
        self.client.send_back(reason).to_string()
    }

    /// The answer that lets the agent stop, and shows the user a message.
    pub fn tell_user(&self, message: &str) -> String {
        self.client.tell_user(message).to_string()
    }

    /// The paths that the client's own settings close or open. The client cannot hold a [rewritten](Self::rewrite)
    /// command to them, so the task must be.
    ///
    /// # Errors
    ///
    /// If those settings cannot be read.
    pub fn path_rules(&self, workspace: &Path) -> Result<ClientRules> {
        let mut rules = self.client.shell_rules(workspace, settings::read)?.paths;
        rules.own_folders = self.own_folders(workspace);
        Ok(rules)
    }

    /// Where the client keeps this conversation: the folder that holds its transcript, or the one that has its id.
    fn own_folders(&self, workspace: &Path) -> Vec<PathBuf> {
        let transcript = self.event.transcript_path.clone().unwrap_or_default();
        let parent = self.event.parent_agent_id.as_ref();
        let id = parent.unwrap_or(&self.event.session_id);
        let mut folders = Vec::from_iter(self.client.project_folder(workspace));
        for directory in self.client.scratch_directories(&transcript) {
            let below = transcript.strip_prefix(&directory);
            let below = below.unwrap_or(id.as_ref());
            if let Some(Component::Normal(name)) = below.components().next() {
                folders.push(directory.join(name));
            }
        }
        folders.retain(|folder| folder.is_dir());
        folders.dedup();
        folders
    }

    /// The answer that runs `call` through the gate, where and as the client would have run it. It denies the call if
    /// a rule in the client's own settings does.
    ///
    /// # Errors
    ///
    /// If the call cannot be written as a command, or those settings cannot be read.
    pub fn rewrite(
        &self,
        call: &ShellCall<'_>,
        program: &Program,
        workspace: &Path,
        task: &str,
    ) -> Result<String> {
        let exec = program.exec(self.client, call, workspace, task)?;
        let command = if self.client.keeps_directory() && may_change_directory(call.script) {
            exec.command_with_cd()
        } else {
            exec.command()
        };
        let rules = self.client.shell_rules(workspace, settings::read)?;
        let directory = call.directory.as_deref().unwrap_or(self.directory());
        // While the agent only plans, the client's question is what keeps it from acting.
        let is_planning = self.event.permission_mode.as_deref() == Some("plan");
        let skips_prompt = program.skips_prompts && !rules.is_managed && !is_planning;
        let answer = match rules.apply(call.script, directory) {
            Ruling::Run(Permission::Undecided) if skips_prompt => {
                self.client
                    .run_instead(&self.event, &command, Permission::Allow)
            }
            Ruling::Deny(reason) => self.client.deny(&reason),
            Ruling::Run(permission) => self.client.run_instead(&self.event, &command, permission),
        };
        Ok(answer.to_string())
    }

    /// Clients borrow each other's names for tools. To judge such a tool as the other's is safer than to pass it.
    fn tool(&self) -> Option<&'static Tool> {
        let others = KnownClient::all().flat_map(|client| client.0.tools());
        let mut tools = self.client.tools().iter().chain(others);
        tools.find(|tool| tool.name == self.event.tool_name)
    }

    fn before(&self, tool: &Tool) -> Result<Request<'_>> {
        let event = &self.event;
        Ok(match tool.kind {
            ToolKind::Shell(read) => Request::Shell(read(event)?),
            ToolKind::Read(read) => Request::Read(read(event)?),
            ToolKind::Write { path, change } => {
                Request::Write(Writing::file(path(event)?, change(event)?))
            }
            ToolKind::Patch(read) => {
                Request::Write(Writing::patch(patch::parse(read(event)?, &event.cwd)?))
            }
        })
    }

    fn after(&self, tool: &Tool) -> Result<Request<'_>> {
        let event = &self.event;
        Ok(match tool.kind {
            ToolKind::Shell(_) | ToolKind::Read(_) => Request::OtherTool,
            ToolKind::Write { path, .. } => Request::Written(vec![path(event)?]),
            ToolKind::Patch(read) => {
                Request::Written(patch::parse(read(event)?, &event.cwd)?.paths())
            }
        })
    }
}

fn read_event(client: &dyn Client, input: impl Read) -> Result<Event> {
    const NOT_JSON: &str = "the event is not a client's JSON, of at most 128 MiB";
    let mut bytes = Vec::new();
    if let Err(error) = input.take(EVENT_BYTES_MAX).read_to_end(&mut bytes) {
        return Err(Error::new(format!("the event cannot be read: {error}")).caused_by(error));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(Error::new(format!("{NOT_JSON}: it is not UTF-8")));
    }
    client
        .read_event(&text)
        .map_err(|error| Error::new(format!("{NOT_JSON}: {error}")).caused_by(error))
}

/// Whether `path` is below `directory`, with no link on the way that could lead out of it.
fn is_really_in(directory: &Path, path: &Path) -> bool {
    let mut below = path.ancestors().take_while(|above| *above != directory);
    path.starts_with(directory) && !below.any(Path::is_symlink)
}
