use serde_json::json;

use super::schema;
use crate::disclosure::{Accounting, Count, Kind, Rejection, Request, Schema, json::parse};

#[test]
fn every_spelling_parses_to_the_same_nodes() {
    let yes = json!({"type": "boolean"});
    let object = json!({"type": "object", "fields": {"b": yes, "a": yes}});
    let colours = json!({"type": "enum", "values": ["red", "blue"]});
    let tuple = json!({"type": "tuple", "items": [yes, colours]});
    for (native, other) in [
        (
            &object,
            json!({"type": "object", "fields": [{"name": "b", "schema": yes}, {"name": "a", "schema": yes}]}),
        ),
        (&object, json!({"type": "object", "properties": {"b": yes, "a": yes}})),
        (
            &object,
            json!({"properties": {"b": yes, "a": yes}, "required": ["a", "b"], "additionalProperties": false}),
        ),
        (&colours, json!({"enum": ["red", "blue"]})),
        (
            &colours,
            json!({"type": "string", "enum": ["red", "blue"], "description": "which", "title": "t"}),
        ),
        (&tuple, json!({"type": "array", "prefixItems": [yes, colours]})),
        (
            &tuple,
            json!({"prefixItems": [yes, colours], "items": false, "minItems": 2, "maxItems": 2}),
        ),
        (&json!({"type": "const", "value": 3}), json!({"const": 3.0, "$schema": "any"})),
        (
            &json!({"type": "array", "items": yes, "length": 3}),
            json!({"type": "array", "items": yes, "minItems": 3, "maxItems": 3}),
        ),
        (
            &json!({"type": "union", "variants": {"a": yes}}),
            json!({"type": "union", "variants": [{"tag": "a", "schema": yes}]}),
        ),
    ] {
        assert_eq!(schema(native.clone()).root, schema(other.clone()).root, "{other}");
    }
}

#[test]
fn json_schema_that_is_open_is_refused_with_the_place_and_the_fix() {
    let yes = json!({"type": "boolean"});
    for (written, message) in [
        (
            json!({"properties": {"a": yes, "b": yes}, "required": ["a"]}),
            "must list every property",
        ),
        (
            json!({"properties": {"a": yes, "b": yes}, "required": ["a", "a"]}),
            "must list every property",
        ),
        (json!({"properties": {"a": yes}, "additionalProperties": true}), "must be false"),
        (json!({"type": "array", "items": yes, "minItems": 1, "maxItems": 2}), "must be equal"),
        (json!({"type": "array", "items": yes, "maxItems": 2}), "must be equal"),
        (json!({"prefixItems": [yes], "items": yes}), "must be false"),
        (json!({"type": "integer", "enum": ["a"]}), "not of type \"integer\""),
        (json!({"enum": [1, 1.0]}), "distinct"),
        (json!({"type": "string", "maxLength": 3}), "\"maxLength\" is not allowed"),
        (
            json!({"type": "object", "fields": [{"name": "a", "schema": yes}, {"name": "a", "schema": yes}]}),
            "twice",
        ),
        (
            json!({"properties": {"a": {"prefixItems": [{"type": "number"}]}}}),
            "schema.a[0]: unknown type",
        ),
    ] {
        let error = Schema::parse(written).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn a_string_anywhere_makes_a_schema_unbounded() {
    let hidden = json!({"type": "array", "items": {"type": "string"}, "length": 0});
    assert_eq!(schema(hidden).count(), Count::Unbounded);
}

#[test]
fn a_string_is_rewritten_and_must_be_utf8() {
    let text = schema(json!({"type": "string"}));
    assert_eq!(text.validate(br#" "\u00e9\/\n" "#, 99).unwrap().to_string(), r#""é/\n""#);
    assert_eq!(text.validate(b"\"\xff\"", 99), Err(Rejection::NotJson));
}

#[test]
fn a_rejection_quotes_nothing_from_the_output() {
    let object = schema(json!({"properties": {"a": {"enum": ["x"]}}}));
    for output in [r#"{"a":"SECRET"}"#, r#"{"SECRET":1}"#, r#"{"SECRET":1,"SECRET":2}"#, "SECRET"] {
        let rejection = object.validate(output.as_bytes(), 99).unwrap_err();
        assert!(!rejection.to_string().contains("SECRET"), "{rejection}");
    }
}

#[test]
fn a_request_has_its_three_members_once_and_no_others() {
    let read = |extra: &str, accounting| {
        let text =
            format!(r#"{{"privateRepo":"a/b","schema":{{"type":"boolean"}},"script":"x"{extra}}}"#);
        let value = parse(text.as_bytes()).map_err(|error| error.to_string())?;
        Request::parse(&value, Kind::Script, accounting)
    };
    assert!(read("", Accounting::Standard).is_ok());
    let exact = read(r#","deadlineMs":100,"fallback":false"#, Accounting::Exact).unwrap();
    assert_eq!(exact.to_json()["deadlineMs"], 100);
    for (extra, accounting, message) in [
        (r#","image":"x""#, Accounting::Exact, "not a member"),
        (r#","prompt":"x""#, Accounting::Exact, "not a member"),
        (r#","script":"y""#, Accounting::Exact, "repeated key"),
        (r#","fallback":{"$serde_json::private::RawValue":"true"}"#, Accounting::Exact, "reserved"),
        (r#","deadlineMs":100"#, Accounting::Standard, "--accounting exact"),
        (r#","fallback":true"#, Accounting::Standard, "--accounting exact"),
        (r#","deadlineMs":99"#, Accounting::Exact, "from 100"),
        (r#","fallback":null"#, Accounting::Exact, "does not fit"),
    ] {
        assert!(read(extra, accounting).unwrap_err().contains(message), "{extra}");
    }
}
