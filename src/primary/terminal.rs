//! Copies between the operator's terminal (the *outer* one) and the container's (the *inner* one).
//!
//! Guarantees that the agent never holds the outer terminal, through which it could type commands
//! into the operator's shell. What the agent prints reaches the screen unchanged.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, kill};
use nix::sys::stat::fstat;
use nix::sys::termios::{
    LocalFlags, OutputFlags, SetArg, Termios, cfmakeraw, tcgetattr, tcsetattr,
};
use nix::unistd::{Pid, getpgrp, tcgetpgrp};

use super::freeze::Freezer;
use crate::shim;

/// Ctrl-D.
const END_OF_INPUT: u8 = 4;
/// Ctrl-C: as usual, in Kitty's keyboard protocol, and in xterm's. The agent CLIs ask for those.
const INTERRUPTS: [&[u8]; 3] = [b"\x03", b"\x1b[99;5u", b"\x1b[27;5;99~"];
const BACKGROUND_POLL: Duration = Duration::from_millis(100);

/// Dropping it restores the operator's terminal, once the container's has closed.
pub struct Terminal {
    inner: File,
    outer: File,
    saved: Option<Termios>,
    output: Option<JoinHandle<io::Result<u64>>>,
}

impl Terminal {
    /// Whether both standard input and output are a terminal. Otherwise the agent is part of a
    /// pipeline, and the outer terminal keeps editing lines and sending signals.
    pub fn is_interactive() -> bool {
        io::stdin().is_terminal() && io::stdout().is_terminal()
    }

    pub fn attach(inner: OwnedFd, freezer: Freezer) -> Result<Self> {
        let inner = File::from(inner);
        let outer = File::from(shim::standard_terminal().context("the terminal is gone")?);
        let (keys, mut screen) = (inner.try_clone()?, inner.try_clone()?);
        let saved = Self::is_interactive().then(|| tcgetattr(&outer)).transpose()?;
        if let Some(mut raw) = saved.clone() {
            cfmakeraw(&mut raw);
            tcsetattr(&outer, SetArg::TCSANOW, &raw)?;
            thread::spawn(move || relay_keys(keys, &freezer));
        } else {
            let mut plain = tcgetattr(&inner)?;
            plain.local_flags.remove(LocalFlags::ECHO);
            plain.output_flags.remove(OutputFlags::OPOST);
            tcsetattr(&inner, SetArg::TCSANOW, &plain)?;
            io::stdin().is_terminal().then(|| thread::spawn(move || relay_lines(keys)));
        }
        let mut shown = outer.try_clone()?;
        let output = Some(thread::spawn(move || io::copy(&mut screen, &mut shown)));
        Ok(Self { inner, outer, saved, output })
    }

    pub fn resize(&self) {
        let _ = shim::window_size(self.outer.as_fd())
            .and_then(|size| shim::set_window_size(self.inner.as_fd(), &size));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.output.take().map(JoinHandle::join);
        self.saved.as_ref().map(|saved| tcsetattr(&self.outer, SetArg::TCSADRAIN, saved));
    }
}

/// Passes each key to the agent. A frozen agent could not act on Ctrl-C, so this process gets it.
fn relay_keys(mut keys: File, freezer: &Freezer) -> io::Result<()> {
    let mut buffer = [0; 4096];
    while let length @ 1.. = io::stdin().read(&mut buffer)? {
        let typed = &buffer[..length];
        let has = |key: &&[u8]| typed.windows(key.len()).any(|part| part == *key);
        match freezer.is_frozen() && INTERRUPTS.iter().any(has) {
            true => kill(Pid::this(), Signal::SIGINT)?,
            false => keys.write_all(typed)?,
        }
    }
    Ok(())
}

/// Passes typed lines to the agent, but none that may be meant for another program.
fn relay_lines(mut keys: File) -> io::Result<()> {
    let (mut typed, mut line) = (File::from(io::stdin().as_fd().try_clone_to_owned()?), [0; 4096]);
    // The keys may be meant for a later command of the pipeline, such as `less` or `sudo`.
    let is_piped = fstat(io::stdout())?.st_mode & libc::S_IFMT == libc::S_IFIFO;
    if is_piped && tcgetpgrp(&typed).is_ok() {
        return keys.write_all(&[END_OF_INPUT]);
    }
    loop {
        let mut ready = [PollFd::new(typed.as_fd(), PollFlags::POLLIN)];
        let _ = poll(&mut ready, PollTimeout::NONE);
        if ready[0].revents().is_some_and(|events| events.contains(PollFlags::POLLHUP)) {
            return keys.write_all(&[END_OF_INPUT]);
        }
        // While this is a background job, input is for the shell, and reading it would stop this process.
        if tcgetpgrp(&typed).is_ok_and(|foreground| foreground != getpgrp()) {
            thread::sleep(BACKGROUND_POLL);
            continue;
        }
        match typed.read(&mut line)? {
            0 => keys.write_all(&[END_OF_INPUT]),
            length => keys.write_all(&line[..length]),
        }?;
    }
}
