//! Joins two connections in the kernel, so that a download is never copied through this process.

use std::io;
use std::os::fd::AsFd;

use nix::fcntl::{FcntlArg, SpliceFFlags, fcntl, splice};
use nix::sys::socket::{Shutdown, shutdown};
use tokio::io::Interest;
use tokio::net::TcpStream;

const PIPE_BYTES: usize = 1 << 20;

pub async fn join(a: &TcpStream, b: &TcpStream) -> io::Result<()> {
    tokio::try_join!(carry(a, b), carry(b, a)).map(drop)
}

async fn carry(from: &TcpStream, to: &TcpStream) -> io::Result<()> {
    let (reader, writer) = io::pipe()?;
    // This fails once the user's quota for pipes is used up. The default size is only slower.
    let _ = fcntl(&writer, FcntlArg::F_SETPIPE_SZ(PIPE_BYTES as i32));
    let shift =
        |from, to, most| Ok(splice(from, None, to, None, most, SpliceFFlags::SPLICE_F_NONBLOCK)?);
    loop {
        let mut held = from
            .async_io(Interest::READABLE, || shift(from.as_fd(), writer.as_fd(), PIPE_BYTES))
            .await?;
        if held == 0 {
            return Ok(shutdown(std::os::fd::AsRawFd::as_raw_fd(to), Shutdown::Write)?);
        }
        while held > 0 {
            held -=
                to.async_io(Interest::WRITABLE, || shift(reader.as_fd(), to.as_fd(), held)).await?;
        }
    }
}
