//! The `${{ }}` expressions of GitHub Actions.
//!
//! A library parses them, compares values and runs functions. This module finds them in text and
//! looks their names up. Guarantees that a result is never searched for expressions again, so text
//! from an event stays text.

mod contexts;
#[cfg(test)]
mod tests;

use github_actions_expressions::call::Function;
use github_actions_expressions::op::{BinExpr, BinOp};
use github_actions_expressions::{Evaluation, Expr, SpannedExpr};
use serde_json::Value;

pub use self::contexts::{Contexts, looks_secret};

/// As in Actions.
const MAX_CHARS: usize = 21_000;
/// Each operator in a chain takes a frame of the stack, and the library limits only brackets.
const MAX_OPERATOR_CHARS: usize = 256;
/// Bounds what a function may build, since calls inside calls can double a text again and again.
const MAX_CALL_BYTES: usize = 4 << 20;

/// Why an expression has no value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unknown {
    #[error("set the variable {0}")]
    MissingSecret(String),
    #[error("{0}")]
    Other(String),
}

pub type Result<T> = std::result::Result<T, Unknown>;

/// Gives the member of a context, such as `actor` of `github`. The context's name is in lower case.
pub type LookUp<'a> = dyn FnMut(&str, &str) -> Result<Value> + 'a;

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    /// Without its braces.
    Expression(&'a str),
}

/// Splits text at its expressions. An expression that is never closed takes the rest.
pub fn pieces(mut text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some((before, rest)) = text.split_once("${{") {
        pieces.extend((!before.is_empty()).then_some(Piece::Text(before)));
        let mut is_quoted = false;
        let end = rest.char_indices().find(|&(at, c)| {
            is_quoted ^= c == '\'';
            !is_quoted && rest[at..].starts_with("}}")
        });
        let Some((end, _)) = end else {
            pieces.push(Piece::Expression(&text[before.len()..]));
            return pieces;
        };
        pieces.push(Piece::Expression(rest[..end].trim()));
        text = &rest[end + 2..];
    }
    pieces.extend((!text.is_empty()).then_some(Piece::Text(text)));
    pieces
}

/// The value of text with expressions in it. One that is all of the text keeps its type.
pub fn fill(text: &str, mut value_of: impl FnMut(&str) -> Result<Value>) -> Result<Value> {
    if let [Piece::Expression(source)] = pieces(text.trim())[..] {
        return value_of(source);
    }
    let show = |piece| match piece {
        Piece::Text(text) => Ok(text.to_owned()),
        Piece::Expression(source) => value_of(source).map(|value| to_text(&value)),
    };
    pieces(text).into_iter().map(show).collect::<Result<String>>().map(Value::from)
}

/// A value as it reads inside text.
pub fn to_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

pub fn evaluate(source: &str, look_up: &mut LookUp) -> Result<Value> {
    let unquoted = source.split('\'').step_by(2).flat_map(str::chars);
    if unquoted.filter(|c| "|&<>=".contains(*c)).count() > MAX_OPERATOR_CHARS {
        return Err(other("it has too many operators"));
    }
    let parsed = Some(source).filter(|source| source.len() <= MAX_CHARS).map(Expr::parse);
    let parsed = parsed.and_then(std::result::Result::ok);
    value(&parsed.ok_or_else(|| other("it is not a valid expression"))?, look_up)
}

fn other(reason: impl Into<String>) -> Unknown {
    Unknown::Other(reason.into())
}

