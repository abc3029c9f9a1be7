//! What one enclave may use. A workflow and a launch spell these alike.

use std::time::Duration;

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Map, Value};

/// The most that an enclave may write as its answer.
const MAX_OUTPUT_BYTES: usize = 8192;

/// The largest integer that every JSON parser reads exactly.
const MAX_EXACT: u64 = (1 << 53) - 1;
const MAX_TIMEOUT_SECONDS: u64 = 4740;
/// The kernel's own limit on process IDs, less the container's init.
const MAX_PIDS: u64 = (1 << 22) - 1;

#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    pub timeout: Duration,
    pub memory_bytes: u64,
    /// For each writable file system.
    pub tmpfs_bytes: u64,
    pub cpus: f64,
    pub pids: u64,
    pub output_bytes: usize,
}

impl Limits {
    pub const KEYS: [&str; 6] =
        ["timeout", "memory-limit", "tmpfs-limit", "cpu-limit", "pids-limit", "max-output-bytes"];

    /// The defaults of a script enclave.
    pub const SCRIPT: Self = Self {
        timeout: Duration::from_secs(30),
        memory_bytes: 512 << 20,
        tmpfs_bytes: 64 << 20,
        cpus: 1.0,
        pids: 128,
        output_bytes: MAX_OUTPUT_BYTES,
    };
    /// The defaults of an agent enclave.
    pub const AGENT: Self = Self { timeout: Duration::from_secs(120), ..Self::SCRIPT };

    pub fn set_all(&mut self, limits: &Map<String, Value>) -> anyhow::Result<()> {
        limits.iter().try_for_each(|(key, value)| self.set(key, value)).map_err(anyhow::Error::msg)
    }

    /// Sets the limit named by one of [`Limits::KEYS`].
    pub fn set(&mut self, key: &str, value: &Value) -> Result<(), String> {
        let explain = |problem| format!("`{key}`: {problem}");
        let whole = |most| whole_number(value, most).map_err(explain);
        match key {
            "timeout" => self.timeout = Duration::from_secs(whole(MAX_TIMEOUT_SECONDS)?),
            "memory-limit" if whole(1 << 20).is_ok() => {
                return Err(explain(
                    "without a unit this counts bytes; write it as in 512m".into(),
                ));
            }
            "memory-limit" => self.memory_bytes = size(value).map_err(explain)?,
            "tmpfs-limit" => self.tmpfs_bytes = size(value).map_err(explain)?,
            "cpu-limit" => self.cpus = cpus(value).map_err(explain)?,
            "pids-limit" => self.pids = whole(MAX_PIDS)?,
            "max-output-bytes" => self.output_bytes = whole(MAX_OUTPUT_BYTES as u64)? as usize,
            _ => return Err(explain(format!("not a limit; use {}", Self::KEYS.join(", ")))),
        }
        Ok(())
    }
}

impl Serialize for Limits {
    /// Writes what [`Limits::set`] reads.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("timeout", &self.timeout.as_secs())?;
        map.serialize_entry("memory-limit", &self.memory_bytes)?;
        map.serialize_entry("tmpfs-limit", &self.tmpfs_bytes)?;
        map.serialize_entry("cpu-limit", &self.cpus)?;
        map.serialize_entry("pids-limit", &self.pids)?;
        map.serialize_entry("max-output-bytes", &self.output_bytes)?;
        map.end()
    }
}

/// A whole number from 1 to `most`, quoted or not.
pub fn whole_number(value: &Value, most: u64) -> Result<u64, String> {
    value
        .as_f64()
        .filter(|number| number.fract() == 0.0)
        .map(|number| number as u64)
        .or_else(|| value.as_str()?.parse().ok())
        .filter(|number| (1..=most).contains(number))
        .ok_or_else(|| format!("expected a whole number from 1 to {most}"))
}

fn size(value: &Value) -> Result<u64, String> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_ascii_lowercase);
    let units = [("b", 0), ("k", 10), ("m", 20), ("g", 30), ("", 0)];
    let bytes = units.into_iter().find_map(|(unit, shift)| {
        text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(1 << shift)
    });
    // To tmpfs, a size of zero means no limit.
    bytes.filter(|bytes| (1..=MAX_EXACT).contains(bytes)).ok_or_else(|| {
        "expected a whole number above zero and a unit (b, k, m or g), as in 512m".into()
    })
}

fn cpus(value: &Value) -> Result<f64, String> {
    value
        .as_f64()
        .or_else(|| value.as_str()?.parse().ok())
        .filter(|cpus| (0.01..=4096.0).contains(cpus))
        .ok_or_else(|| "expected a number of processors from 0.01 to 4096, as in 0.5".into())
}
