//! A Unix socket that only its owner can reach.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::Mode;
use rustix::io::Errno;
use rustix::net::SocketAddrUnix;
use tokio::net::{UnixListener, UnixSocket, UnixStream};

use super::LocalStream;

const BACKLOG: u32 = 4096;
const MAX_PATH_BYTES: usize = if cfg!(target_os = "linux") { 107 } else { 103 };
const OWNER_ONLY: Mode = Mode::RUSR.union(Mode::WUSR);
const FOLDER_LOCK_ATTEMPTS: usize = 100;

/// Listens on a Unix socket that is private to its owner. Dropping it removes the socket.
#[derive(Debug)]
pub struct LocalListener {
    // Dropped first: while the socket is open, nobody takes its file for a stale one.
    file: SocketFile,
    listener: UnixListener,
}

impl LocalListener {
    /// Creates the socket. One that a dead process left at `path` is replaced; a live one, or any
    /// other kind of file, is an error.
    ///
    /// # Panics
    /// Outside a tokio runtime with I/O.
    pub fn bind(path: impl AsRef<Path>) -> io::Result<Self> {
        let address = SocketAddrUnix::new(path.as_ref()).map_err(|_| {
            let message = format!("a socket's path may have at most {MAX_PATH_BYTES} bytes");
            io::Error::new(ErrorKind::InvalidInput, message)
        })?;
        let path = std::path::absolute(path)?;
        let socket = UnixSocket::new_stream()?;
        // Linux gives the file the mode that the socket has when it is bound.
        #[cfg(target_os = "linux")]
        rustix::fs::fchmod(&socket, OWNER_ONLY)?;

        let _lock = lock_folder_of(&path);
        match rustix::net::bind(&socket, &address) {
            Err(Errno::ADDRINUSE) => {
                remove_if_stale(&path, &address)?;
                rustix::net::bind(&socket, &address)?;
            }
            bound => bound?,
        }
        let file = SocketFile { identity: identity_of(&path)?, path };
        // Elsewhere the file gets its mode now. Nobody can connect before `listen`.
        #[cfg(not(target_os = "linux"))]
        rustix::fs::chmodat(
            rustix::fs::CWD,
            &file.path,
            OWNER_ONLY,
            rustix::fs::AtFlags::SYMLINK_NOFOLLOW,
        )?;
        Ok(Self { file, listener: socket.listen(BACKLOG)? })
    }

    /// The socket's absolute path.
    pub fn path(&self) -> &Path {
        &self.file.path
    }

    /// The next connection of our own user or of root. Others are hung up on. Cancel safe.
    pub async fn accept(&self) -> io::Result<LocalStream> {
        loop {
            let (socket, _) = self.listener.accept().await?;
            match LocalStream::with_trusted_peer(socket) {
                Ok(stream) => return Ok(stream),
                Err(error) => tracing::warn!(%error, "refused a connection"),
            }
        }
    }
}

/// Root passes too, since it could become us.
pub(super) fn require_own_user(socket: &UnixStream) -> io::Result<()> {
    let user = socket.peer_cred()?.uid();
    if user != 0 && user != rustix::process::geteuid().as_raw() {
        let message = format!("the other end runs as another user (uid {user})");
        return Err(io::Error::new(ErrorKind::PermissionDenied, message));
    }
    Ok(())
}

/// Makes listeners that start together take turns, since a socket looks stale between `bind` and
/// `listen`. Any user can lock a shared folder for good, so the wait is short.
fn lock_folder_of(path: &Path) -> Option<File> {
    let folder = File::open(path.parent()?).ok()?;
    for _ in 0..FOLDER_LOCK_ATTEMPTS {
        match folder.try_lock() {
            Err(fs::TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            _ => break,
        }
    }
    Some(folder)
}

fn remove_if_stale(path: &Path, address: &SocketAddrUnix) -> io::Result<()> {
    if !fs::symlink_metadata(path)?.file_type().is_socket() {
        return Err(io::Error::new(ErrorKind::AlreadyExists, "a file that is no socket is there"));
    }
    match rustix::net::connect(UnixSocket::new_stream()?, address) {
        Err(Errno::CONNREFUSED) => fs::remove_file(path),
        Ok(()) | Err(Errno::AGAIN | Errno::PROTOTYPE) => {
            Err(io::Error::new(ErrorKind::AddrInUse, "another program is listening there"))
        }
        Err(error) => Err(error.into()),
    }
}

#[derive(Debug)]
struct SocketFile {
    path: PathBuf,
    identity: (u64, u64),
}

fn identity_of(path: &Path) -> io::Result<(u64, u64)> {
    fs::symlink_metadata(path).map(|file| (file.dev(), file.ino()))
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        // The name may have passed to another file since.
        if identity_of(&self.path).is_ok_and(|identity| identity == self.identity) {
            let _ = fs::remove_file(&self.path);
        }
    }
}
