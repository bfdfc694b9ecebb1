//! YAML as a tree whose nodes know their lines, since a goal's values may each take several shapes.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;
use verisim_gate::yaml::{Format, LoadError, Mistake, remedy_for_word};

use super::{Goal, GoalError};

pub(super) struct Node {
    line: u64,
    pub(super) value: Value,
}

pub(super) enum Value {
    Empty,
    Text(String),
    /// Its spelling is lost: `1.10` is `1.1`.
    Fraction,
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

/// A map that has only known keys.
pub(super) struct Fields<'a> {
    node: &'a Node,
    entries: &'a [(Node, Node)],
}

pub(super) fn parse(bytes: &[u8]) -> Result<Node, GoalError> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        budget: serde_saphyr::budget! { max_depth: 16, max_nodes: 50_000, max_total_scalar_bytes: 4 << 20 },
    };
    let format = Format {
        options,
        ..Format::new(Goal::BYTES_MAX, "use directories and globs")
    };
    let root: Option<Node> = format
        .load(bytes, remedy)
        .map_err(|LoadError { line, problem }| GoalError { line, problem })?;
    Ok(root.unwrap_or(Node {
        line: 1,
        value: Value::Empty,
    }))
}

impl Node {
    pub(super) fn error(&self, problem: impl Into<String>) -> GoalError {
        GoalError {
            line: self.line.max(1),
            problem: problem.into(),
        }
    }

    /// The items of a list. Any other value stands for a list of one.
    pub(super) fn items(&self) -> &[Node] {
        match &self.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub(super) fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    pub(super) fn text(&self, what: &str) -> Result<&str, GoalError> {
        match &self.value {
            Value::Text(text) => Ok(text),
            Value::Empty => Err(self.error(format!("{what} is empty; fill it in"))),
            _ => Err(self.error(format!("{what} must be text; put it in quotes"))),
        }
    }

    pub(super) fn number(&self, what: &str, least: u32, most: u32) -> Result<u32, GoalError> {
        let number = self
            .text(what)
            .ok()
            .and_then(|text| text.trim().parse().ok());
        number
            .filter(|number| (least..=most).contains(number))
            .ok_or_else(|| {
                self.error(format!(
                    "{what} must be a whole number from {least} to {most}"
                ))
            })
    }

    pub(super) fn flag(&self, what: &str) -> Result<bool, GoalError> {
        match self.text(what).unwrap_or_default().to_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(self.error(format!("{what} must be true or false"))),
        }
    }

    /// This text, if it is one of `known`.
    pub(super) fn choice(
        &self,
        what: &str,
        known: &[&'static str],
    ) -> Result<&'static str, GoalError> {
        let typed = self.text(&format!("a {what}"))?;
        if let Some(choice) = known.iter().find(|known| **known == typed) {
            return Ok(choice);
        }
        let remedy = remedy_for_word(typed, known).unwrap_or_else(|| {
            format!("check its indentation, or use one of {}", known.join(", "))
        });
        Err(self.error(format!("unknown {what} `{typed:.80}`; {remedy}")))
    }

    pub(super) fn fields(&self, known: &[&'static str]) -> Result<Fields<'_>, GoalError> {
        let entries = match &self.value {
            Value::Map(entries) => entries.as_slice(),
            Value::Empty => &[],
            _ => {
                return Err(self.error(format!(
                    "expected `key: value` with the keys {}",
                    known.join(", ")
                )));
            }
        };
        entries
            .iter()
            .try_for_each(|(key, _)| key.choice("key", known).map(drop))?;
        Ok(Fields {
            node: self,
            entries,
        })
    }

    pub(super) fn get(&self, wanted: &str) -> Option<&Node> {
        match &self.value {
            Value::Map(entries) => Fields {
                node: self,
                entries,
            }
            .get(wanted),
            _ => None,
        }
    }
}

impl<'a> Fields<'a> {
    pub(super) fn get(&self, wanted: &str) -> Option<&'a Node> {
        let is_wanted = |key: &Node| matches!(&key.value, Value::Text(key) if key == wanted);
        self.entries
            .iter()
            .find(|(key, _)| is_wanted(key))
            .map(|(_, value)| value)
    }

    pub(super) fn need(&self, key: &str, example: &str) -> Result<&'a Node, GoalError> {
        self.get(key).ok_or_else(|| {
            self.node
                .error(format!("`{key}` is missing; add `{key}: {example}`"))
        })
    }

    pub(super) fn number(
        &self,
        key: &str,
        least: u32,
        most: u32,
    ) -> Result<Option<u32>, GoalError> {
        self.get(key)
            .map(|node| node.number(&format!("`{key}`"), least, most))
            .transpose()
    }
}

fn remedy(Mistake { message, line }: Mistake<'_>) -> &'static str {
    if message.contains("duplicate") {
        "to give a contract twice, make its value a list"
    } else if message.contains("budget") || message.contains("limit") {
        "a goal may have 16 levels and 50,000 values"
    } else if line.contains('\\') {
        "separate directories with `/`, and put a command with backslashes in single quotes"
    } else {
        "check the indentation, and put text that has `: ` or `#` in quotes"
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<Value>::deserialize(deserializer)?;
        Ok(Self {
            line: spanned.referenced.line(),
            value: spanned.value,
        })
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("text, a list or keys with values")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Empty)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Empty)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Text(value.to_string()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Text(value.to_string()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(Value::Text(value.to_string()))
    }

    fn visit_f64<E>(self, _: f64) -> Result<Value, E> {
        Ok(Value::Fraction)
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(Value::Text(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Value::Map)
    }
}
