//! `action.yml` installs the archive that it is given, or fails. `e2e/action/run` builds one first.

mod runner;

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs, thread};

use runner::Job;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

static ARCHIVE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    fs::read(env::var_os("PINHOLE_ARCHIVE").expect("run e2e/action/run")).unwrap()
});
static CHECKSUM: LazyLock<String> = LazyLock::new(|| checksum(&ARCHIVE));

fn checksum(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The URL of `path` on a new server. As on GitHub, a release's file is behind a redirect.
fn serve(path: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}{path}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let request = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            let (status, length, body) = match request[0].split(' ').nth(1).unwrap() {
                "/release" => ("302 Found\r\nLocation: /stored", 0, &[][..]),
                "/stored" => ("200 OK", ARCHIVE.len(), &ARCHIVE[..]),
                "/cut-short" => ("200 OK", ARCHIVE.len(), &ARCHIVE[..1000]),
                _ => ("404 Not Found", 0, &[][..]),
            };
            let head = format!("Content-Length: {length}\r\nConnection: close");
            let _ = write!(stream, "HTTP/1.1 {status}\r\n{head}\r\n\r\n")
                .and_then(|()| stream.write_all(body));
        }
    });
    url
}

#[track_caller]
fn assert_installed(job: &Job) {
    let printed = Command::new(job.path("installed")).arg("--version").output().unwrap().stdout;
    assert_eq!(printed, concat!("pinhole ", env!("CARGO_PKG_VERSION"), "\n").as_bytes());
    assert!(!job.read("calls").contains("cargo "));
    assert_eq!(fs::read_dir(job.path("temp")).unwrap().count(), 0);
}

#[test]
fn an_archive_is_downloaded_and_then_the_host_is_prepared_and_checked() {
    let job = Job::new();
    job.run(&[("archive", &serve("/release")), ("sha256", &CHECKSUM)]).unwrap();
    assert_installed(&job);
    assert!(job.read("calls").ends_with("pinhole doctor\n"));
    assert_eq!(job.read("variables"), "XDG_RUNTIME_DIR=/run/user/1001\n");
}

#[test]
fn an_archive_may_be_a_file_with_any_name() {
    let (job, name) = (Job::new(), "-a $(touch ran) `touch ran` \"*\\.tar.gz");
    fs::write(job.path(name), &*ARCHIVE).unwrap();
    job.run(&[("archive", name), ("sha256", &CHECKSUM.to_uppercase())]).unwrap();
    assert_installed(&job);
    assert!(!job.path("ran").exists());
}

#[test]
fn after_a_bad_archive_nothing_is_built_installed_or_run() {
    let (good, other) = (CHECKSUM.as_str(), checksum(b"other"));
    for (archive, sha256, reason) in [
        (serve("/release"), other.as_str(), &*format!("checksum is {good}")),
        (serve("/release"), "", "64 hexadecimal digits"),
        (serve("/release"), "$(touch ran)", "64 hexadecimal digits"),
        (serve("/missing?token=canary"), good, "could not be downloaded"),
        (serve("/cut-short"), good, "could not be downloaded"),
        ("missing.tar.gz".into(), good, "nor a file"),
        ("other".into(), &other, "not one of Pinhole's"),
        (String::new(), good, "'archive' is empty"),
    ] {
        let job = Job::new();
        fs::write(job.path("other"), "other").unwrap();
        let printed = job.run(&[("archive", &archive), ("sha256", sha256)]).unwrap_err();
        assert!(printed.contains(reason) && !printed.contains("canary"), "{archive}: {printed}");
        assert!(!printed.contains(concat!("pinhole ", env!("CARGO_PKG_VERSION"))), "{printed}");
        assert_eq!(job.read("calls"), "");
        assert!(!job.path("ran").exists());
    }
}

#[test]
fn without_an_archive_the_action_builds_its_own_source() {
    let job = Job::new();
    job.run(&[("enclaves", "false")]).unwrap();
    assert_eq!(job.read("installed"), concat!("built in ", env!("CARGO_MANIFEST_DIR"), "\n"));
    let calls = job.read("calls");
    assert!(!calls.contains("prepare-host") && !calls.contains("doctor"), "{calls}");
}

#[test]
fn the_variables_reach_later_steps_as_one_line_of_json() {
    let (job, vars) = (Job::new(), json!({"A": "one\nB=two\r\nC<<EOF", "D": "$(touch ran) %s\\"}));
    job.run(&[("vars", &format!("{vars:#}")), ("enclaves", "false")]).unwrap();
    let variables = job.read("variables");
    assert_eq!(variables.lines().count(), 1);
    let passed = variables.strip_prefix("PINHOLE_VARS=").unwrap();
    assert_eq!(serde_json::from_str::<Value>(passed).unwrap(), vars);
    assert!(!job.path("ran").exists());
}
