//! The records in a JSON file: lists of objects, objects of objects, and JSON Lines.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::table::{COLUMNS_MAX, Leaves, Records, Table};
use crate::content::{self, Content};

/// A parsed document takes many times its size in memory.
const PARSED_BYTES_MAX: u64 = 32 << 20;
/// Records lie at the top, or under so many keys.
const DEPTH_MAX: usize = 3;
/// A longer key is no name of a field.
const KEY_BYTES_MAX: usize = 60;
const TABLES_MAX: usize = 64;
/// Fewer objects under keys are settings.
pub(super) const NESTED_ROWS_MIN: usize = 10;

pub(super) struct Json {
    leaves: Leaves,
    tables: Vec<Table>,
    /// The rows of each table, and the index of each of its columns.
    rows: Vec<(Vec<Value>, BTreeMap<String, usize>)>,
}

impl Json {
    /// `None` if `content` is no JSON.
    pub(super) fn read(content: &dyn Content) -> Option<Self> {
        let head = content::head(content, 64).ok()?;
        if !encoding_rs::UTF_8
            .decode(&head)
            .0
            .trim_start()
            .starts_with(['{', '['])
        {
            return None;
        }
        let file = content::read_all(content, PARSED_BYTES_MAX)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&file);
        let documents = serde_json::Deserializer::from_str(&text).into_iter();
        let mut documents: Vec<Value> = documents.collect::<Result<_, _>>().ok()?;
        let top = match documents.len() {
            1 => documents.pop()?,
            _ => Value::Array(documents),
        };
        let mut leaves = Leaves::default();
        count_leaves(&top, &mut leaves);
        let mut json = Self {
            leaves,
            tables: Vec::new(),
            rows: Vec::new(),
        };
        json.find_tables(top, "", 0);
        Some(json)
    }

    fn find_tables(&mut self, value: Value, name: &str, depth: usize) {
        match value {
            Value::Array(rows) if rows.iter().all(Value::is_object) => self.add_table(name, rows),
            Value::Object(members)
                if members.len() >= NESTED_ROWS_MIN && members.values().all(Value::is_object) =>
            {
                self.add_table(name, members.into_values().collect());
            }
            Value::Object(members) if depth < DEPTH_MAX => {
                for (key, member) in members {
                    let name = if name.is_empty() {
                        key
                    } else {
                        format!("{name:.60}.{key}")
                    };
                    self.find_tables(member, &name, depth + 1);
                }
            }
            _ => {}
        }
    }

    fn add_table(&mut self, name: &str, mut rows: Vec<Value>) {
        if self.tables.len() == TABLES_MAX {
            return;
        }
        for _ in 0..DEPTH_MAX {
            lift_nested_fields(&mut rows);
        }
        let mut columns = Vec::new();
        let mut indexes = BTreeMap::new();
        for key in rows
            .iter()
            .filter_map(Value::as_object)
            .flat_map(|row| row.keys())
        {
            if columns.len() < COLUMNS_MAX && !indexes.contains_key(key) {
                indexes.insert(key.clone(), columns.len());
                columns.push(key.clone());
            }
        }
        self.tables.push(Table {
            name: name.into(),
            columns,
            rows: rows.len() as u64,
            checksum: None,
        });
        self.rows.push((rows, indexes));
    }
}

/// The parser limits the depth.
fn count_leaves(value: &Value, leaves: &mut Leaves) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| count_leaves(item, leaves)),
        Value::Object(members) => members
            .values()
            .for_each(|member| count_leaves(member, leaves)),
        Value::Null => leaves.blank += 1,
        Value::String(text) if text.is_empty() => leaves.blank += 1,
        _ => leaves.filled += 1,
    }
}

/// Makes a column `a.b` of each field `b` that most rows have in an object `a`. Rarer keys are data.
fn lift_nested_fields(rows: &mut [Value]) {
    let mut counts: BTreeMap<&str, BTreeMap<&str, usize>> = BTreeMap::new();
    for (key, value) in rows.iter().filter_map(Value::as_object).flatten() {
        for field in value.as_object().into_iter().flat_map(Map::keys) {
            *counts.entry(key).or_default().entry(field).or_default() += 1;
        }
    }
    let mut common = Vec::new();
    for (key, fields) in counts {
        for (field, count) in fields {
            if count * 2 > rows.len() && key.len() <= KEY_BYTES_MAX && common.len() < COLUMNS_MAX {
                common.push((format!("{key}.{field}"), key.to_owned(), field.to_owned()));
            }
        }
    }

    for row in rows.iter_mut().filter_map(Value::as_object_mut) {
        for (name, key, field) in &common {
            let Some(Value::Object(nested)) = row.get_mut(key) else {
                continue;
            };
            let value = nested.remove(field);
            if nested.is_empty() {
                row.remove(key);
            }
            row.extend(value.map(|value| (name.clone(), value)));
        }
    }
}

impl Records for Json {
    fn leaves(&self) -> Leaves {
        self.leaves
    }

    fn tables(&self) -> &[Table] {
        &self.tables
    }

    fn for_each_value(&self, table: usize, visit: &mut dyn FnMut(usize, &[u8])) {
        let (rows, indexes) = &self.rows[table];
        for (key, value) in rows.iter().filter_map(Value::as_object).flatten() {
            let Some(&column) = indexes.get(key) else {
                continue;
            };
            match value {
                Value::Null => {}
                Value::String(text) if text.is_empty() => {}
                Value::String(text) => visit(column, text.as_bytes()),
                other => visit(column, other.to_string().as_bytes()),
            }
        }
    }
}
