//! A second reading of JSON and of valid schemas, sharing no code with the first.

use num_bigint::BigUint;
use serde_json::Value;

/// A schema's node, in any spelling.
enum Shape<'a> {
    Literals(Vec<Value>),
    Range(i64, i64),
    Fields(Vec<(&'a str, &'a Value)>),
    Items(Vec<&'a Value>),
    Repeat(&'a Value, usize),
    Variants(Vec<(&'a str, &'a Value)>),
    Text,
}

/// The value of a text that has no repeated key, and none to which `serde_json` gives a meaning.
pub fn read(text: &[u8]) -> Option<Value> {
    let value: Value = serde_json::from_slice(text).ok()?;
    let written = keys(text);
    let is_plain = !written.iter().any(|key| key.starts_with("$serde_json::private::"));
    (is_plain && written.len() == keys(value.to_string().as_bytes()).len()).then_some(value)
}

/// The string before each colon.
fn keys(json: &[u8]) -> Vec<String> {
    let (mut keys, mut quoted, mut start) = (Vec::new(), false, 0);
    let mut bytes = json.iter().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' if quoted => quoted = false,
            b'"' => (quoted, start) = (true, at),
            b':' if !quoted => keys.push(serde_json::from_slice(&json[start..at]).unwrap()),
            _ => {}
        }
    }
    keys
}

/// The number of answers, which stops growing at 2¹⁰²⁵.
pub fn count(schema: &Value) -> BigUint {
    let ceiling: BigUint = BigUint::from(1u8) << 1025;
    let count: BigUint = match shape(schema) {
        Shape::Literals(values) => values.len().into(),
        Shape::Range(low, high) => ((high - low + 1) as u64).into(),
        Shape::Fields(fields) => fields.iter().map(|(_, field)| count(field)).product(),
        Shape::Items(items) => items.into_iter().map(count).product(),
        Shape::Repeat(item, length) => count(item).pow(length as u32),
        Shape::Variants(variants) => variants.iter().map(|(_, variant)| count(variant)).sum(),
        Shape::Text => return ceiling,
    };
    count.min(ceiling)
}

/// The one text of `value`, if it is an answer.
pub fn spell(schema: &Value, value: &Value) -> Option<String> {
    let members = |count| value.as_object().filter(|members| members.len() == count);
    let list = |items: Vec<&Value>| {
        let values = value.as_array().filter(|values| values.len() == items.len())?;
        let spelt = items.iter().zip(values).map(|(item, value)| spell(item, value));
        Some(format!("[{}]", spelt.collect::<Option<Vec<_>>>()?.join(",")))
    };
    match shape(schema) {
        Shape::Literals(values) => {
            values.iter().map(plain).find(|listed| *listed == plain(value)).map(|v| v.to_string())
        }
        Shape::Range(low, high) => {
            plain(value).as_i64().filter(|n| (low..=high).contains(n)).map(|n| n.to_string())
        }
        Shape::Fields(fields) => {
            let members = members(fields.len())?;
            let spelt = fields.iter().map(|&(name, field)| {
                Some(format!("{name:?}:{}", spell(field, members.get(name)?)?))
            });
            Some(format!("{{{}}}", spelt.collect::<Option<Vec<_>>>()?.join(",")))
        }
        Shape::Items(items) => list(items),
        Shape::Repeat(item, length) => list(vec![item; length]),
        Shape::Variants(variants) => {
            let (tag, variant) = variants.into_iter().find(|(tag, _)| value["tag"] == *tag)?;
            Some(format!(
                r#"{{"tag":{tag:?},"value":{}}}"#,
                spell(variant, members(2)?.get("value")?)?
            ))
        }
        Shape::Text => value.is_string().then(|| value.to_string()),
    }
}

/// Makes `3.0` into `3`.
fn plain(value: &Value) -> Value {
    match value.as_f64() {
        Some(number) if number == number.trunc() => (number as i64).into(),
        _ => value.clone(),
    }
}

fn shape(schema: &Value) -> Shape<'_> {
    let either = |native, standard| schema.get(native).or(schema.get(standard));
    let integer = |value: &Value| plain(value).as_i64().unwrap();
    if let Some(value) = either("value", "const") {
        Shape::Literals(vec![value.clone()])
    } else if let Some(Value::Array(values)) = either("values", "enum") {
        Shape::Literals(values.clone())
    } else if let Some(fields) = either("fields", "properties") {
        Shape::Fields(named(fields, "name"))
    } else if let Some(variants) = schema.get("variants") {
        Shape::Variants(named(variants, "tag"))
    } else if let Some(Value::Array(items)) = either("prefixItems", "items") {
        Shape::Items(items.iter().collect())
    } else if let Some(length) = either("length", "maxItems") {
        Shape::Repeat(&schema["items"], integer(length) as usize)
    } else {
        match schema["type"].as_str().unwrap() {
            "boolean" => Shape::Literals(vec![false.into(), true.into()]),
            "integer" => Shape::Range(integer(&schema["minimum"]), integer(&schema["maximum"])),
            "string" => Shape::Text,
            other => panic!("a schema of type {other:?} was accepted"),
        }
    }
}

fn named<'a>(members: &'a Value, label: &str) -> Vec<(&'a str, &'a Value)> {
    let listed = |entry: &'a Value| (entry[label].as_str().unwrap(), &entry["schema"]);
    match members {
        Value::Object(map) => map.iter().map(|(name, node)| (name.as_str(), node)).collect(),
        list => list.as_array().unwrap().iter().map(listed).collect(),
    }
}
