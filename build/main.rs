//! The build script. It compiles the seccomp policies, so that a launch has only to install them.
//!
//! It guarantees that each filter and its listing come from the same rules, and that a policy with
//! a mistake stops the build. It relies on the `syscalls` crate for the number of each system call.

mod listing;
mod policy;
mod program;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use policy::{Arch, Policy};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let policies = Path::new("policies/seccomp");
    println!("cargo::rerun-if-changed={}", policies.display());
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for file in fs::read_dir(policies)? {
        let path = file?.path();
        let name = path.file_stem().unwrap_or_default().display();
        let policy = Policy::load(&path).map_err(|error| format!("{}: {error}", path.display()))?;
        for arch in [Arch::X86_64, Arch::Aarch64] {
            let calls = policy.calls(arch);
            let program = program::compile(&calls, arch)?;
            let stem = out.join(format!("{name}-{}", arch.name()));
            fs::write(stem.with_extension("bpf"), program::bytes(&program))?;
            fs::write(stem.with_extension("txt"), listing::write(&calls, &program, arch)?)?;
        }
    }
    Ok(())
}
