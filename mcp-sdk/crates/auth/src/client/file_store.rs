//! Credentials in a file that only its owner can read.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Write};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::Url;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::credentials::{CredentialStore, Credentials};
use crate::http_client;

const VERSION: u32 = 1;
/// Longer than a refresh can take.
const LOCK_TIMEOUT: Duration = Duration::from_secs(90);

/// A [`CredentialStore`] in one JSON file, which processes can share.
///
/// Each change replaces the file atomically. On Unix the file has mode 0600, and a directory
/// created for it 0700; elsewhere it inherits its directory's permissions. A file that cannot be
/// parsed is never overwritten.
#[derive(Clone, Debug)]
pub struct FileStore {
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    version: u32,
    credentials: Vec<Credentials>,
}

impl FileStore {
    /// A store at `path`. The file and its directory are created on first use.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    /// The file's path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The credentials for the server at `url`, from any issuer, newest first.
    pub async fn find(&self, url: &str) -> io::Result<Vec<Credentials>> {
        let server = parse_server_url(url)?;
        let mut found = self.run_blocking(read).await?;
        found.retain(|saved| saved.server == server);
        found.sort_by_key(|saved| std::cmp::Reverse(saved.changed_at));
        Ok(found)
    }

    /// Removes the credentials for the server at `url`, and returns them for
    /// [`OAuth::revoke`](super::OAuth::revoke).
    pub async fn remove(&self, url: &str) -> io::Result<Vec<Credentials>> {
        if self.find(url).await?.is_empty() {
            return Ok(Vec::new());
        }
        let server = parse_server_url(url)?;
        // A concurrent refresh would save them again.
        let _no_refresh = self.lock().await?;
        self.change(move |all| all.extract_if(.., |saved| saved.server == server).collect())
            .await
    }

    async fn change<T: Send + 'static>(
        &self,
        edit: impl FnOnce(&mut Vec<Credentials>) -> T + Send + 'static,
    ) -> io::Result<T> {
        let lock = self.acquire_lock("lock").await?;
        self.run_blocking(move |path| {
            let _lock = lock;
            let mut credentials = read(path)?;
            let outcome = edit(&mut credentials);
            write(
                path,
                &Contents {
                    version: VERSION,
                    credentials,
                },
            )
            .map(|()| outcome)
        })
        .await
    }

    /// Locks a file next to the store, until the handle is closed or the process exits.
    async fn acquire_lock(&self, name: &'static str) -> io::Result<File> {
        let deadline = tokio::time::Instant::now() + LOCK_TIMEOUT;
        loop {
            match self
                .run_blocking(move |path| try_lock(&append_extension(path, name)))
                .await
            {
                Err(error)
                    if error.kind() == ErrorKind::WouldBlock
                        && tokio::time::Instant::now() < deadline => {}
                outcome => return outcome,
            }
            tokio::time::sleep(Duration::from_millis(fastrand::u64(5..25))).await;
        }
    }

    async fn run_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let path = self.path.clone();
        let outcome = tokio::task::spawn_blocking(move || work(&path)).await?;
        outcome.map_err(|error| {
            io::Error::new(error.kind(), format!("{}: {error}", self.path.display()))
        })
    }
}

impl CredentialStore for FileStore {
    async fn load(&self, issuer: &str, server: &str) -> io::Result<Option<Credentials>> {
        let all = self.run_blocking(read).await?;
        Ok(all
            .into_iter()
            .find(|saved| saved.issuer == issuer && saved.server == server))
    }

    async fn save(&self, credentials: &Credentials) -> io::Result<()> {
        let new = credentials.clone();
        self.change(move |all| {
            all.retain(|old| old.issuer != new.issuer || old.server != new.server);
            all.push(new);
        })
        .await
    }

    async fn lock(&self) -> io::Result<impl Send + 'static> {
        self.acquire_lock("refresh.lock").await
    }
}

fn parse_server_url(url: &str) -> io::Result<String> {
    let invalid = |error| {
        io::Error::new(
            ErrorKind::InvalidInput,
            format!("the server's URL is not valid: {error}"),
        )
    };
    Ok(http_client::to_canonical_url(
        &Url::parse(url).map_err(invalid)?,
    ))
}

fn append_extension(path: &Path, extension: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".{extension}"));
    name.into()
}

fn read(path: &Path) -> io::Result<Vec<Credentials>> {
    #[derive(Deserialize)]
    struct Head {
        version: u32,
    }
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        bytes => bytes?,
    };
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let invalid = |message: String| io::Error::new(ErrorKind::InvalidData, message);
    // serde's own message may repeat a value, and any value here may be a secret.
    let corrupt = |error: serde_json::Error| {
        invalid(format!(
            "line {} is not valid; repair or delete the file",
            error.line()
        ))
    };
    match serde_json::from_str::<Head>(&text)
        .map_err(corrupt)?
        .version
    {
        VERSION => Ok(serde_json::from_str::<Contents>(&text)
            .map_err(corrupt)?
            .credentials),
        other => Err(invalid(format!(
            "the file has version {other}, and this program reads {VERSION}; update the program"
        ))),
    }
}

fn write(path: &Path, contents: &Contents) -> io::Result<()> {
    // Only its owner can read a temporary file.
    let mut temporary_file = NamedTempFile::new_in(path.with_file_name("."))?;
    writeln!(
        temporary_file,
        "{}",
        serde_json::to_string_pretty(contents)?
    )?;
    temporary_file.as_file().sync_all()?;
    temporary_file.persist(path)?;
    Ok(())
}

fn try_lock(path: &Path) -> io::Result<File> {
    if let Some(directory) = path.parent() {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        builder.mode(0o700);
        builder.recursive(true).create(directory)?;
    }
    let mut options = OpenOptions::new();
    options.write(true).create(true);
    #[cfg(unix)]
    options.mode(0o600);
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::share_mode(&mut options, 0);
    let file = match options.open(path) {
        // ERROR_SHARING_VIOLATION
        Err(error) if cfg!(windows) && error.raw_os_error() == Some(32) => {
            return Err(ErrorKind::WouldBlock.into());
        }
        file => file?,
    };
    #[cfg(unix)]
    rustix::fs::flock(&file, rustix::fs::FlockOperation::NonBlockingLockExclusive)?;
    Ok(file)
}
