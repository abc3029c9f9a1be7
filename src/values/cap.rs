//! A limit on what is learnt of one repository over all runs.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

const MAX_BITS: u32 = 65536;

/// At most `bits` may be charged within any stretch of time as long as `window`.
#[derive(Clone, Debug, PartialEq)]
pub struct Cap {
    pub bits: u32,
    pub window: Duration,
    written: String,
}

/// Reads a whole number above zero and a unit, as in `30d`.
pub fn duration(written: &str) -> Option<Duration> {
    let units = [("s", 1), ("m", 60), ("h", 3600), ("d", 86_400), ("w", 604_800)];
    let seconds = units.into_iter().find_map(|(unit, seconds)| {
        Some(u64::from(written.strip_suffix(unit)?.parse::<u32>().ok()?) * seconds)
    });
    seconds.filter(|&seconds| seconds > 0).map(Duration::from_secs)
}

impl Cap {
    /// The most bits that can be charged within `period`.
    pub fn most_within(&self, period: Duration) -> u64 {
        u64::from(self.bits) * period.as_secs().div_ceil(self.window.as_secs())
    }
}

impl FromStr for Cap {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let read = || {
            let (bits, window) = written.split_once('/')?;
            let bits = bits.parse().ok().filter(|&bits| bits <= MAX_BITS)?;
            Some(Self { bits, window: duration(window)?, written: written.to_owned() })
        };
        read().ok_or(format!(
            "expected up to {MAX_BITS} bits and a window in s, m, h, d or w, as in 64/30d"
        ))
    }
}

impl fmt::Display for Cap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl serde::Serialize for Cap {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
