//! Lets the primary agent trust the certificate authorities that the operator's variables name, such
//! as a company's own.
//!
//! Guarantees that only certificates are copied in, and no private key that shares their file.

use std::fs;
use std::path::Path;

use super::environment::{Variables, variable};
use crate::bundle::HostView;
use crate::input;

const COPIES: &str = "/run/certificates";
const MAX_BYTES: usize = 8 << 20;
/// Each names a file, or a list of folders.
const VARIABLES: &str = "AWS_CA_BUNDLE BUNDLE_SSL_CA_CERT CARGO_HTTP_CAINFO CONDA_SSL_VERIFY \
    CURL_CA_BUNDLE DENO_CERT GIT_SSL_CAINFO GIT_SSL_CAPATH GRPC_DEFAULT_SSL_ROOTS_FILE_PATH \
    NIX_SSL_CERT_FILE NODE_EXTRA_CA_CERTS NPM_CONFIG_CAFILE npm_config_cafile PIP_CERT \
    REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE";
/// These may name a trust store for Java. They can hold passwords, and the store can hold keys.
const JAVA_OPTIONS: [&str; 4] =
    ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "MAVEN_OPTS", "GRADLE_OPTS"];

/// `passed` has each `--env`.
pub fn pass_on(view: &mut HostView, variables: &mut Variables, passed: &[String]) {
    for (name, value) in VARIABLES.split(' ').filter_map(|name| Some((name, variable(name)?))) {
        let copy = Path::new(COPIES).join(name);
        let mut places = indexmap::IndexSet::new();
        for path in value.split(':').map(Path::new).filter(|path| path.exists()) {
            // The agent could replace a file of the workspace with a link, so none is ever copied.
            if view.reaches(path) || super::view::is_within(path, &view.workspace) {
                places.insert(path.to_string_lossy().into_owned());
                continue;
            }
            for entry in fs::read_dir(path).into_iter().flatten().flatten() {
                view.files
                    .extend(read(&entry.path()).map(|text| (copy.join(entry.file_name()), text)));
            }
            view.files.extend(read(path).map(|text| (copy.clone(), text)));
            if view.files.keys().any(|file| file.starts_with(&copy)) {
                places.insert(copy.to_string_lossy().into_owned());
            }
        }
        if !places.is_empty() {
            variables.insert(name.into(), Vec::from_iter(places).join(":"));
        }
    }
    for name in JAVA_OPTIONS {
        let has_store = variable(name).is_some_and(|options| options.contains("ssl.trustStore="));
        if has_store && !passed.iter().any(|written| written.split('=').next() == Some(name)) {
            tracing::warn!(
                "to give the agent the trust store in {name}, --expose it and pass --env {name}"
            );
        }
    }
}

/// The certificates in a PEM file, if it has any.
fn read(path: &Path) -> Option<String> {
    let text = path.is_file().then(|| input::prose(path, MAX_BYTES).ok())??;
    let blocks = text.split("-----BEGIN ").skip(1).filter_map(|block| {
        let label = block.split("-----").next().filter(|label| label.ends_with("CERTIFICATE"))?;
        let (body, _) = block.split_once("-----END ")?;
        Some(format!("-----BEGIN {body}-----END {label}-----\n"))
    });
    Some(String::from_iter(blocks)).filter(|blocks| !blocks.is_empty())
}