fn value(expression: &SpannedExpr, look_up: &mut LookUp) -> Result<Value> {
    match &expression.inner {
        Expr::Context(context) => access(&context.parts, look_up),
        Expr::UnExpr { expr, .. } => Ok((!is_true(&value(expr, look_up)?)).into()),
        Expr::BinExpr(BinExpr { lhs, op, rhs }) => {
            let left = match value(lhs, look_up) {
                // `secrets.A || secrets.B` is the usual way to name a secret that may not be set.
                Err(Unknown::MissingSecret(_)) if *op == BinOp::Or => Value::Null,
                left => left?,
            };
            let operator = match op {
                BinOp::And if !is_true(&left) => return Ok(left),
                BinOp::Or if is_true(&left) => return Ok(left),
                BinOp::And | BinOp::Or => return value(rhs, look_up),
                BinOp::Eq => "==",
                BinOp::Neq => "!=",
                BinOp::Gt => ">",
                BinOp::Ge => ">=",
                BinOp::Lt => "<",
                BinOp::Le => "<=",
            };
            constant(&format!("{} {operator} {}", literal(&left), literal(&value(rhs, look_up)?)))
        }
        Expr::Call(call) => {
            let arguments =
                call.args.iter().map(|argument| Ok(literal(&value(argument, look_up)?)));
            let arguments = arguments.collect::<Result<Vec<_>>>()?;
            if most_bytes(&call.func, &arguments) > MAX_CALL_BYTES {
                return Err(other(format!("its call of {:?} is too large", call.func)));
            }
            constant(&format!("{:?}({})", call.func, arguments.join(", ")))
                .map_err(|_| other(format!("its call of {:?} has no value here", call.func)))
        }
        _ => constant(expression.origin.raw),
    }
}

/// About how large a call's result can be. Two functions repeat their later arguments: `format` for
/// each `{` in the first, and `join` for each of its items.
fn most_bytes(function: &Function, arguments: &[String]) -> usize {
    let Some((first, rest)) = arguments.split_first() else { return 0 };
    let repeats = match function {
        Function::Format => first.matches('{').count(),
        Function::Join => first.matches(',').count(),
        _ => 1,
    };
    let longest = rest.iter().map(String::len).max().unwrap_or_default();
    longest.saturating_mul(repeats).saturating_add(first.len())
}

/// The library evaluates only expressions without names, so it is given values in their place.
fn constant(source: &str) -> Result<Value> {
    let result = Expr::parse(source).ok().and_then(|parsed| parsed.consteval());
    result.and_then(|result| result.try_into().ok()).ok_or_else(|| other("it has no value"))
}

fn literal(value: &Value) -> String {
    format!("fromJSON('{}')", value.to_string().replace('\'', "''"))
}

fn is_true(value: &Value) -> bool {
    Evaluation::try_from(value.clone()).is_ok_and(|value| value.as_boolean())
}

/// Follows a chain such as `github.event.issue.labels.*.name`. What is missing on the way is null.
fn access(parts: &[SpannedExpr], look_up: &mut LookUp) -> Result<Value> {
    let step = |part: &SpannedExpr| match &part.inner {
        Expr::Identifier(name) => Ok(Some(name.as_str().into())),
        Expr::Index(index) if index.inner != Expr::Star => value(index, look_up).map(Some),
        _ => Ok(None),
    };
    // `None` is `*`.
    let steps = parts[1..].iter().map(step).collect::<Result<Vec<Option<Value>>>>()?;
    let (start, steps) = match (&parts[0].inner, &steps[..]) {
        (Expr::Identifier(context), [Some(member), rest @ ..]) => {
            (look_up(&context.as_str().to_ascii_lowercase(), &to_text(member))?, rest)
        }
        (Expr::Identifier(_), _) => return Err(other("it uses a whole context")),
        (_, steps) => (value(&parts[0], look_up)?, steps),
    };
    let mut found = vec![&start];
    for step in steps {
        found = found.into_iter().flat_map(|value| members(value, step.as_ref())).collect();
    }
    Ok(if steps.contains(&None) {
        found.into_iter().cloned().collect()
    } else {
        found.pop().cloned().unwrap_or_default()
    })
}

/// The member or item that `step` names, or all of them. Names compare without letter case.
fn members<'a>(value: &'a Value, step: Option<&Value>) -> Vec<&'a Value> {
    match (value, step) {
        (Value::Array(items), None) => items.iter().collect(),
        (Value::Object(members), None) => members.values().collect(),
        (Value::Array(items), Some(index)) => to_text(index)
            .parse()
            .ok()
            .and_then(|index: usize| items.get(index))
            .into_iter()
            .collect(),
        (_, Some(name)) => member(value, &to_text(name)).into_iter().collect(),
        (_, None) => Vec::new(),
    }
}

fn member<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    let mut members = object.as_object()?.iter();
    members.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}
