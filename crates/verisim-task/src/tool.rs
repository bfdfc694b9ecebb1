//! An embedder's own tools.

/// What a [`Tool`] may fail with.
pub type ToolError = Box<dyn std::error::Error + Send + Sync>;

/// Something other than a command that an agent may call; see [`Builder::tool`](crate::Builder::tool).
///
/// Calls on one resource take turns, across processes, from the first reading of the state to the last.
pub trait Tool: Send + Sync {
    /// The name by which [`Action::tool`](crate::Action::tool) and the policy's `tools` know it.
    fn name(&self) -> &str;

    /// Names what [`Tool::state`] describes. Tools that change the same thing give the same name.
    fn resource(&self) -> &str {
        self.name()
    }

    /// The resource as it is now, in a form that an auditor can reproduce. Only its SHA-256 is recorded.
    ///
    /// # Errors
    /// If it cannot be read. The call does not run then.
    fn state(&self) -> Result<Vec<u8>, ToolError>;

    /// Your own rule, such as a spending cap.
    ///
    /// # Errors
    /// With the reason, worded for the agent, if the call must not run.
    fn admit(&self, _input: &str) -> Result<(), String> {
        Ok(())
    }

    /// Does the work. The answer becomes the outcome's standard output.
    ///
    /// # Errors
    /// If it fails, which becomes exit code 1 and the standard error.
    fn call(&self, input: &str) -> Result<String, ToolError>;
}
