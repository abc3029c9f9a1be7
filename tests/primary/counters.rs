//! The host's counters that neither a sender in an enclave nor a receiver in the jail can use.

use std::process::Command;

use serde_json::json;

use crate::support::{TRUE, boolean, finish, request, start};
use crate::{REPO, passes, world};

const COUNTERS: &str = include_str!("counters.py");
/// Without privileges, the container's user owns the file. It must never be tried outside one.
const STAYS_HIDDEN: &str = "assert not works(lambda: os.chmod('/proc/self/net/sockstat', 0o444))";

#[test]
fn the_counters_that_ordinary_programs_can_do_without_are_closed() {
    // Outside they are open, but for two options that older kernels lack.
    let control = format!(
        "{COUNTERS}\nassert set(WAYS) - set(OPEN) <= {{'SO_NETNS_COOKIE', 'SO_PEERPIDFD'}}"
    );
    finish(start(Command::new("python3").args(["-c", &control]), "")).succeeds();

    let world = world("");
    let script = format!("{COUNTERS}\n{STAYS_HIDDEN}\nassert OPEN == [], OPEN\nprint('true')");
    let request = request(REPO, boolean(), &script).to_string();
    finish(start(&mut world.pinhole(&["try"]), &request)).is(0, TRUE);

    // Servers need shared memory, and no enclave can move the counter that it shows.
    let open = passes(&world, &[], &format!("{COUNTERS}\n{STAYS_HIDDEN}\nprint(json.dumps(OPEN))"))
        .lines();
    assert_eq!(open, [json!(["shared memory", "shared /dev/zero"])]);
}

#[test]
fn check_run_and_serve_each_say_once_what_bounds_the_agent() {
    const NOTHING: &str = "nothing bounds what a hostile agent on this machine learns";
    let world = world("");
    let checked = world.run(&["check"]).stdout;
    assert!(checked.contains(NOTHING) && checked.contains("plus some bytes a call"), "{checked}");
    let checked = world.run(&["check", "--json"]).lines().remove(0);
    assert_eq!([&checked["bound"], &checked["boundWithFreeze"]], ["nothing", "budget-and-traces"]);
    for command in [&["run", "--", "true"][..], &["serve"]] {
        assert_eq!(world.run(command).stderr.matches(&format!("warning: {NOTHING}")).count(), 1);
    }
    let frozen = world.run(&["run", "--freeze", "--", "true"]);
    assert!(!frozen.says("plus some bytes a call").stderr.contains(NOTHING));
}
