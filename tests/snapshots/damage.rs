//! A damaged snapshot never gives an answer.

use std::fs;

use crate::support::{TRUE, World, git};
use crate::{REPO, add, ask, stage, staged, world};

const IS_WHOLE: &str = "os.listdir('src') == ['pay.py'] and sh('cat src/pay.py') == 'charge()'";

#[test]
fn stage_replaces_a_damaged_snapshot() {
    let (world, repo) = world("");
    add(&repo, "src/pay.py", "charge()");
    let file = staged(&world).join("src/pay.py");
    fs::write(&file, "").unwrap();
    stage(&world).succeeds().says("is damaged");
    assert_eq!(fs::read_to_string(file).unwrap(), "charge()");
}

#[test]
fn a_file_that_is_cut_changed_or_missing_is_noticed_before_the_enclave_starts() {
    let (world, repo) = world("");
    add(&repo, "src/pay.py", "charge()");
    ask(&world, &["try"], IS_WHOLE).is(0, TRUE);
    let folder = world.path("state/snapshots").join(REPO).join(git(&repo, &["rev-parse", "HEAD"]));
    for (file, content) in [
        ("tree/src/pay.py", Some("")),
        ("tree/src/pay.py", Some("refund()")),
        ("tree/src/pay.py", None),
        ("seal", Some("")),
    ] {
        let file = folder.join(file);
        for command in ["try", "call"] {
            content.map_or_else(|| fs::remove_file(&file), |text| fs::write(&file, text)).unwrap();
            ask(&world, &[command], IS_WHOLE).is(0, TRUE).says("is damaged");
        }
    }
}

#[test]
fn damage_that_cannot_be_repaired_is_a_fault_and_costs_nothing() {
    let world = World::new(&[(REPO, "internal")], "");
    let repo = world.path("repos").join(REPO);
    let commit = add(&repo, "src/pay.py", "charge()");
    ask(&world, &["call"], IS_WHOLE).is(0, TRUE);
    world.write(&format!("state/snapshots/{REPO}/{commit}/tree/src/pay.py"), "");
    fs::remove_dir_all(repo).unwrap();
    ask(&world, &["call"], IS_WHOLE).is(2, "").says("cannot replace the damaged snapshot");
    assert_eq!(world.spent(), 6.0);
}
