//! A damaged snapshot never gives an answer.

use std::fs;

use crate::support::{TRUE, git};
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
fn a_file_that_is_cut_changed_or_missing_is_noticed_before_a_trial() {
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
        content.map_or_else(|| fs::remove_file(&file), |text| fs::write(&file, text)).unwrap();
        ask(&world, &["try"], IS_WHOLE).is(0, TRUE).says("is damaged");
    }
}
