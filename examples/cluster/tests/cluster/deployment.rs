//! Redis, three replicas and nginx, as child processes of the test.

use std::process::Stdio;

use tempfile::TempDir;
use test_support::{RedisServer, find_free_port, wait_until};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

pub(crate) const KEY: &str = "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff";

/// Starts `command`, and waits until it listens on `port`. Dropping the child kills the process.
async fn spawn_listener(command: &mut Command, port: u16) -> Child {
    let child = command.stdout(Stdio::null()).kill_on_drop(true).spawn();
    let mut child = child.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    wait_until(async || {
        assert_eq!(child.try_wait().unwrap(), None, "{command:?} has exited");
        TcpStream::connect(("127.0.0.1", port)).await.is_ok()
    })
    .await;
    child
}

pub(crate) struct Deployment {
    pub(crate) url: String,
    pub(crate) redis: RedisServer,
    pub(crate) replicas: [Option<Child>; 3],
    nginx: Option<Child>,
    replica_ports: [u16; 3],
    nginx_directory: TempDir,
}

impl Deployment {
    /// Starts the first `replica_count` of the three replicas.
    pub(crate) async fn start(replica_count: usize) -> Self {
        let nginx_port = find_free_port();
        let persistence = "appendonly yes\nappendfsync no";
        let mut deployment = Self {
            url: format!("http://127.0.0.1:{nginx_port}/mcp"),
            redis: RedisServer::start_with("redis-server", RedisServer::PASSWORD, persistence)
                .await,
            replicas: [None, None, None],
            nginx: None,
            replica_ports: std::array::from_fn(|_| find_free_port()),
            nginx_directory: tempfile::tempdir().unwrap(),
        };
        for index in 0..replica_count {
            deployment.start_replica(index).await;
        }

        let mut config = include_str!("../../nginx.conf").replace(":808", ":PORT_");
        let ports = [nginx_port].into_iter().chain(deployment.replica_ports);
        for (index, port) in ports.enumerate() {
            config = config.replace(&format!(":PORT_{index}"), &format!(":{port}"));
        }
        let directory = deployment.nginx_directory.path();
        std::fs::write(directory.join("nginx.conf"), config).unwrap();
        let mut nginx = Command::new("nginx");
        nginx
            .args(["-e", "stderr", "-c", "nginx.conf"])
            .args(["-g", "master_process off;", "-p"])
            .arg(directory);
        deployment.nginx = Some(spawn_listener(&mut nginx, nginx_port).await);
        deployment
    }

    pub(crate) fn erase_redis_data(&self) {
        std::fs::remove_dir_all(self.redis.directory().join("appendonlydir")).unwrap();
    }

    pub(crate) async fn start_replica(&mut self, index: usize) {
        // With `cargo xtask released`, two of the three run the release until they are restarted.
        let is_old = index != 1 && self.replicas[index].is_none();
        let released = std::env::var_os("RELEASED_REPLICA").filter(|_| is_old);
        let released = released.inspect(|_| println!("replica {index} runs the release"));
        let mut command = Command::new(released.unwrap_or(env!("CARGO_BIN_EXE_cluster").into()));
        let port = self.replica_ports[index];
        command
            .env("PORT", port.to_string())
            .env("REDIS_URL", self.redis.url())
            .env("MCP_STATE_KEY", KEY);
        self.replicas[index] = Some(spawn_listener(&mut command, port).await);
    }
}

/// Kills `process` with `SIGKILL`.
pub(crate) async fn kill(process: &mut Option<Child>) {
    process.take().unwrap().kill().await.unwrap();
}

pub(crate) async fn send_signal(process: &Option<Child>, name: &str) {
    let script = format!("kill -{name} {}", process.as_ref().unwrap().id().unwrap());
    let status = Command::new("sh").args(["-c", &script]).status().await;
    assert!(status.unwrap().success());
}
