//! CPU time per call: the implementations take turns, a second each, so that noise affects all equally.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use super::fan_out::FanOut;
use super::load::{self, Load};
use super::process::{Core, Process};
use super::request;
use super::results::{Sample, Samples};
use super::rows::{Implementation, Job};

/// What the load generator counted in one round.
#[derive(Deserialize)]
pub(super) struct RoundResult {
    calls: u64,
    failed: u64,
    seconds: f64,
    p99_us: f64,
}

impl RoundResult {
    /// From the time that each call took.
    pub(super) fn from_latencies(mut times: Vec<Duration>, failed: u64, round: Duration) -> Self {
        let calls = times.len();
        Self {
            calls: calls as u64,
            failed,
            seconds: round.as_secs_f64(),
            p99_us: times.select_nth_unstable(calls * 99 / 100).1.as_secs_f64() * 1e6,
        }
    }
}

struct Runner {
    implementation: Implementation,
    process: Process,
    driver: Driver,
}

enum Driver {
    Wrk(Load),
    FanOut(FanOut),
    /// The process is a client, and makes its own calls.
    SelfDriven,
    /// This process writes to it, and numbers its requests from `next_id`.
    Pipe {
        next_id: u64,
    },
}

pub(super) fn measure(
    job: Job,
    implementations: &[Implementation],
    rounds: usize,
) -> Result<Samples> {
    // What the implementations depend on: a Redis server, or the one server that they all call.
    let backend = match job {
        Job::RedisSessionCall => Some(load::redis()?),
        Job::Client | Job::ProxiedCall => {
            let (server, address) =
                Process::server(Implementation::Sdk, Core::Load, &["serve", "4"])?;
            Some((server, format!("http://{address}/mcp")))
        }
        _ => None,
    };
    let url = backend.as_ref().map(|(_, url)| url.as_str());
    let runners = implementations
        .iter()
        .map(|implementation| Runner::start(*implementation, job, url));
    let mut runners = runners.collect::<Result<Vec<_>>>()?;
    check_baseline(&mut runners)?;

    let mut samples = Samples::default();
    for round in 0..=rounds {
        for runner in &mut runners {
            let sample = runner.round(job).context(runner.implementation.title())?;
            // The first round only warms up.
            if round > 0 {
                samples.push(runner.implementation, sample);
            }
        }
        runners.rotate_left(1);
    }
    Ok(samples)
}

/// The baseline is valid only if it writes the same bytes as this SDK.
fn check_baseline(runners: &mut [Runner]) -> Result<()> {
    let runners = runners
        .iter_mut()
        .filter(|runner| runner.implementation != Implementation::Peer);
    let replies = runners.map(Runner::reply).collect::<Result<Vec<_>>>()?;
    if let [Some(one), Some(other)] = &replies[..] {
        ensure!(
            one == other,
            "checks/bench/baseline must reply as this SDK does:\n{one:.400}\n{other:.400}"
        );
    }
    Ok(())
}

impl Runner {
    fn start(implementation: Implementation, job: Job, url: Option<&str>) -> Result<Self> {
        let start =
            |arguments: &[&str]| Process::implementation(implementation, Core::Measured, arguments);
        let (process, driver) = match (job, url) {
            (Job::Client, Some(url)) => (start(&["client", url])?, Driver::SelfDriven),
            (Job::Stdio, _) => {
                let mut process = start(&["stdio"])?;
                if implementation != Implementation::Baseline {
                    process.write_line(
                        &request::initialize().replace(&request::ID.to_string(), "0"),
                    )?;
                    process.read_line()?;
                    process.write_line(request::INITIALIZED)?;
                }
                (
                    process,
                    Driver::Pipe {
                        next_id: request::ID,
                    },
                )
            }
            (Job::FanOut { subscribers }, _) => {
                let (process, address) = load::server(implementation, job, url)?;
                (process, Driver::FanOut(FanOut::open(address, subscribers)?))
            }
            _ => {
                let (process, address) = load::server(implementation, job, url)?;
                (
                    process,
                    Driver::Wrk(Load::new(address, job, implementation)),
                )
            }
        };
        Ok(Self {
            implementation,
            process,
            driver,
        })
    }

    /// A server's reply to one request.
    fn reply(&mut self) -> Result<Option<String>> {
        Ok(match &mut self.driver {
            Driver::Wrk(load) => Some(load.probe()?.1),
            Driver::SelfDriven | Driver::FanOut(_) => None,
            Driver::Pipe { next_id } => {
                *next_id += 1;
                self.process
                    .write_line(&request::message("tools/call", &request::add()))?;
                let reply = self.process.read_line()?;
                load::check(Job::Stdio, &reply)?;
                Some(reply)
            }
        })
    }

    fn round(&mut self, job: Job) -> Result<Sample> {
        let probe = match &self.driver {
            Driver::Wrk(load) => load.probe()?,
            _ => Default::default(),
        };
        let before = self.process.cpu_seconds()?;
        let result = match &mut self.driver {
            Driver::Wrk(load) => load.run(&probe)?,
            Driver::SelfDriven => {
                self.process.write_line("")?;
                serde_json::from_str(&self.process.read_line()?)?
            }
            Driver::Pipe { next_id } => {
                run_on_thread(|| call_sequentially(&mut self.process, next_id))?
            }
            Driver::FanOut(fan_out) => run_on_thread(|| fan_out.run())?,
        };
        let cpu = self.process.cpu_seconds()? - before;
        let RoundResult {
            calls,
            failed,
            seconds,
            p99_us,
        } = result;
        ensure!(
            calls > 0 && failed == 0,
            "{failed} of {calls} calls failed or returned an incorrect response"
        );
        let units = match job {
            Job::Stream { items } | Job::PacedStream { items } => calls * items,
            _ => calls,
        } as f64;
        Ok(Sample {
            cost: cpu * 1e6 / units,
            per_second: units / seconds,
            p99_us,
            ..Sample::default()
        })
    }
}

/// The load pins its thread, which would leave this one with no second core to give out.
fn run_on_thread(load: impl FnOnce() -> Result<RoundResult> + Send) -> Result<RoundResult> {
    thread::scope(|scope| scope.spawn(load).join()).map_err(|_| anyhow!("the load panicked"))?
}

/// Calls a stdio server for a second, one call at a time, as a host does.
fn call_sequentially(server: &mut Process, next_id: &mut u64) -> Result<RoundResult> {
    Core::Load.pin_this_thread()?;
    let template = request::message("tools/call", &request::add());
    let (head, tail) = template
        .split_once(&request::ID.to_string())
        .context("no id")?;
    let (start, mut times, mut failed) = (Instant::now(), Vec::new(), 0);
    while start.elapsed() < Duration::from_secs(1) {
        let (id, sent) = (next_id.to_string(), Instant::now());
        server.write_line(&[head, &id, tail].concat())?;
        let reply = server.read_line()?;
        times.push(sent.elapsed());
        failed += u64::from(!(reply.contains(&id) && reply.contains(r#""text":"42""#)));
        *next_id += 1;
    }
    Ok(RoundResult::from_latencies(times, failed, start.elapsed()))
}
