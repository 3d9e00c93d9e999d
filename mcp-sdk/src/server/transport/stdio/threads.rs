//! Adapts the blocking standard streams to async I/O.
//!
//! It uses dedicated threads, because a read through `tokio::io::stdin` blocks the runtime's
//! shutdown until the next line arrives. The streams stay blocking, since other processes may share
//! them.

use std::io::{self, Read, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};
use std::thread;

use tokio::io::{AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, duplex};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::redirect::{Output, can_write_without_blocking};

const BUFFER_BYTES: usize = 64 * 1024;

pub(super) fn spawn_reader(mut stdin: impl Read + Send + 'static) -> io::Result<DuplexStream> {
    let ((reader, mut input), runtime) = (duplex(BUFFER_BYTES), Handle::current());
    let copy_loop = move || {
        let mut buffer = vec![0; BUFFER_BYTES];
        loop {
            match stdin.read(&mut buffer) {
                Ok(length @ 1..)
                    if runtime.block_on(input.write_all(&buffer[..length])).is_ok() => {}
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => return,
            }
        }
    };
    thread::Builder::new()
        .name("mcp-stdin".to_owned())
        .spawn(copy_loop)?;
    Ok(reader)
}

/// Writes directly when that cannot block, which saves a small response a thread switch.
pub(super) struct Writer {
    shared: Arc<Shared>,
    queue: DuplexStream,
    /// The total number of bytes passed to the thread.
    queued_bytes: usize,
}

struct Shared {
    stdout: Output,
    /// The bytes that the thread has written.
    written: AtomicUsize,
}

/// The receiver resolves once the writer is dropped and all of its bytes have been written.
pub(super) fn spawn_writer(stdout: Output) -> io::Result<(Writer, oneshot::Receiver<()>)> {
    let ((queue, mut output), (done, ended)) = (duplex(BUFFER_BYTES), oneshot::channel());
    let shared = Arc::new(Shared {
        stdout,
        written: AtomicUsize::new(0),
    });
    let (thread_shared, runtime) = (Arc::clone(&shared), Handle::current());
    let copy_loop = move || {
        let (_done, mut buffer, mut stdout) = (done, vec![0; BUFFER_BYTES], &thread_shared.stdout);
        while let Ok(length @ 1..) = runtime.block_on(output.read(&mut buffer))
            && stdout
                .write_all(&buffer[..length])
                .and_then(|()| stdout.flush())
                .is_ok()
        {
            thread_shared.written.fetch_add(length, Ordering::Release);
        }
    };
    thread::Builder::new()
        .name("mcp-stdout".to_owned())
        .spawn(copy_loop)?;
    Ok((
        Writer {
            shared,
            queue,
            queued_bytes: 0,
        },
        ended,
    ))
}

impl AsyncWrite for Writer {
    fn poll_write(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut stdout = &self.shared.stdout;
        // A direct write must follow all queued bytes. After an error, the thread retries and
        // reports it.
        if self.shared.written.load(Ordering::Acquire) == self.queued_bytes
            && can_write_without_blocking(stdout, bytes.len())
            && let Ok(length) = stdout.write(bytes)
        {
            return Poll::Ready(Ok(length));
        }
        let length = ready!(Pin::new(&mut self.queue).poll_write(task, bytes))?;
        self.queued_bytes = self.queued_bytes.wrapping_add(length);
        Poll::Ready(Ok(length))
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.queue).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.queue).poll_shutdown(task)
    }
}
