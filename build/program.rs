//! Compiles a policy into one BPF program.
//!
//! The program guarantees that a system call which no rule names fails with `ENOSYS`, that one
//! whose arguments match no rule fails with `EPERM`, and that one of another architecture kills the
//! process.
//!
//! It relies on seccompiler for the check of the architecture, and for each rule about arguments.
//! That library has one action per filter and tests calls one by one, so its results are joined
//! here, under a binary search on the call's number.

use libc::{BPF_ABS, BPF_JA, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch, sock_filter,
};

use crate::Result;
use crate::policy::{Answer, Arch, Calls, Rule};

/// Stands for "try the next rule" until it is replaced by a jump.
const NEXT_RULE: SeccompAction = SeccompAction::Trace(0);
/// Stands for a rule's own action, which seccompiler may have no name for.
const MATCHED: SeccompAction = SeccompAction::Trace(1);

pub fn compile(calls: &Calls, arch: Arch) -> Result<BpfProgram> {
    // Consecutive system calls with the same code form one range, which is stored with its first
    // number.
    let mut ranges: Vec<(u32, BpfProgram)> = Vec::new();
    for number in 0..=calls.keys().last().map_or(0, |last| last + 1) {
        let code = match calls.get(&number) {
            Some((_, rules)) => compile_call(number, rules, arch)?,
            None => vec![ret(Answer::Enosys.action())],
        };
        if ranges.last().is_none_or(|(_, previous)| *previous != code) {
            ranges.push((number, code));
        }
    }
    let load_number = statement(BPF_LD | BPF_ABS, 0);
    Ok([check_arch(arch)?, vec![load_number], search(&ranges)].concat())
}

/// Kills a process that makes a call of another architecture, such as i386.
fn check_arch(arch: Arch) -> Result<BpfProgram> {
    let empty = SeccompFilter::new([].into(), NEXT_RULE, SeccompAction::Allow, target(arch))?;
    let mut code = BpfProgram::try_from(empty)?;
    code.retain(|instruction| *instruction != ret(NEXT_RULE));
    Ok(code)
}

/// A binary search for the range that holds the call's number, with each range's code at its leaf.
fn search(ranges: &[(u32, BpfProgram)]) -> BpfProgram {
    if let [(_, code)] = ranges {
        return code.clone();
    }
    let (below, above) = ranges.split_at(ranges.len() / 2);
    let (pivot, below) = (above[0].0, search(below));
    let at_least = |jt, jf| sock_filter { jt, jf, ..statement(BPF_JMP | BPF_JGE, pivot) };
    let skip_below = match u8::try_from(below.len()) {
        Ok(near) => vec![at_least(near, 0)],
        Err(_) => vec![at_least(0, 1), jump(below.len())],
    };
    [skip_below, below, search(above)].concat()
}

/// The code for one system call: its rules in order, and `EPERM` if none matches.
fn compile_call(number: u32, rules: &[&Rule], arch: Arch) -> Result<BpfProgram> {
    let mut code = BpfProgram::new();
    for rule in rules {
        let Some(arg) = rule.arg else {
            code.push(ret(rule.action()));
            return Ok(code);
        };
        // The kernel reads each of these arguments as 32 bits, so the upper half must not count.
        let op = rule.mask.map_or(SeccompCmpOp::Eq, |mask| SeccompCmpOp::MaskedEq(mask.into()));
        let cases = rule.values.values().map(|&value| {
            let condition =
                SeccompCondition::new(arg, SeccompCmpArgLen::Dword, op.clone(), value.into());
            SeccompRule::new(vec![condition?])
        });
        let cases = [(number.into(), cases.collect::<std::result::Result<_, _>>()?)];
        let filter = SeccompFilter::new(cases.into(), NEXT_RULE, MATCHED, target(arch))?;
        let block = BpfProgram::try_from(filter)?.split_off(check_arch(arch)?.len());
        let remaining = (0..block.len()).rev();
        code.extend(block.into_iter().zip(remaining).map(|(instruction, remaining)| {
            match instruction {
                _ if instruction == ret(NEXT_RULE) => jump(remaining),
                _ if instruction == ret(MATCHED) => ret(rule.action()),
                _ => instruction,
            }
        }));
    }
    code.push(ret(Answer::Eperm.action()));
    Ok(code)
}

/// The program as the kernel reads it, on a little-endian machine.
pub fn bytes(program: &[sock_filter]) -> Vec<u8> {
    let encode =
        |i: &sock_filter| [&i.code.to_le_bytes()[..], &[i.jt, i.jf], &i.k.to_le_bytes()].concat();
    program.iter().flat_map(encode).collect()
}

fn target(arch: Arch) -> TargetArch {
    match arch {
        Arch::X86_64 => TargetArch::x86_64,
        Arch::Aarch64 => TargetArch::aarch64,
    }
}

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn jump(over: usize) -> sock_filter {
    statement(BPF_JMP | BPF_JA, over as u32)
}

fn ret(action: impl Into<u32>) -> sock_filter {
    statement(BPF_RET, action.into())
}
