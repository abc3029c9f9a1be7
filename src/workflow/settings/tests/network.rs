use super::*;
use crate::workflow::{Network, Scheme};

fn network(scene: &Scene, text: &str) -> (Network, Vec<String>) {
    let (primary, unserved) = read(&scene.load(&format!("network: {text}")));
    (primary.network, unserved)
}

#[test]
fn a_domain_covers_its_subdomains_unless_they_are_blocked() {
    let allowed = "[Example.com, '*.cdn.test', bücher.test, 192.0.2.1, '2001:db8::1']";
    let text = format!("{{allowed: {allowed}, blocked: ['https://ads.example.com.']}}");
    let (network, _) = network(&Scene::new(&[]), &text);
    for host in [
        "example.com",
        "EXAMPLE.com.",
        "a.b.example.com",
        "cdn.test",
        "xn--bcher-kva.test",
        "192.0.2.1",
        "[2001:db8:0::1]",
    ] {
        assert!(network.allows(host), "{host}");
    }
    for host in [
        "",
        "com",
        "notexample.com",
        "example.com.evil.test",
        "evil.test/.example.com",
        "evil.test\0.example.com",
        "ads.example.com",
        "x.ADS.example.com.",
        "ads.example.com..",
        "ads..example.com",
        "192.0.2.2",
        "x.192.0.2.1",
    ] {
        assert!(!network.allows(host), "{host}");
    }
}

#[test]
fn an_entry_with_a_scheme_allows_no_other() {
    let (network, _) =
        network(&Scene::new(&[]), "{allowed: ['https://*.a.test', 'http://b.test']}");
    let schemes = |host| [Scheme::Http, Scheme::Https].map(|it| network.allows_with(host, it));
    assert_eq!([schemes("x.a.test"), schemes("b.test")], [[false, true], [true, false]]);
}

#[test]
fn what_is_no_domain_opens_nothing() {
    let scene = Scene::new(&[]);
    let (open, unserved) =
        network(&scene, "{allowed: [cobol, '*', '*.com', 'ftp://a.test', b.test]}");
    assert_eq!(
        unserved,
        ["cobol", "*", "*.com", "ftp://a.test"].map(|it| format!("network.allowed.{it}"))
    );
    assert!(
        !["cobol", "a.com", "a.test"].iter().any(|host| open.allows(host)) && open.allows("b.test")
    );
    let (none, _) = network(&scene, "{allowed: [a.test], blocked: ['*.test']}");
    assert!(!none.allows("a.test") && none.describe().unwrap().ends_with("but not *.test"));
}

#[test]
fn an_ecosystem_stands_for_its_list_under_both_keys() {
    let mut scene = Scene::new(&[]);
    let grouped = json!({"ecosystems": scene.ecosystems, "engine-defaults": {"pi": ["pi.test"]}, "other": []});
    for lists in [scene.ecosystems.clone(), Some(grouped)] {
        scene.ecosystems = lists;
        assert!(network(&scene, "defaults").0.allows("base.test"));
        let (open, unserved) = network(&scene, "{allowed: [python]}");
        assert!(open.allows("files.py.test") && !open.allows("base.test") && unserved.is_empty());
        let (open, _) = network(&scene, "{allowed: [defaults, pip.test], blocked: [python]}");
        assert!(open.allows("base.test") && !open.allows("pip.test"));
    }
    assert!(network(&scene, "{allowed: [pi]}").0.allows("pi.test"));
    scene.ecosystems = Some(json!([1]));
    assert!(scene.error("network: defaults").starts_with("--ecosystems: expected JSON"));
}

#[test]
fn a_blocked_ecosystem_without_a_list_closes_the_network() {
    let mut scene = Scene::new(&[]);
    for name in ["cobol", "python"] {
        let (open, unserved) =
            network(&scene, &format!("{{allowed: [a.test], blocked: [{name}]}}"));
        assert!(!open.allows("a.test") && unserved == [format!("network.blocked.{name}")]);
        scene.ecosystems = None;
    }
}

#[test]
fn an_absent_network_has_the_defaults_only_for_the_engine() {
    let allows = |text, has_defaults| {
        read(&Scene::new(&[]).load_with(text, has_defaults).unwrap()).0.network.allows("base.test")
    };
    assert!(allows("on: push", true) && !allows("on: push", false) && !allows("network: {}", true));
}

#[test]
fn a_firewall_that_filters_by_path_closes_the_network() {
    let with = |firewall| {
        network(&Scene::new(&[]), &format!("{{allowed: [a.test], firewall: {firewall}}}"))
    };
    assert!(with("true").0.allows("a.test") && with("true").1.is_empty());
    assert!(with("false").0.allows("a.test") && !with("false").0.allows("b.test"));
    assert!(!with("{allow-urls: ['https://a.test/one']}").0.allows("a.test"));
}
