//! Adds our hooks to a client's settings or takes them out, and leaves every other byte as it is.
//!
//! The settings have this shape: `{"hooks": {EVENT: [{"matcher": TOOLS, "hooks": [ENTRY]}]}}`. What stands in an
//! event's list is called a group.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jsonc_parser::cst::{CstArray, CstInputValue, CstNode, CstObject};
use serde_json::{Value, json};

use super::program::{self, Program};
use super::receipt::Receipt;
use super::settings::{self, Document};
use super::trial;
use crate::client::Client;
use crate::clients::KnownClient;
use crate::error::{Error, Result};
use crate::event::Moment;

const TOOL_TIMEOUT: Duration = Duration::from_secs(30);
/// The checks that run at a stop have time limits of their own.
const STOP_TIMEOUT: Duration = Duration::from_secs(3600);

/// The settings file in which a client gets our hooks.
#[derive(Debug)]
pub struct HooksFile {
    client: &'static dyn Client,
    path: PathBuf,
    /// Where its receipt is kept, if anywhere.
    receipt: Option<PathBuf>,
}

impl HooksFile {
    /// The file for all of the user's workspaces.
    ///
    /// # Errors
    ///
    /// If there is no home directory.
    pub fn of_user(client: KnownClient) -> Result<Self> {
        let client = client.0;
        match client.user_hooks_file() {
            Some(path) => Ok(Self {
                client,
                path,
                receipt: None,
            }),
            None => Err(Error::new("there is no home directory; set HOME")),
        }
    }

    /// The file for one workspace.
    pub fn of_workspace(client: KnownClient, workspace: &Path) -> Self {
        let client = client.0;
        let path = client.workspace_hooks_file(workspace);
        Self {
            client,
            path,
            receipt: None,
        }
    }

    /// Notes below `directory` what the file was, so that removing the hooks leaves no trace of them.
    #[must_use]
    pub fn with_receipt_in(self, directory: &Path) -> Self {
        let below = self.path.strip_prefix("/").unwrap_or(&self.path);
        Self {
            receipt: Some(directory.join(below)),
            ..self
        }
    }

    /// Whether it has hooks of ours that were installed [without prompts](Program::without_prompts).
    pub fn skips_prompts(&self) -> bool {
        let settings = settings::read(&self.path).unwrap_or_default();
        let groups = settings["hooks"][self.client.event_name(Moment::BeforeTool)].as_array();
        let entries = groups
            .into_iter()
            .flatten()
            .filter_map(|group| group["hooks"].as_array());
        entries.flatten().any(|entry| {
            program::of_own_hook(self.client, entry).is_some()
                && program::skips_prompts(self.client, entry)
        })
    }

    /// Runs the command that [`HooksFile::add_hooks`] writes for `program`, with the event of a shell call.
    ///
    /// # Errors
    ///
    /// If it does not answer as the client needs.
    pub fn try_hook(&self, program: &Program) -> Result<()> {
        let group = self.group(Moment::BeforeTool, program);
        trial::run(
            self.client,
            group["hooks"][0]["command"].as_str().unwrap_or_default(),
        )
    }

    /// Where it is. It need not exist.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Adds hooks that call `program`, in place of any earlier ones of ours. Returns whether the file has changed.
    ///
    /// # Errors
    ///
    /// If the file cannot be understood or written. It is then as it was.
    pub fn add_hooks(&self, program: &Program) -> Result<bool> {
        let document = Document::open(&self.path)?;
        let Some(after) = self.with_hooks(&document, Some(program))? else {
            return Ok(false);
        };
        if let Some(file) = &self.receipt {
            self.receipt_for(&document, after.clone())?.save(file)?;
        }
        settings::write(&self.path, Some(&after))?;
        Ok(true)
    }

    /// Takes our hooks out. Returns whether the file has changed.
    ///
    /// # Errors
    ///
    /// If the file cannot be understood or written. It is then as it was.
    pub fn remove_hooks(&self) -> Result<bool> {
        let document = Document::open(&self.path)?;
        let Some(rest) = self.with_hooks(&document, None)? else {
            return Ok(false);
        };
        let Some(receipt) = self.load_receipt() else {
            settings::write(&self.path, Some(&rest))?;
            return Ok(true);
        };

        let is_empty = rest.split_whitespace().collect::<String>() == "{}";
        let content = if document.content().as_ref() == Some(&receipt.after) {
            receipt.before.as_deref()
        } else if receipt.before.is_none() && is_empty {
            None
        } else {
            // The file has been edited since, and those edits stay.
            Some(rest.as_str())
        };
        settings::write(&self.path, content)?;
        receipt.remove_directories();
        if let Some(file) = &self.receipt {
            // One that stays is replaced by the next install.
            let _ = fs::remove_file(file);
        }
        Ok(true)
    }

