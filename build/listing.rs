//! A filter for people to read: what it does with each call, and then its instructions.

use std::fmt::Write;

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET};
use seccompiler::sock_filter;

use crate::Result;
use crate::policy::{Arch, Calls};

pub fn write(calls: &Calls, program: &[sock_filter], arch: Arch) -> Result<String> {
    let mut text = format!("# System calls on {}\n", arch.name());
    text +=
        "# The first line that matches decides. Other arguments get EPERM, other calls ENOSYS.\n\n";
    for (number, (name, rules)) in calls {
        for rule in rules {
            write!(text, "{number:>3} {name}: {}", verdict(rule.action()))?;
            if let Some(arg) = rule.arg {
                let mask = rule.mask.map(|mask| format!(" & {mask:#x}")).unwrap_or_default();
                let values = rule.values.iter().map(|(name, value)| format!("{value:#x} ({name})"));
                write!(text, " if arg{arg}{mask} is {}", values.collect::<Vec<_>>().join(" or "))?;
            }
            writeln!(text, "  # {}", rule.why)?;
        }
    }
    text += "\n# Instructions\n\n";
    for (at, instruction) in program.iter().enumerate() {
        writeln!(text, "{at:>4}: {}", disassemble(at + 1, instruction)?)?;
    }
    Ok(text)
}

fn disassemble(next: usize, &sock_filter { code, jt, jf, k }: &sock_filter) -> Result<String> {
    let (yes, no) = (next + usize::from(jt), next + usize::from(jf));
    Ok(match u32::from(code) {
        BPF_RET => verdict(k),
        code if code == BPF_LD | BPF_ABS => match k {
            0 => "load number".into(),
            4 => "load architecture".into(),
            _ => format!("load arg{}", k / 8 - 2),
        },
        code if code == BPF_ALU | BPF_AND => format!("and {k:#x}"),
        code if code == BPF_JMP | BPF_JA => format!("goto {}", next + k as usize),
        code if code == BPF_JMP | BPF_JEQ => format!("if == {k:#x} goto {yes} else {no}"),
        code if code == BPF_JMP | BPF_JGE => format!("if >= {k} goto {yes} else {no}"),
        code => return Err(format!("instruction {code:#x} has no listing").into()),
    })
}

fn verdict(action: u32) -> String {
    match action {
        libc::SECCOMP_RET_ALLOW => "allow".into(),
        libc::SECCOMP_RET_KILL_PROCESS => "kill".into(),
        libc::SECCOMP_RET_USER_NOTIF => "ask the shim".into(),
        libc::SECCOMP_RET_ERRNO => "succeed without effect".into(),
        _ => format!("fail with errno {}", action & libc::SECCOMP_RET_DATA),
    }
}
