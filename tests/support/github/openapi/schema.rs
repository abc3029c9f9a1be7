//! The extract of GitHub's description, and validation against the schemas in it.

use std::collections::HashMap;
use std::error::Error;
use std::sync::{LazyLock, Mutex};

use boon::{Compiler, SchemaIndex, Schemas, UrlLoader};
use serde_json::Value;

pub static EXTRACT: LazyLock<Value> =
    LazyLock::new(|| serde_json::from_str(include_str!("extract.json")).unwrap());

/// A schema is compiled when it is first used, since a test needs few of them.
static COMPILED: LazyLock<Mutex<(Schemas, HashMap<String, SchemaIndex>)>> =
    LazyLock::new(Mutex::default);

const BASE: &str = "openapi://github/";

/// Finds the named schemas, to which others refer.
struct Named;

impl UrlLoader for Named {
    fn load(&self, url: &str) -> Result<Value, Box<dyn Error>> {
        Ok(EXTRACT["schemas"].get(&url[BASE.len()..]).ok_or("not in the extract")?.clone())
    }
}

/// Removes the members that none of `schemas` declares.
pub fn prune(schemas: &[&Value], value: &mut Value) {
    let schemas: Vec<_> = schemas.iter().flat_map(|schema| choices(schema)).collect();
    let below = |key: &str, name: Option<&str>| -> Vec<&Value> {
        let found = schemas.iter().filter_map(|schema| schema.get(key));
        found.filter_map(|found| name.map_or(Some(found), |name| found.get(name))).collect()
    };
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| prune(&below("items", None), item)),
        Value::Object(members) if !below("properties", None).is_empty() => {
            members.retain(|name, member| {
                let declared = below("properties", Some(name));
                prune(&declared, member);
                !declared.is_empty()
            });
        }
        _ => {}
    }
}

/// The schema that is meant, and all of its alternatives.
fn choices(schema: &Value) -> Vec<&Value> {
    let schema = schema["$ref"].as_str().map_or(schema, |name| &EXTRACT["schemas"][name]);
    let others = schema["anyOf"].as_array().into_iter().flatten().flat_map(choices);
    others.chain([schema]).collect()
}

/// `what` names the value in the error.
pub fn validate(what: &str, schema: &Value, value: &Value) -> Result<(), String> {
    let (schemas, known) = &mut *COMPILED.lock().unwrap();
    let url = format!("{BASE}{}", known.len());
    let index = *known.entry(schema.to_string()).or_insert_with(|| {
        let mut compiler = Compiler::new();
        compiler.enable_format_assertions();
        compiler.use_loader(Box::new(Named));
        compiler.add_resource(&url, schema.clone()).unwrap();
        compiler.compile(&url, schemas).unwrap()
    });
    schemas.validate(value, index).map_err(|error| format!("{what}: {error:#}"))
}
