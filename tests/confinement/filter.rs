//! The compiled seccomp programs against the policies, which are read here a second time, and
//! against what workloads really call.

#![allow(unsafe_code)]

use std::collections::{BTreeSet, HashMap};
use std::os::unix::process::CommandExt;

use libc::{SECCOMP_RET_ALLOW as ALLOW, SECCOMP_RET_ERRNO as ERRNO, SECCOMP_RET_KILL_PROCESS};
use serde::Deserialize;

use crate::support::{host, start};
use crate::{Shim, ordinary};

struct Arch {
    name: &'static str,
    audit: u32,
    call: fn(usize) -> Option<&'static str>,
}

const ARCHES: [Arch; 2] = [
    Arch {
        name: "x86_64",
        audit: 0xc000_003e,
        call: |n| syscalls::x86_64::Sysno::new(n).map(|call| call.name()),
    },
    Arch {
        name: "aarch64",
        audit: 0xc000_00b7,
        call: |n| {
            syscalls::aarch64::Sysno::new(n)
                .map(|call| if n == 79 { "newfstatat" } else { call.name() })
        },
    },
];

#[derive(Deserialize)]
struct Policy {
    extends: Option<String>,
    rule: Vec<Rule>,
}

#[derive(Deserialize)]
struct Rule {
    calls: Vec<String>,
    arch: Option<String>,
    arg: Option<usize>,
    mask: Option<u32>,
    #[serde(default)]
    values: HashMap<String, u32>,
    answer: Option<String>,
    why: String,
}

macro_rules! role {
    ($name:literal) => {
        (
            $name,
            include_str!(concat!("../../policies/seccomp/", $name, ".toml")),
            [
                include_bytes!(concat!(env!("OUT_DIR"), "/", $name, "-x86_64.bpf")),
                include_bytes!(concat!(env!("OUT_DIR"), "/", $name, "-aarch64.bpf")),
            ],
        )
    };
}

const ROLES: [(&str, &str, [&[u8]; 2]); 3] = [role!("script"), role!("agent"), role!("primary")];

fn rules(role: &str) -> Vec<Rule> {
    let policy: Policy =
        toml::from_str(ROLES.iter().find(|(name, ..)| *name == role).unwrap().1).unwrap();
    policy.rule.into_iter().chain(policy.extends.iter().flat_map(|base| rules(base))).collect()
}

fn rules_for<'a>(rules: &'a [Rule], arch: &Arch, number: u32) -> Vec<&'a Rule> {
    let call = (arch.call)(number as usize).unwrap_or_default();
    let applies = |rule: &&Rule| rule.arch.as_ref().is_none_or(|only| only == arch.name);
    rules.iter().filter(applies).filter(|rule| rule.calls.iter().any(|name| name == call)).collect()
}

fn intended(rules: &[&Rule], args: [u64; 6]) -> u32 {
    let holds = |rule: &Rule, arg: usize| {
        rule.values.values().any(|&v| args[arg] as u32 & rule.mask.unwrap_or(!0) == v)
    };
    let errno = match rules.iter().find(|rule| rule.arg.is_none_or(|arg| holds(rule, arg))) {
        None if rules.is_empty() => libc::ENOSYS,
        None => libc::EPERM,
        Some(rule) => match rule.answer.as_deref() {
            None => return ALLOW,
            Some("shim") => return libc::SECCOMP_RET_USER_NOTIF,
            Some("success") => 0,
            Some("ENOTSUP") => libc::ENOTSUP,
            Some(name) => (1..134)
                .find(|&errno| format!("{:?}", nix::Error::from_raw(errno)) == name)
                .unwrap(),
        },
    };
    ERRNO | errno as u32
}

