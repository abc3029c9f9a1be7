//! A call's arguments, read by the schemas of its tool.

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexSet;
use rmcp::model::JsonObject;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::toolsets::{Paging, Route, Tool};

const MAX_TEXT_BYTES: usize = 1024;

pub struct Arguments {
    tool: &'static Tool,
    given: Value,
    /// Values that Pinhole has worked out. They stand before the caller's.
    derived: JsonObject,
}

impl Arguments {
    pub fn new(tool: &'static Tool, given: JsonObject) -> Self {
        Self { tool, given: given.into(), derived: JsonObject::new() }
    }

    pub fn choose(&self, routes: Vec<&'static Route>) -> Result<&'static Route> {
        for name in &self.tool.required {
            self.require(name)?;
        }
        let asked = self.given["method"].as_str().unwrap_or("get");
        for route in &routes {
            let has_argument = route.given.as_ref().map(|name| self.get(name)).transpose()?;
            let is_asked = route.method.as_ref().is_none_or(|method| method == asked);
            if is_asked && has_argument != Some(None) {
                return Ok(route);
            }
        }
        let methods: IndexSet<_> = routes.iter().filter_map(|it| it.method.as_deref()).collect();
        bail!("`method` is one of {}", Vec::from_iter(methods).join(", "))
    }

    /// `owner` and `repo` together, which may not be a valid name.
    pub fn repo(&self) -> Result<String> {
        let parts = self.given["owner"].as_str().zip(self.given["repo"].as_str());
        let (owner, repo) = parts.context("`owner` and `repo` are required")?;
        Ok(format!("{owner}/{repo}"))
    }

    pub fn derive(&mut self, name: &str, value: impl Into<Value>) {
        self.derived.insert(name.to_owned(), value.into());
    }

    /// The argument in the type of its schema, or `None` if it is absent or empty. A dot in `name`
    /// leads into an object. A list becomes text, with commas between its items.
    pub fn get(&self, name: &str) -> Result<Option<Value>> {
        if let Some(value) = self.derived.get(name) {
            return Ok(Some(value.clone()));
        }
        let (outer, inner) = name.split_once('.').map_or((name, None), |(a, b)| (a, Some(b)));
        let Some(mut schema) = self.tool.arguments.get(outer) else { return Ok(None) };
        let mut value = &self.given[outer];
        if let Some(inner) = inner {
            ensure!(value.is_object() || value.is_null(), "`{outer}` is an object");
            (schema, value) = (&schema["properties"][inner], &value[inner]);
        }
        if value.is_null() || value == "" {
            return Ok(schema.get("default").cloned());
        }
        let (typed, expected) = match (schema["type"].as_str(), schema["enum"].as_array()) {
            (_, Some(choices)) => {
                let names: Vec<_> = choices.iter().filter_map(Value::as_str).collect();
                let found = names.iter().find(|name| name.eq_ignore_ascii_case(&plain(value)));
                (found.map(|&name| name.into()), format!("one of {}", names.join(", ")))
            }
            (Some("integer"), _) => (whole(value).map(Value::from), "a whole number".into()),
            (Some("boolean"), _) => (value.as_bool().map(Value::from), "true or false".into()),
            (Some("array"), _) => {
                let items = value.as_array().map(|items| Vec::from_iter(items.iter().map(plain)));
                (items.map(|items| items.join(",").into()), "a list".into())
            }
            _ => {
                ((value.is_string() || value.is_u64()).then(|| plain(value).into()), "text".into())
            }
        };
        let typed = typed.with_context(|| format!("`{name}` is {expected}"))?;
        ensure!(plain(&typed).len() <= MAX_TEXT_BYTES, "`{name}` is over {MAX_TEXT_BYTES} bytes");
        Ok(Some(typed))
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        Ok(self.get(name)?.as_ref().map(plain))
    }

    pub fn require(&self, name: &str) -> Result<String> {
        self.text(name)?.with_context(|| format!("`{name}` is required"))
    }

    /// A route's path, with arguments in place of their names. Only one that is marked with `*`,
    /// and so ends the path, may have more than one part: others could lead to a different route.
    pub fn fill(&self, template: &str) -> Result<String> {
        let fill = |part: &str| {
            let Some(name) = part.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) else {
                return Ok(part.to_owned());
            };
            let value = self.require(name.trim_end_matches('*'))?;
            ensure!(name.ends_with('*') || !value.contains('/'), "`{name}` may hold no `/`");
            Ok(value)
        };
        Ok(template.split('/').map(fill).collect::<Result<Vec<_>>>()?.join("/"))
    }

    /// An agent that pages in the other way would otherwise get the first page again and again.
    pub fn check_paging(&self, paging: Paging) -> Result<()> {
        match (paging, self.page().is_ok_and(|page| page > 1), self.after()) {
            (Paging::Cursor, true, None) => bail!("give the `endCursor` as `after`, not a `page`"),
            (Paging::Number, false, Some(_)) => bail!("give the `nextPage` as `page`, not `after`"),
            _ => Ok(()),
        }
    }

    pub fn page_size(&self) -> Result<u64> {
        let asked = [&self.given["perPage"], &self.given["per_page"]];
        let size = asked.into_iter().find(|size| !size.is_null()).map_or(Some(30), whole);
        size.filter(|size| (1..=100).contains(size)).context("`perPage` is 1 to 100")
    }

    pub fn page(&self) -> Result<u64> {
        let asked = Some(&self.given["page"]).filter(|page| !page.is_null());
        Ok(asked.map_or(Some(1), whole).context("`page` is a whole number")?.max(1))
    }

    pub fn after(&self) -> Option<&str> {
        self.given["after"].as_str().filter(|after| !after.is_empty())
    }

    /// All of the caller's arguments at once, for a tool that has rules of its own for them.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.given)
            .map_err(|error| anyhow!("bad arguments: {:.200}", error.to_string()))
    }
}

/// Text without its quotes, or anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Models write a number as `7`, `7.0` or `"7"`.
fn whole(value: &Value) -> Option<u64> {
    plain(value).trim_end_matches(".0").parse().ok().filter(|number| *number < 1 << 53)
}
