//! Why an enclave gave no answer.
//!
//! A cause is private: it goes to the private log or the operator, and no reply or report has a
//! place for one. It holds nothing that the enclave wrote, but for its exit status. That
//! relies on the validator to word a rejection from the schema alone.

use std::io;

use serde::{Deserialize, Serialize};

use crate::disclosure::{Answer, Rejection};

/// How an enclave ended.
pub type Verdict = Result<Answer, Cause>;

/// It is stored, and passed from the shim to the broker, as the sentence that it displays.
#[derive(Clone, Debug, PartialEq, thiserror::Error, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Cause {
    #[error("the enclave ran past its timeout")]
    Timeout,
    #[error("the enclave ran out of memory")]
    OutOfMemory,
    #[error("the enclave exited with status {0}")]
    Exit(i32),
    #[error("/query/out is not a regular file")]
    NotAFile,
    #[error(transparent)]
    Rejected(#[from] Rejection),
    #[error("the call was cancelled, or passed its deadline")]
    Stopped,
    /// A failure of the shim, the host or the cluster, and not of the enclave.
    #[error("{0}")]
    Launcher(String),
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Self::Launcher(format!("the shim lost track of the enclave: {error}"))
    }
}

impl From<Cause> for String {
    fn from(cause: Cause) -> Self {
        cause.to_string()
    }
}

impl From<String> for Cause {
    fn from(sentence: String) -> Self {
        let fixed = [Self::Timeout, Self::OutOfMemory, Self::NotAFile, Self::Stopped];
        let rejections = [Rejection::TooLong, Rejection::NotJson].map(Self::Rejected);
        let exit = sentence.rsplit(' ').next().and_then(|status| status.parse().ok());
        let mismatch = sentence.strip_prefix("the answer").and_then(|rest| {
            let (path, expected) = rest.split_once(" is not ")?;
            Some(Rejection::Mismatch { path: path.into(), expected: expected.into() }.into())
        });
        let mut candidates =
            fixed.into_iter().chain(rejections).chain(exit.map(Self::Exit)).chain(mismatch);
        candidates.find(|cause| cause.to_string() == sentence).unwrap_or(Self::Launcher(sentence))
    }
}

#[test]
fn every_cause_is_read_back_from_its_sentence() {
    let mismatch = Rejection::Mismatch { path: ".a[1]".into(), expected: "one is not two".into() };
    for cause in [
        Cause::Timeout,
        Cause::OutOfMemory,
        Cause::Exit(137),
        Cause::NotAFile,
        Cause::Stopped,
        Rejection::TooLong.into(),
        Rejection::NotJson.into(),
        mismatch.into(),
        Cause::Launcher("the pod failed with 3".into()),
    ] {
        assert_eq!(Cause::from(cause.to_string()), cause);
    }
}