    fn load_receipt(&self) -> Option<Receipt> {
        Receipt::load(self.receipt.as_ref()?)
    }

    fn receipt_for(&self, document: &Document<'_>, after: String) -> Result<Receipt> {
        if let Some(earlier) = self.load_receipt()
            && document.content().as_ref() == Some(&earlier.after)
        {
            return Ok(Receipt { after, ..earlier });
        }
        Ok(Receipt {
            before: self.with_hooks(document, None)?.or(document.content()),
            after,
            directories: settings::missing_directories(&self.path),
        })
    }

    /// The file's content with the hooks that call `program` as the only ones of ours. `None` if it is so already.
    fn with_hooks(
        &self,
        document: &Document<'_>,
        program: Option<&Program>,
    ) -> Result<Option<String>> {
        let root = document.json()?;
        let Some(top) = root.object_value_or_create() else {
            return Err(self.misshapen("the whole"));
        };
        let Some(hooks) = top.object_value_or_create("hooks") else {
            return Err(self.misshapen("`hooks`"));
        };

        let mut has_changed = false;
        for moment in Moment::ALL {
            let wanted = program.map(|program| self.group(moment, program));
            has_changed |= self.set_event(&hooks, self.client.event_name(moment), wanted)?;
        }
        if !has_changed {
            return Ok(None);
        }

        if hooks.properties().is_empty() {
            remove_property(&top, "hooks");
        }
        Ok(Some(document.with_text(&root.to_string())))
    }

    /// Leaves `wanted` as the only group of ours for one event. Returns whether that took a change.
    fn set_event(&self, hooks: &CstObject, event: &str, wanted: Option<Value>) -> Result<bool> {
        let was_listed = hooks.get(event).is_some();
        let Some(groups) = hooks.array_value_or_create(event) else {
            return Err(self.misshapen(event));
        };
        let has_changed = self.set_groups(&groups, wanted);
        // An empty list that the user wrote stays.
        if groups.elements().is_empty() && (has_changed || !was_listed) {
            remove_property(hooks, event);
        }
        Ok(has_changed)
    }

    fn set_groups(&self, groups: &CstArray, wanted: Option<Value>) -> bool {
        let mut missing = wanted;
        let mut has_changed = false;
        for group in groups.elements() {
            // A group that is already right stays where it is, since a client may trust it by its position.
            if missing.is_some() && group.to_serde_value() == missing {
                missing = None;
            } else if let Some(group) = group.as_object() {
                has_changed |= self.remove_own_entries(group);
            }
        }
        if let Some(group) = missing {
            groups.append(to_input(group));
            has_changed = true;
        }
        has_changed
    }

    /// Returns whether there were any. A group goes with its last entry.
    fn remove_own_entries(&self, group: CstObject) -> bool {
        let Some(entries) = group.array_value("hooks") else {
            return false;
        };
        let (own, others): (Vec<_>, Vec<_>) = entries
            .elements()
            .into_iter()
            .partition(|entry| self.is_own(entry));
        if own.is_empty() {
            return false;
        }
        if others.is_empty() {
            group.remove();
        } else {
            for entry in own {
                entry.remove();
            }
        }
        true
    }

    fn is_own(&self, entry: &CstNode) -> bool {
        let entry = entry.to_serde_value().unwrap_or_default();
        program::of_own_hook(self.client, &entry).is_some()
    }

    fn group(&self, moment: Moment, program: &Program) -> Value {
        let timeout = match moment {
            Moment::Stop => STOP_TIMEOUT,
            _ => TOOL_TIMEOUT,
        };
        let command = program.hook(self.client);
        let entry = self.client.hook_entry(moment, &command, timeout);

        let tools = self.client.tools().iter();
        let names: Vec<&str> = match moment {
            Moment::Start | Moment::Stop => return json!({"hooks": [entry]}),
            Moment::BeforeTool => tools.map(|tool| tool.name).collect(),
            Moment::AfterTool => tools
                .filter(|tool| tool.writes())
                .map(|tool| tool.name)
                .collect(),
        };
        json!({"matcher": names.join("|"), "hooks": [entry]})
    }

    fn misshapen(&self, part: &str) -> Error {
        Error::new(format!(
            "in {:?}, {part} is not what {} expects; mend it",
            self.path,
            self.client.name()
        ))
    }
}

fn remove_property(object: &CstObject, name: &str) {
    if let Some(property) = object.get(name) {
        property.remove();
    }
}

fn to_input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(to_input).collect()),
        Value::Object(fields) => {
            let fields = fields
                .into_iter()
                .map(|(name, field)| (name, to_input(field)));
            CstInputValue::Object(fields.collect())
        }
    }
}
