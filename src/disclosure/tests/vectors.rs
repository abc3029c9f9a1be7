use serde_json::{Value, json};

use crate::disclosure::{Accounting, Count, Schema, Terms};

fn lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn schemas_are_judged_and_priced_as_by_the_reference() {
    let vectors = lines(include_str!("../../../tests/vectors/schemas.jsonl"));
    assert_eq!(vectors.len(), 93);
    for vector in vectors {
        let name = &vector["name"];
        let parsed = Schema::parse(vector["schema"].clone());
        assert_eq!(vector["valid"], parsed.is_ok(), "{name}: {parsed:?}");
        match parsed.map(|schema| schema.count()) {
            Ok(Count::Exactly(answers)) => {
                let price = Accounting::Standard.price(&answers, &Terms::default());
                assert_eq!(vector["answers"], answers.to_string(), "{name}");
                assert_eq!(vector["bits"], json!(price.bits()), "{name}");
            }
            Ok(count) => {
                assert_eq!((count, &vector["huge"]), (Count::Huge, &json!(true)), "{name}")
            }
            Err(_) => {}
        }
    }
}

#[test]
fn outputs_are_judged_and_rewritten_as_by_the_reference() {
    let vectors = lines(include_str!("../../../tests/vectors/outputs.jsonl"));
    assert_eq!(vectors.len(), 171);
    for vector in vectors {
        let output = vector["output"].as_str().unwrap().as_bytes();
        let answer = super::schema(vector["schema"].clone()).validate(output, 8192);
        let result = answer.ok().map(|answer| answer.to_string());
        assert_eq!(result.as_deref(), vector["result"].as_str(), "{}", vector["name"]);
    }
}
