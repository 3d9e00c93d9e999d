//! Validates a tool's structured results against its `outputSchema`, as clients do.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use mcp_schema::OutputValidator;
use mcp_types::Tool;

/// A release build validates this many consecutive valid results of a typed tool before it samples.
const INITIAL_RESULT_COUNT: u32 = 64;
/// From then on, each thread validates one result in this many. It is prime, so that a repeating
/// sequence of calls does not always skip the same tool.
const SAMPLE_INTERVAL: u32 = 251;

thread_local!(static SKIPPED_COUNT: Cell<u32> = const { Cell::new(0) });

#[derive(Default)]
pub(crate) struct OutputSchemaCheck {
    /// Compiled on first use. `None` if the schema cannot be enforced.
    validator: OnceLock<Option<OutputValidator>>,
    /// The results that passed, up to [`INITIAL_RESULT_COUNT`]. An invalid result resets it.
    valid_count: AtomicU32,
}

impl OutputSchemaCheck {
    /// Whether to validate the next result of a type whose schema was derived.
    pub(crate) fn should_sample(&self) -> bool {
        if cfg!(debug_assertions) || self.valid_count.load(Ordering::Relaxed) < INITIAL_RESULT_COUNT
        {
            return true;
        }
        SKIPPED_COUNT.set((SKIPPED_COUNT.get() + 1) % SAMPLE_INTERVAL);
        SKIPPED_COUNT.get() == 0
    }

    /// Validates a successful result's `structuredContent`. The error is logged, and is the message
    /// for the caller.
    pub(crate) fn validate(&self, tool: &Tool, json: Option<&str>) -> Result<(), String> {
        let validator = self.validator.get_or_init(|| {
            let validator = OutputValidator::new(tool.output_schema.as_ref()?);
            let log = |error: &_| tracing::warn!(name = tool.name, %error, "results are not validated against `outputSchema`");
            validator.inspect_err(log).ok()
        });
        let result = match (json, validator) {
            (None, _) => Err("`structuredContent` is missing".to_owned()),
            (Some(json), Some(validator)) => validator.validate(json),
            (Some(_), None) => Ok(()),
        };
        let Err(error) = result else {
            let increment = |count| (count < INITIAL_RESULT_COUNT).then_some(count + 1);
            let _ =
                (self.valid_count).fetch_update(Ordering::Relaxed, Ordering::Relaxed, increment);
            return Ok(());
        };
        self.valid_count.store(0, Ordering::Relaxed);
        tracing::error!(
            name = tool.name,
            error,
            "a result does not match `outputSchema`"
        );
        Err(format!(
            "the tool ran, but its result does not match its `outputSchema`: {error}"
        ))
    }
}
