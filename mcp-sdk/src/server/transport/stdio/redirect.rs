//! Reserves the original standard streams of the process for the protocol, by redirecting them.

use std::io::{self, Read, Write};

#[cfg(any(unix, windows))]
pub(super) type Output = std::fs::File;
#[cfg(not(any(unix, windows)))]
pub(super) type Output = io::Stdout;

/// Whether a write of `length` bytes is guaranteed not to block.
#[cfg(unix)]
pub(super) fn can_write_without_blocking(output: &Output, length: usize) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    // A writable pipe has capacity for at least `PIPE_BUF` bytes.
    let atomic_write_bytes = if cfg!(target_os = "linux") { 4096 } else { 512 };
    let mut poll_fds = [PollFd::new(output, PollFlags::OUT)];
    length <= atomic_write_bytes
        && poll(&mut poll_fds, Some(&Timespec::default())).is_ok()
        && poll_fds[0].revents() == PollFlags::OUT
}

#[cfg(not(unix))]
pub(super) fn can_write_without_blocking(_: &Output, _: usize) -> bool {
    false
}

/// Until the returned guard is dropped, the rest of the process and its children read an empty
/// standard input, and their standard output goes to standard error.
#[cfg(any(unix, windows))]
pub(super) fn claim_standard_streams() -> io::Result<(impl Read + Send, Output, impl Sized)> {
    let (input, output, restore) = redirect_streams()?;
    // What the program's own earlier reads left in the buffer of `Stdin`.
    let mut buffered = Vec::new();
    io::stdin().read_to_end(&mut buffered)?;
    Ok((io::Cursor::new(buffered).chain(input), output, restore))
}

#[cfg(not(any(unix, windows)))]
pub(super) fn claim_standard_streams() -> io::Result<(impl Read + Send, Output, impl Sized)> {
    Ok((io::stdin(), io::stdout(), ()))
}

#[cfg(unix)]
fn redirect_streams() -> io::Result<(std::fs::File, std::fs::File, impl Sized)> {
    use std::os::fd::{AsFd, OwnedFd};

    use rustix::stdio::{dup2_stdin, dup2_stdout};

    struct RestoreGuard(OwnedFd, OwnedFd);
    impl Drop for RestoreGuard {
        fn drop(&mut self) {
            let _ = io::stdout().flush();
            let _ = dup2_stdin(&self.0);
            let _ = dup2_stdout(&self.1);
        }
    }
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    let restore = RestoreGuard(input.try_clone()?, output.try_clone()?);
    dup2_stdout(io::stderr())?;
    // A pipe with no writer is an empty file that needs no `/dev`.
    dup2_stdin(io::pipe()?.0)?;
    Ok((input.into(), output.into(), restore))
}

/// The standard library asks the system for the standard handles at each read, write and spawn.
#[cfg(windows)]
fn redirect_streams() -> io::Result<(std::fs::File, std::fs::File, impl Sized)> {
    use std::os::windows::io::{AsHandle, AsRawHandle, IntoRawHandle, RawHandle};

    use windows_sys::Win32::System::Console::{
        STD_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle,
    };

    #[allow(
        unsafe_code,
        reason = "the standard library cannot set a standard handle"
    )]
    fn set_std_handle(stream: STD_HANDLE, handle: RawHandle) -> io::Result<()> {
        // SAFETY: the call only stores the value, and no handle that is given here is ever closed.
        match unsafe { SetStdHandle(stream, handle) } {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }

    /// The handles as numbers, since a pointer would keep the server's future from being `Send`.
    struct RestoreGuard(usize, usize);
    impl Drop for RestoreGuard {
        fn drop(&mut self) {
            let _ = io::stdout().flush();
            let _ = set_std_handle(STD_INPUT_HANDLE, self.0 as RawHandle);
            let _ = set_std_handle(STD_OUTPUT_HANDLE, self.1 as RawHandle);
        }
    }
    let (stdin, stdout) = (io::stdin(), io::stdout());
    let input = stdin.as_handle().try_clone_to_owned()?;
    let output = stdout.as_handle().try_clone_to_owned()?;
    let restore = RestoreGuard(
        stdin.as_raw_handle() as usize,
        stdout.as_raw_handle() as usize,
    );
    set_std_handle(STD_OUTPUT_HANDLE, io::stderr().as_raw_handle())?;
    // It stays open, since another thread may be reading it when the streams are restored.
    let empty = std::fs::File::open("NUL")?.into_raw_handle();
    set_std_handle(STD_INPUT_HANDLE, empty)?;
    Ok((input.into(), output.into(), restore))
}
