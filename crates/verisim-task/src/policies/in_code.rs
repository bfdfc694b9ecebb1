//! A policy that a program builds, with the keys of a policy file.

use std::time::Duration;

use serde_json::{Value, json};

/// Rules to give to [`Builder::policy`](crate::Builder::policy), which trusts them. Each method is a key of a policy file,
/// and takes what that takes. A mistake is reported when the workspace is opened.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Policy {
    texts: Vec<String>,
    keys: Value,
}

impl Policy {
    /// It adds nothing to the defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// It begins with what a policy file of this YAML or JSON has, which may be any key.
    pub fn from_text(text: impl Into<String>) -> Self {
        Self {
            texts: vec![text.into()],
            ..Self::default()
        }
    }

    /// Adds to `protected`.
    pub fn protect(self, pattern: impl Into<String>) -> Self {
        self.add(&["protected"], pattern.into())
    }

    /// Adds to `hidden`.
    pub fn hide(self, pattern: impl Into<String>) -> Self {
        self.add(&["hidden"], pattern.into())
    }

    /// Adds to `sensitive`.
    pub fn sensitive(self, pattern: impl Into<String>) -> Self {
        self.add(&["sensitive"], pattern.into())
    }

    /// Adds to `reveal`.
    pub fn reveal(self, pattern: impl Into<String>) -> Self {
        self.add(&["reveal"], pattern.into())
    }

    /// Adds to `disposable`.
    pub fn disposable(self, pattern: impl Into<String>) -> Self {
        self.add(&["disposable"], pattern.into())
    }

    /// Adds to `roots`.
    pub fn root(self, directory: impl Into<String>) -> Self {
        self.add(&["roots"], directory.into())
    }

    /// Adds to `env.pass`.
    pub fn pass_variable(self, name: impl Into<String>) -> Self {
        self.add(&["env", "pass"], name.into())
    }

    /// Adds to `network.allow`.
    pub fn allow_host(self, hosts: impl Into<String>) -> Self {
        self.add(&["network", "allow"], hosts.into())
    }

    /// Adds to `network.read_only`.
    pub fn read_only_host(self, hosts: impl Into<String>) -> Self {
        self.add(&["network", "read_only"], hosts.into())
    }

    /// Adds to `network.trusted`.
    pub fn trust_host(self, hosts: impl Into<String>) -> Self {
        self.add(&["network", "trusted"], hosts.into())
    }

    /// Adds to `network.credentials`.
    pub fn credential(self, variable: &str, host: impl Into<String>) -> Self {
        self.set(&["network", "credentials", variable], host.into())
    }

    /// Adds to `network.publish`.
    pub fn publish(self, port: u16) -> Self {
        self.add(&["network", "publish"], port.to_string())
    }

    /// Sets `budgets.steps`.
    pub fn steps(self, count: u64) -> Self {
        self.set(&["budgets", "steps"], count)
    }

    /// Sets `budgets.deleted_files`.
    pub fn deleted_files(self, count: u64) -> Self {
        self.set(&["budgets", "deleted_files"], count)
    }

    /// Sets `limits.seconds`, rounded up.
    pub fn time_limit(self, limit: Duration) -> Self {
        self.set(&["limits", "seconds"], limit.as_secs_f64().ceil() as u64)
    }

    /// Sets `limits.memory_mib`.
    pub fn memory_mib(self, mebibytes: u64) -> Self {
        self.set(&["limits", "memory_mib"], mebibytes)
    }

    /// Sets `limits.processes`.
    pub fn processes(self, count: u64) -> Self {
        self.set(&["limits", "processes"], count)
    }

    /// As policy files, each of which adds to those before.
    pub(crate) fn into_texts(mut self) -> Vec<String> {
        if !self.keys.is_null() {
            self.texts.push(self.keys.to_string());
        }
        self.texts
    }

    fn add(mut self, key: &[&str], item: String) -> Self {
        match self.at(key) {
            Value::Array(items) => items.push(item.into()),
            unset => *unset = json!([item]),
        }
        self
    }

    fn set(mut self, key: &[&str], value: impl Into<Value>) -> Self {
        *self.at(key) = value.into();
        self
    }

    fn at(&mut self, key: &[&str]) -> &mut Value {
        key.iter()
            .fold(&mut self.keys, |above, name| &mut above[*name])
    }
}
