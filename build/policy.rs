//! Reads a file of `policies/seccomp`, whose format `policies/README.md` explains.
//!
//! It guarantees that an unknown key or system call is an error, so that no rule is lost to a
//! typing mistake. It relies on the policy's author to put the rules for one call in the right
//! order.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::Deserialize;

use crate::Result;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    extends: Option<String>,
    #[serde(rename = "rule")]
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    calls: Vec<String>,
    arch: Option<Arch>,
    pub arg: Option<u8>,
    pub mask: Option<u32>,
    #[serde(default)]
    pub values: BTreeMap<String, u32>,
    pub answer: Option<Answer>,
    pub why: String,
}

/// What a call returns without reaching the kernel.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Answer {
    #[serde(rename = "success")]
    Success,
    /// Whatever the shim answers.
    #[serde(rename = "shim")]
    Shim,
    Eperm,
    Einval,
    Enoprotoopt,
    Enosys,
    Enotsup,
    Enotty,
    Eafnosupport,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Arch {
    X86_64,
    Aarch64,
}

/// For each system call's number, its name and its rules. The first rule that matches decides.
pub type Calls<'a> = BTreeMap<u32, (&'a str, Vec<&'a Rule>)>;

impl Policy {
    pub fn load(path: &Path) -> Result<Self> {
        let mut policy: Self = toml::from_str(&fs::read_to_string(path)?)?;
        for rule in &policy.rules {
            let known = |call: &&String| Arch::X86_64.number(call).or(Arch::Aarch64.number(call));
            if let Some(call) = rule.calls.iter().find(|call| known(call).is_none()) {
                return Err(format!("{call} is not a system call").into());
            }
            if rule.arg.is_some() == rule.values.is_empty() {
                return Err(format!("{:?}: `arg` and `values` go together", rule.calls).into());
            }
        }
        if let Some(base) = &policy.extends {
            policy.rules.extend(Self::load(&path.with_file_name(format!("{base}.toml")))?.rules);
        }
        Ok(policy)
    }

    pub fn calls(&self, arch: Arch) -> Calls<'_> {
        let mut calls = Calls::new();
        for rule in self.rules.iter().filter(|rule| rule.arch.is_none_or(|only| only == arch)) {
            for name in &rule.calls {
                let Some(number) = arch.number(name) else { continue };
                let (_, rules) = calls.entry(number).or_insert((name, Vec::new()));
                // A rule without `arg` always matches, so no later rule could be reached.
                if rules.last().is_none_or(|earlier| earlier.arg.is_some()) {
                    rules.push(rule);
                }
            }
        }
        calls
    }
}

impl Rule {
    /// What the filter returns if this rule matches.
    pub fn action(&self) -> u32 {
        self.answer.map_or(libc::SECCOMP_RET_ALLOW, Answer::action)
    }
}

impl Answer {
    /// The numbers are the same on both architectures.
    pub fn action(self) -> u32 {
        let errno = match self {
            Self::Shim => return libc::SECCOMP_RET_USER_NOTIF,
            Self::Success => 0,
            Self::Eperm => libc::EPERM,
            Self::Einval => libc::EINVAL,
            Self::Enoprotoopt => libc::ENOPROTOOPT,
            Self::Enosys => libc::ENOSYS,
            Self::Enotsup => libc::ENOTSUP,
            Self::Enotty => libc::ENOTTY,
            Self::Eafnosupport => libc::EAFNOSUPPORT,
        };
        libc::SECCOMP_RET_ERRNO | errno as u32
    }
}

impl Arch {
    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        }
    }

    fn number(self, call: &str) -> Option<u32> {
        let number = match (self, call) {
            (Self::X86_64, _) => call.parse::<syscalls::x86_64::Sysno>().ok()?.id(),
            // The `syscalls` crate has another name for this call on aarch64.
            (Self::Aarch64, "newfstatat") => syscalls::aarch64::Sysno::fstatat.id(),
            (Self::Aarch64, _) => call.parse::<syscalls::aarch64::Sysno>().ok()?.id(),
        };
        number.try_into().ok()
    }
}
