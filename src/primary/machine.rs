//! What the primary agent is told about the machine, in `/proc` and `/sys`.
//!
//! Programs size their heaps and their pools of workers by these files. The real ones show load and
//! memory in use, which an enclave can move. Guarantees that these hold only what the machine is
//! built of, as read before the agent starts, and never change.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::bundle::Machine;

/// Settings and hardware, which are passed on as they are.
const COPIED: [&str; 12] = [
    "/proc/filesystems",
    "/proc/version",
    "/proc/sys/fs/inotify/max_user_instances",
    "/proc/sys/fs/inotify/max_user_watches",
    "/proc/sys/kernel/osrelease",
    "/proc/sys/kernel/ostype",
    "/proc/sys/kernel/pid_max",
    "/proc/sys/vm/max_map_count",
    "/proc/sys/vm/overcommit_memory",
    "/sys/devices/system/cpu/online",
    "/sys/devices/system/cpu/possible",
    "/sys/devices/system/cpu/present",
];
/// The lines of `cpuinfo` that are passed on. Others, such as the clock rate, can follow the load.
const PROCESSOR_FACTS: &str = "processor,vendor_id,cpu family,model,model name,stepping,cache size,\
    physical id,siblings,core id,cpu cores,flags,Features,CPU implementer,CPU architecture,\
    CPU variant,CPU part,CPU revision";
const UNUSED_MEMORY: &str = "Buffers Cached SwapCached Active Inactive SwapTotal SwapFree Dirty \
    Mapped Shmem Slab SReclaimable Committed_AS";

/// The figures, and the files that tell them. With a `memory_limit`, the machine has no more than that.
pub fn describe(memory_limit: Option<u64>) -> Result<(Machine, BTreeMap<PathBuf, String>)> {
    let host = nix::sys::sysinfo::sysinfo()?;
    let memory_bytes = host.ram_total().min(memory_limit.unwrap_or(u64::MAX));
    let (uptime, kibibytes) = (host.uptime().as_secs(), memory_bytes >> 10);
    let booted = (jiff::Timestamp::now().as_second() as u64).saturating_sub(uptime);

    let real = fs::read_to_string("/proc/cpuinfo").context("cannot read /proc/cpuinfo")?;
    let (mut cpuinfo, mut processors) = (String::new(), Vec::new());
    for line in real.lines() {
        let (key, value) = line.split_once(':').unwrap_or_default();
        if line.is_empty() || PROCESSOR_FACTS.split(',').any(|fact| fact == key.trim()) {
            cpuinfo += &format!("{line}\n");
        }
        if key.trim() == "processor" {
            cpuinfo += "cpu MHz\t\t: 2000.000\n";
            processors.push(value.trim());
        }
    }

    // Each processor has been idle since the machine started, counted in hundredths of a second.
    let idle =
        |name: &str, count| format!("cpu{name} 0 0 0 {} 0 0 0 0 0 0\n", count * uptime * 100);
    let stat = idle(" ", processors.len() as u64)
        + &String::from_iter(processors.iter().map(|number| idle(number, 1)))
        + &format!("intr 0\nctxt 0\nbtime {booted}\nprocesses 1\n")
        + "procs_running 1\nprocs_blocked 0\nsoftirq 0\n";
    let whole = ["MemTotal", "MemFree", "MemAvailable", "CommitLimit"].map(|key| (key, kibibytes));
    let meminfo = whole.into_iter().chain(UNUSED_MEMORY.split(' ').map(|key| (key, 0)));
    let meminfo = meminfo.map(|(key, size)| format!("{:16}{size:8} kB\n", format!("{key}:")));

    let made_up = [
        ("/proc/cpuinfo", cpuinfo),
        ("/proc/loadavg", "0.00 0.00 0.00 1/1 1\n".into()),
        ("/proc/meminfo", meminfo.collect()),
        ("/proc/stat", stat),
        ("/proc/uptime", format!("{uptime}.00 {uptime}.00\n")),
        ("/proc/vmstat", "pgpgin 0\npgpgout 0\npswpin 0\npswpout 0\n".into()),
    ];
    let copied = COPIED.into_iter().filter_map(|path| Some((path, fs::read_to_string(path).ok()?)));
    let files = copied.chain(made_up).map(|(path, content)| (path.into(), content));
    Ok((Machine { memory_bytes, uptime_seconds: uptime }, files.collect()))
}
