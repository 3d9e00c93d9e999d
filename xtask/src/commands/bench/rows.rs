//! What is measured, for whom, and against which target.

use serde::{Deserialize, Serialize};

use self::Implementation::{Baseline, Peer, Sdk};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Implementation {
    Sdk,
    Baseline,
    Peer,
}

impl Implementation {
    /// Its package and binary in `checks/bench/`.
    pub(super) fn package(self) -> &'static str {
        match self {
            Sdk => "sdk",
            Baseline => "baseline",
            Peer => "peer",
        }
    }

    pub(super) fn title(self) -> &'static str {
        match self {
            Sdk => "This SDK",
            Baseline => "Baseline",
            Peer => "rmcp",
        }
    }
}

pub(super) struct Row {
    pub(super) name: &'static str,
    pub(super) title: &'static str,
    pub(super) work: Work,
    pub(super) implementations: &'static [Implementation],
    pub(super) targets: &'static [Target],
}

#[derive(Clone, Copy)]
pub(super) enum Work {
    /// Costs CPU time, and is measured in rounds.
    Timed(Job),
    /// Costs memory.
    Memory(IdleResource),
    Build(Program),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Job {
    Call { tools: usize },
    MountedCall,
    SessionCall,
    RedisSessionCall,
    List { tools: usize },
    Echo { bytes: usize },
    EchoCode { bytes: usize },
    ConstrainedCall,
    RowsIn { rows: u64 },
    RowsOut { rows: u64 },
    Stream { items: u64 },
    PacedStream { items: u64 },
    ProtectedCall,
    LayeredCall,
    ProxiedCall,
    FanOut { subscribers: usize },
    Client,
    Stdio,
}

#[derive(Clone, Copy)]
pub(super) enum IdleResource {
    Session,
    Listener,
}

#[derive(Clone, Copy)]
pub(super) enum Program {
    Hello,
    HundredTools,
}

/// A bound on this SDK's cost.
#[derive(Clone, Copy)]
pub(super) enum Target {
    /// At most this multiple of the other implementation's cost.
    Times(f64, Implementation),
    /// At most this, in the row's unit.
    Cost(f64),
    Crates(usize),
}

const ALL: &[Implementation] = &[Sdk, Baseline, Peer];
const SMALL_CALL: &[Target] = &[Target::Times(1.5, Baseline), Target::Times(0.4, Peer)];

pub(super) const ROWS: &[Row] = &[
    Row {
        name: "call",
        title: "Small call, 4 tools",
        work: Work::Timed(Job::Call { tools: 4 }),
        implementations: ALL,
        targets: SMALL_CALL,
    },
    Row {
        name: "call-1000",
        title: "Small call, 1,000 tools",
        work: Work::Timed(Job::Call { tools: 1000 }),
        implementations: ALL,
        targets: SMALL_CALL,
    },
    Row {
        name: "router",
        title: "Small call, mounted in axum",
        work: Work::Timed(Job::MountedCall),
        implementations: ALL,
        targets: SMALL_CALL,
    },
    Row {
        name: "session",
        title: "Small call in a session",
        work: Work::Timed(Job::SessionCall),
        implementations: ALL,
        targets: &[Target::Times(1.5, Baseline)],
    },
    Row {
        name: "redis",
        title: "The same, session in Redis",
        work: Work::Timed(Job::RedisSessionCall),
        implementations: &[Sdk, Baseline],
        targets: &[],
    },
    Row {
        name: "jwt",
        title: "Small call with a JWT seen before",
        work: Work::Timed(Job::ProtectedCall),
        implementations: &[Sdk, Baseline],
        targets: &[Target::Times(1.5, Baseline)],
    },
    Row {
        name: "layers",
        title: "Small call through a mount and three middlewares",
        work: Work::Timed(Job::LayeredCall),
        implementations: &[Sdk, Baseline],
        targets: &[Target::Times(1.35, Baseline)],
    },
    Row {
        name: "proxy",
        title: "Small call through the proxy",
        work: Work::Timed(Job::ProxiedCall),
        implementations: &[Sdk, Baseline],
        targets: &[Target::Times(1.25, Baseline)],
    },
    Row {
        name: "constraints",
        title: "Call with a pattern, a range, an enum and a list",
        work: Work::Timed(Job::ConstrainedCall),
        implementations: &[Sdk, Baseline],
        targets: &[Target::Times(1.25, Baseline)],
    },
    Row {
        name: "rows-in",
        title: "200 constrained rows in",
        work: Work::Timed(Job::RowsIn { rows: 200 }),
        implementations: &[Sdk, Baseline],
        targets: &[Target::Times(1.5, Baseline)],
    },
    Row {
        name: "rows-in-5000",
        title: "5,000 constrained rows in",
        work: Work::Timed(Job::RowsIn { rows: 5000 }),
        implementations: &[Sdk, Baseline],
        targets: &[Target::Times(1.5, Baseline)],
    },
    Row {
        name: "rows-out",
        title: "200 rows out",
        work: Work::Timed(Job::RowsOut { rows: 200 }),
        implementations: &[Sdk, Baseline],
        targets: &[Target::Times(1.0, Baseline)],
    },
    Row {
        name: "list",
        title: "List of 100 tools",
        work: Work::Timed(Job::List { tools: 100 }),
        implementations: ALL,
        targets: &[Target::Times(1.25, Baseline)],
    },
    Row {
        name: "echo-64k",
        title: "Echo of 64 KiB",
        work: Work::Timed(Job::Echo { bytes: 64 << 10 }),
        implementations: ALL,
        targets: &[Target::Times(1.15, Baseline)],
    },
    Row {
        name: "echo-1m",
        title: "Echo of 1 MiB",
        work: Work::Timed(Job::Echo { bytes: 1 << 20 }),
        implementations: ALL,
        targets: &[Target::Times(1.15, Baseline)],
    },
    Row {
        name: "echo-code",
        title: "Echo of 64 KiB of code",
        work: Work::Timed(Job::EchoCode { bytes: 64 << 10 }),
        implementations: ALL,
        targets: &[Target::Times(0.5, Peer)],
    },
    Row {
        name: "stream",
        title: "One item of a stream",
        work: Work::Timed(Job::Stream { items: 1000 }),
        implementations: &[Sdk, Baseline],
        targets: &[Target::Times(1.5, Baseline)],
    },
    Row {
        name: "stream-paced",
        title: "One item that comes alone",
        work: Work::Timed(Job::PacedStream { items: 100 }),
        implementations: &[Sdk, Baseline],
        targets: &[Target::Times(1.5, Baseline)],
    },
    Row {
        name: "fan-out",
        title: "One event to 1,000 subscribers",
        work: Work::Timed(Job::FanOut { subscribers: 1000 }),
        implementations: &[Sdk, Baseline],
        targets: &[Target::Times(1.5, Baseline)],
    },
    Row {
        name: "client",
        title: "Typed client call",
        work: Work::Timed(Job::Client),
        implementations: ALL,
        targets: &[Target::Times(1.25, Baseline)],
    },
    Row {
        name: "stdio",
        title: "Small call over stdio",
        work: Work::Timed(Job::Stdio),
        implementations: ALL,
        targets: &[Target::Times(2.0, Baseline)],
    },
    Row {
        name: "idle",
        title: "Idle session",
        work: Work::Memory(IdleResource::Session),
        implementations: &[Sdk, Peer],
        targets: &[Target::Cost(1.0)],
    },
    Row {
        name: "listen",
        title: "Open listen stream",
        work: Work::Memory(IdleResource::Listener),
        implementations: ALL,
        targets: &[Target::Cost(14.0)],
    },
    Row {
        name: "build",
        title: "Clean build of one tool",
        work: Work::Build(Program::Hello),
        implementations: ALL,
        targets: &[Target::Crates(80), Target::Times(0.65, Peer)],
    },
    Row {
        name: "build-100",
        title: "Build of 100 tools",
        work: Work::Build(Program::HundredTools),
        implementations: &[Sdk, Peer],
        targets: &[],
    },
];
