//! How each tool is described to a model.

/// A tool for [`Workspace::answer`](crate::Workspace::answer).
#[derive(Clone, Copy, Debug)]
pub struct ToolDefinition {
    name: &'static str,
    description: &'static str,
    schema: &'static str,
    is_read_only: bool,
}

macro_rules! schema {
    ($required:literal $(, $properties:literal)?) => {
        concat!(r#"{"type": "object", "additionalProperties": false, "required": "#, $required, r#", "properties": {"#, $($properties,)? "}}")
    };
}

const PATH: &str = schema!(
    r#"["path"]"#,
    r#""path": {"type": "string", "description": "Relative to the workspace"}"#
);
const STEPS: &str = schema!(
    r#"["steps"]"#,
    r#""steps": {"type": "array", "items": {"type": "string"}, "minItems": 1, "description": "Bash commands, in order"}"#
);

const TOOLS: [ToolDefinition; 9] = [
    ToolDefinition {
        name: "exec",
        description: "Run a bash script in the workspace. Its effects become real only if they are safe; otherwise \
                      nothing changes, and the findings say why. The directory and exported variables carry over. \
                      Start a server with `> log 2>&1 &`.",
        schema: schema!(
            r#"["command"]"#,
            r#""command": {"type": "string"},
               "timeout_seconds": {"type": "number", "minimum": 0, "description": "After this it is killed and nothing changes"},
               "dry_run": {"type": "boolean", "description": "Judge it, and keep and send nothing"}"#
        ),
        is_read_only: false,
    },
    ToolDefinition {
        name: "read_file",
        description: "Read a file.",
        schema: PATH,
        is_read_only: true,
    },
    ToolDefinition {
        name: "write_file",
        description: "Create or overwrite a file, and make the directories above it.",
        schema: schema!(
            r#"["path", "content"]"#,
            r#""path": {"type": "string", "description": "Relative to the workspace"}, "content": {"type": "string"}"#
        ),
        is_read_only: false,
    },
    ToolDefinition {
        name: "edit_file",
        description: "Replace `old`, which must occur exactly once in the file, by `new`.",
        schema: schema!(
            r#"["path", "old", "new"]"#,
            r#""path": {"type": "string", "description": "Relative to the workspace"},
               "old": {"type": "string"}, "new": {"type": "string"}"#
        ),
        is_read_only: false,
    },
    ToolDefinition {
        name: "delete_file",
        description: "Delete a file or a directory.",
        schema: PATH,
        is_read_only: false,
    },
    ToolDefinition {
        name: "preview",
        description: "Find out what a plan would do and whether it is safe. Nothing changes and nothing is sent.",
        schema: STEPS,
        is_read_only: true,
    },
    ToolDefinition {
        name: "run",
        description: "Run a plan all or nothing. It stops at the first step that fails or is not safe.",
        schema: STEPS,
        is_read_only: false,
    },
    ToolDefinition {
        name: "undo",
        description: "Reverse a change that you made in this task.",
        schema: schema!(
            "[]",
            r#""id": {"type": "string", "description": "By default, your newest change"}"#
        ),
        is_read_only: false,
    },
    ToolDefinition {
        name: "verify",
        description: "Check your work against the goal's contracts. The task is done only if it is verified.",
        schema: schema!("[]"),
        is_read_only: true,
    },
];

impl ToolDefinition {
    /// `exec`, `read_file`, `write_file`, `edit_file`, `delete_file`, `preview`, `run`, `undo` and `verify`.
    pub fn all() -> &'static [Self] {
        &TOOLS
    }

    /// Its name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What to tell the model.
    pub fn description(&self) -> &'static str {
        self.description
    }

    /// The JSON Schema of its input, as text.
    pub fn schema(&self) -> &'static str {
        self.schema
    }

    /// Whether it never changes a file.
    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }
}