fn evaluate(program: &[u8], audit: u32, number: u32, args: [u64; 6]) -> u32 {
    let halves = args.into_iter().flat_map(|arg| [arg as u32, (arg >> 32) as u32]);
    let data: Vec<u32> = [number, audit, 0, 0].into_iter().chain(halves).collect();
    let (mut at, mut value) = (0, 0);
    loop {
        let [code, _, yes, no, k @ ..] = program.as_chunks::<8>().0[at];
        let k = u32::from_le_bytes(k);
        at += 1;
        match code {
            0x20 => value = data[k as usize / 4],
            0x54 => value &= k,
            0x05 => at += k as usize,
            0x15 => at += usize::from(if value == k { yes } else { no }),
            0x35 => at += usize::from(if value >= k { yes } else { no }),
            0x06 => return k,
            _ => panic!("instruction {code:#x}"),
        }
    }
}

#[test]
fn each_filter_is_exactly_its_policy_for_every_number_on_both_architectures() {
    for (role, _, programs) in ROLES {
        let all = rules(role);
        for (arch, program) in ARCHES.iter().zip(programs) {
            let x32 = (0..1024).map(|number| number | 0x4000_0000);
            for number in (0..1024).chain(x32).chain([u32::MAX]) {
                let rules = rules_for(&all, arch, number);
                let mut cases = vec![[0; 6], [u64::MAX; 6]];
                for (arg, rule) in rules.iter().filter_map(|rule| Some((rule.arg?, rule))) {
                    // Each listed value, and each value one bit away from it.
                    let near = |&value: &u32| {
                        (0..=64).map(move |bit| u64::from(value) ^ 1u64.unbounded_shl(bit))
                    };
                    let values = rule.values.values().flat_map(near);
                    cases.extend(
                        values.map(|value| {
                            std::array::from_fn(|at| if at == arg { value } else { 0 })
                        }),
                    );
                }
                for args in cases {
                    let verdict = evaluate(program, arch.audit, number, args);
                    assert_eq!(
                        verdict,
                        intended(&rules, args),
                        "{role} on {}: {number} {args:x?}",
                        arch.name
                    );
                }
                let i386 = 0x4000_0003;
                assert_eq!(evaluate(program, i386, number, [0; 6]), SECCOMP_RET_KILL_PROCESS);
            }
        }
    }
}

fn allowed<'a>(rules: &'a [Rule], arch: &Arch) -> Vec<(u32, &'a Rule)> {
    let allowing =
        |number| rules_for(rules, arch, number).into_iter().find(|rule| rule.answer.is_none());
    (0..1024).filter_map(|number| Some((number, allowing(number)?))).collect()
}

#[test]
fn a_script_has_at_most_117_calls_and_the_dangerous_ones_only_by_argument() {
    let rules = rules("script");
    for arch in &ARCHES {
        let allowed = allowed(&rules, arch);
        assert!(allowed.len() <= 117, "{} calls on {}", allowed.len(), arch.name);
        let by_argument = allowed.iter().filter(|(_, rule)| rule.arg.is_some());
        let by_argument: BTreeSet<_> =
            by_argument.filter_map(|(number, _)| (arch.call)(*number as usize)).collect();
        let narrowed =
            ["clone", "socket", "getsockopt", "sendmsg", "ioctl", "fcntl", "futex", "mmap"];
        assert!(by_argument.is_superset(&narrowed.into()));
    }
}

/// The filter is not only right as a program: the kernel that answers, Linux or gVisor, obeys it.
#[test]
fn an_enclave_gets_the_policys_error_for_every_call_that_it_denies() {
    let (all, args) = (rules("script"), [u64::MAX; 6]);
    let arch = ARCHES.iter().find(|arch| arch.name == std::env::consts::ARCH).unwrap();
    // Linux lets these two past every filter, and kills a caller that no uprobe has sent.
    let uprobes = |number: &u32| arch.name == "x86_64" && [335, 336].contains(number);
    let answers = (0..1024)
        .filter(|number| !uprobes(number))
        .map(|number| (number, intended(&rules_for(&all, arch, number), args)));
    let denied = answers.filter(|(_, verdict)| *verdict != ALLOW && *verdict != ERRNO);
    let denied = Vec::from_iter(denied.map(|(number, verdict)| (number, verdict & !ERRNO)));
    let script = format!(
        "import ctypes\nlibc = ctypes.CDLL(None, use_errno=True)\nfor number, errno in {denied:?}:\n  \
         assert libc.syscall(number, *[ctypes.c_long(-1)] * 6) == -1, number\n  \
         assert ctypes.get_errno() == errno, number\nprint('true')"
    );
    Shim::new(&script).passes();
}

