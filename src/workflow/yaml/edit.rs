//! Changes a tree, for imports and expressions. A new node takes the place of an old one, so that
//! an error about it still points at something that the author wrote.

use std::sync::Arc;

use serde_json::Value;

use super::{Content, Node};

impl Node {
    /// A node with this value, at the same place.
    pub fn with_value(&self, value: &Value) -> Self {
        self.with(match value {
            Value::Array(items) => {
                Content::List(items.iter().map(|it| self.with_value(it)).collect())
            }
            Value::Object(members) => {
                let member = |(key, value): (&String, _)| {
                    (self.with_value(&key.as_str().into()), self.with_value(value))
                };
                Content::Map(members.iter().map(member).collect())
            }
            scalar => Content::Scalar(scalar.clone()),
        })
    }

    /// As [`Self::with_value`], for the value of the expression that this node holds.
    pub fn with_result(&self, value: &Value) -> Self {
        Self { is_evaluated: true, ..self.clone() }.with_value(value)
    }

    pub fn is_evaluated(&self) -> bool {
        self.is_evaluated
    }

    pub fn with_items(&self, items: Vec<Self>) -> Self {
        self.with(Content::List(items))
    }

    /// A node that stands for an expression without a value.
    pub fn with_unevaluated(&self, reason: String) -> Self {
        self.with(Content::Unevaluated(reason))
    }

    fn with(&self, content: Content) -> Self {
        Self { content, at: self.at, is_evaluated: self.is_evaluated, file: self.file.clone() }
    }

    /// Has errors name this file, and not the workflow's own.
    pub fn set_file(&mut self, file: &Arc<str>) {
        self.file = Some(Arc::clone(file));
        match &mut self.content {
            Content::List(items) => items.iter_mut().for_each(|item| item.set_file(file)),
            Content::Map(members) => {
                members
                    .iter_mut()
                    .flat_map(|(key, value)| [key, value])
                    .for_each(|it| it.set_file(file));
            }
            Content::Scalar(_) | Content::Unevaluated(_) => {}
        }
    }

    /// The node at the end of a dotted path.
    pub fn at_path(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, |node, key| node.map().ok()?.get(key))
    }

    pub fn get_mut(&mut self, name: &str) -> Option<&mut Self> {
        let Content::Map(members) = &mut self.content else { return None };
        members.iter_mut().find(|(key, _)| key.as_str() == Some(name)).map(|(_, value)| value)
    }

    /// Sets a member. A node that is no map first becomes an empty one.
    pub fn set(&mut self, name: &str, value: Self) {
        if let Some(old) = self.get_mut(name) {
            *old = value;
            return;
        }
        let member = (value.with_value(&name.into()), value);
        match &mut self.content {
            Content::Map(members) => members.push(member),
            other => *other = Content::Map(vec![member]),
        }
    }

    pub fn remove(&mut self, name: &str) -> Option<Self> {
        let Content::Map(members) = &mut self.content else { return None };
        let index = members.iter().position(|(key, _)| key.as_str() == Some(name))?;
        Some(members.remove(index).1)
    }

    /// Offers each text with an expression in it to `replace`, with the keys that lead to it.
    /// A list that takes the place of an item is spliced in, and `None` removes the node.
    pub fn replace_expressions(
        &self,
        keys: &mut Vec<String>,
        replace: &mut impl FnMut(&[String], &Self, &str) -> Option<Self>,
    ) -> Option<Self> {
        Some(self.with(match &self.content {
            Content::Scalar(Value::String(text)) if text.contains("${{") => {
                return replace(keys, self, text);
            }
            Content::List(items) => {
                let mut all = Vec::new();
                for item in items {
                    match item.replace_expressions(keys, replace) {
                        Some(Self { content: Content::List(new), .. }) if item.list().is_err() => {
                            all.extend(new);
                        }
                        new => all.extend(new),
                    }
                }
                Content::List(all)
            }
            Content::Map(members) => {
                let member = |(key, value): &(Self, Self)| {
                    keys.push(key.as_str().unwrap_or_default().to_owned());
                    let value = value.replace_expressions(keys, replace);
                    keys.pop();
                    Some((key.clone(), value?))
                };
                Content::Map(members.iter().filter_map(member).collect())
            }
            other => other.clone(),
        }))
    }
}
