//! See `mcp_host::config::fuzzing::host_config` for the input and the invariants.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let directory = tempfile::tempdir().unwrap();
    mcp_host::config::fuzzing::host_config(directory.path(), bytes);
});
