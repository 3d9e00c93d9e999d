//! One process of Redis or Valkey on loopback.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use redis::{FromRedisValue, RedisResult, Value};
use tempfile::TempDir;

use crate::port::find_free_port;
use crate::timeout::{wait_until, with_timeout};

/// A server process, which is killed when this is dropped.
pub struct RedisServer {
    port: u16,
    url: String,
    command: Command,
    process: Child,
    directory: TempDir,
}

impl RedisServer {
    /// The password of a server from [`start`](Self::start).
    pub const PASSWORD: &str = "data-secret";

    /// Starts `redis-server` with no persistence, and waits until it responds.
    pub async fn start() -> Self {
        Self::start_with("redis-server", Self::PASSWORD, "").await
    }

    /// Starts `program` with the configuration lines `settings`, in which `$PORT` is its port.
    pub async fn start_with(program: &str, password: &str, settings: &str) -> Self {
        let port = find_free_port();
        let directory = tempfile::tempdir().expect("cannot create a temporary directory");
        let is_sentinel = settings.contains("sentinel monitor");
        let data_settings = format!(
            "save ''\nmasterauth {password}\nrepl-diskless-sync-delay 0\nrepl-ping-replica-period 1"
        );
        let config = format!(
            "bind 127.0.0.1\nport $PORT\nrequirepass {password}\n{}\n{settings}\n",
            if is_sentinel { "" } else { &data_settings }
        );
        let config_path = directory.path().join("redis.conf");
        std::fs::write(&config_path, config.replace("$PORT", &port.to_string()))
            .expect("cannot write redis.conf");
        let mut command = Command::new(program);
        let process = command
            .arg(config_path)
            .args(is_sentinel.then_some("--sentinel"))
            .current_dir(&directory)
            .stdout(Stdio::null())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
        let is_tls = settings.contains("tls-port");
        let scheme = if is_tls { "rediss" } else { "redis" };
        let server = Self {
            url: format!("{scheme}://:{password}@127.0.0.1:{port}"),
            port,
            command,
            process,
            directory,
        };
        server.wait_for_reply("PING", "PONG").await;
        server
    }

    /// Kills the process with `SIGKILL`.
    pub fn kill(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }

    /// Starts a new process with the same port and files, and waits until it has loaded its data.
    pub async fn restart(&mut self) {
        self.kill();
        self.process = self.command.spawn().expect("cannot restart the server");
        self.wait_for_reply("PING", "PONG").await;
    }

    /// The directory in which the server persists its data.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// The server's port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The server's URL, with its password.
    pub fn url(&self) -> &str {
        &self.url
    }

    async fn try_run_command(&self, command: &str) -> RedisResult<Value> {
        let config = redis::AsyncConnectionConfig::new()
            .set_connection_timeout(None)
            .set_response_timeout(None);
        let client = redis::Client::open(self.url())?;
        let mut connection = client
            .get_multiplexed_async_connection_with_config(&config)
            .await?;
        let tokens: Vec<_> = command.split(' ').collect();
        redis::cmd(tokens[0])
            .arg(&tokens[1..])
            .query_async(&mut connection)
            .await
    }

    /// Runs `command`, whose arguments are separated by spaces. Panics if it fails.
    pub async fn run_command<T: FromRedisValue>(&self, command: &str) -> T {
        let reply = with_timeout(self.try_run_command(command)).await;
        let reply = reply.unwrap_or_else(|error| panic!("{command}: {error}"));
        T::from_redis_value(reply).unwrap_or_else(|error| panic!("{command}: {error}"))
    }

    /// Waits until the reply to `command` contains `text`.
    pub async fn wait_for_reply(&self, command: &str, text: &str) {
        wait_until(async || format!("{:?}", self.try_run_command(command).await).contains(text))
            .await;
    }

    /// Sends the signal `name`, such as `STOP`, to the process.
    pub fn send_signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.process.id());
        let status = Command::new("sh").args(["-c", &script]).status();
        assert!(status.is_ok_and(|status| status.success()), "{script}");
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.kill();
    }
}