#[test]
fn every_rule_has_a_reason() {
    for rule in ROLES.iter().flat_map(|(role, ..)| rules(role)) {
        assert!(rule.why.len() >= 20 && rule.why.ends_with('.'), "{:?}", rule.calls);
    }
}

/// The numbers of the calls that the processes of `shim`'s enclave make.
fn trace(shim: &Shim) -> BTreeSet<u32> {
    let ptrace = |request, pid: i32, address: usize, data: usize| {
        // SAFETY: the one request here that writes through `data` is given a buffer of size `address`.
        unsafe { libc::ptrace(request, pid, address, data) }
    };
    let mut command = shim.world.pinhole(&["shim", "run"]);
    // SAFETY: this makes one system call, and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            nix::Error::result(ptrace(libc::PTRACE_TRACEME, 0, 0, 0)).map(drop).map_err(Into::into)
        })
    };
    #[expect(clippy::zombie_processes, reason = "the loop below waits for it")]
    let child = start(&mut command, &shim.launch.to_string());
    let filters = |pid| host::status(pid, "Seccomp_filters");
    let (ours, mut confined, mut calls) =
        (filters(std::process::id()), HashMap::new(), BTreeSet::new());
    loop {
        let mut status = 0;
        // SAFETY: `status` is valid for writing. Other tests' children are left to their own threads.
        let pid = unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::__WNOTHREAD) };
        if !libc::WIFSTOPPED(status) {
            if pid == child.id() as i32 {
                assert_eq!(status, 0, "{}", shim.cause());
                return calls;
            }
            continue;
        }
        let mut signal = 0;
        match libc::WSTOPSIG(status) {
            0x85 if *confined.entry(pid).or_insert_with(|| filters(pid as u32) != ours) => {
                // struct ptrace_syscall_info: the kind of stop is in the first byte, the number at 24.
                let mut info = [0u64; 4];
                ptrace(
                    libc::PTRACE_GET_SYSCALL_INFO,
                    pid,
                    size_of_val(&info),
                    info.as_mut_ptr() as usize,
                );
                calls.extend(
                    (info[0] as u8 == libc::PTRACE_SYSCALL_INFO_ENTRY).then_some(info[3] as u32),
                );
            }
            0x85 | libc::SIGSTOP => {}
            libc::SIGTRAP => {
                let follow = libc::PTRACE_O_TRACEFORK
                    | libc::PTRACE_O_TRACEVFORK
                    | libc::PTRACE_O_TRACECLONE;
                let options = follow
                    | libc::PTRACE_O_TRACEEXEC
                    | libc::PTRACE_O_TRACESYSGOOD
                    | libc::PTRACE_O_EXITKILL;
                ptrace(libc::PTRACE_SETOPTIONS, pid, 0, options as usize);
                confined.remove(&pid);
            }
            other => signal = other as usize,
        }
        ptrace(libc::PTRACE_SYSCALL, pid, 0, signal);
    }
}

#[test]
fn every_allowed_call_is_made_by_a_workload_or_says_what_needs_it() {
    // The host cannot see the calls of a workload under gVisor, and gVisor needs ptrace for itself.
    // The policy is the same, so this traces a native enclave under either runtime.
    let native = |script| Shim::new(script).with("runtime", "native".into());
    // The root file system is built first, so that only the enclave is traced.
    native("print('true')").passes();
    let made = trace(&native(ordinary::SUITE));
    let arch = ARCHES.iter().find(|arch| arch.name == std::env::consts::ARCH).unwrap();
    let rules = rules("agent");
    let unexplained =
        allowed(&rules, arch).into_iter().filter(|(_, rule)| !rule.why.starts_with("Needed by "));
    let unused = unexplained.filter(|(number, _)| !made.contains(number));
    assert_eq!(
        unused.filter_map(|(number, _)| (arch.call)(number as usize)).collect::<Vec<_>>(),
        [""; 0]
    );
}
