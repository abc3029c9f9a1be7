use serde_json::json;

use crate::Shim;
use crate::support::TRUE;

pub const SUITE: &str = include_str!("ordinary.py");

#[test]
fn ordinary_python_works() {
    Shim::new(SUITE).passes();
}

#[test]
fn megabytes_on_standard_error_go_nowhere() {
    let ran = Shim::new("import sys\nsys.stderr.write('é' * 4_000_000)\nprint('true')").run();
    assert!(!ran.is(0, TRUE).stderr.contains('é'));
}

#[test]
fn the_answer_file_wins_over_any_amount_of_standard_output() {
    Shim::new("print('x' * 1_000_000)\nopen('/query/out', 'w').write('true')").passes();
}

#[test]
fn the_standard_library_has_valid_bytecode() {
    let script = "import json, sys\nassert open(json.__spec__.cached, 'rb').read(8)[4] == 1, 'unchecked hash'\n\
        import importlib.machinery\nimportlib.machinery.SourceFileLoader.source_to_code = None\n\
        import argparse, pathlib\nprint('true')";
    Shim::new(script).passes();
}

#[test]
fn the_answer_is_written_afresh() {
    let schema = json!({"properties": {"a": {"enum": ["x"]}, "b": {"type": "integer", "minimum": 0, "maximum": 9}}});
    let shim = Shim::new(r#"print(' { "b" : 30e-1, "a": "\\u0078" } ')"#).with("schema", schema);
    shim.run().is(0, r#"{"status":"ok","result":{"a":"x","b":3}}"#);
}
