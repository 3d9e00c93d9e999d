//! The latest samples of each row, kept between runs.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::rows::{Implementation, Row, Work};
use crate::support::workspace;

/// One round of one implementation.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Sample {
    /// Microseconds of CPU, KiB, or seconds of CPU, by the row's kind of work.
    pub(super) cost: f64,
    pub(super) per_second: f64,
    pub(super) p99_us: f64,
    pub(super) crates: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Samples(BTreeMap<Implementation, Vec<Sample>>);

impl Samples {
    pub(super) fn push(&mut self, implementation: Implementation, sample: Sample) {
        self.0.entry(implementation).or_default().push(sample);
    }

    /// The median of each field.
    pub(super) fn median(&self, implementation: Implementation) -> Option<Sample> {
        let samples = self.0.get(&implementation)?;
        let median_of = |field: fn(&Sample) -> f64| median(samples.iter().map(field));
        Some(Sample {
            cost: median_of(|sample| sample.cost)?,
            per_second: median_of(|sample| sample.per_second)?,
            p99_us: median_of(|sample| sample.p99_us)?,
            crates: samples.first()?.crates,
        })
    }

    /// This SDK's cost as a multiple of another's in the same round, for each round.
    pub(super) fn ratios(&self, other: Implementation) -> impl Iterator<Item = f64> {
        let get_samples = |implementation| self.0.get(&implementation).into_iter().flatten();
        get_samples(Implementation::Sdk)
            .zip(get_samples(other))
            .map(|(sdk, other)| sdk.cost / other.cost)
    }

    pub(super) fn ratio(&self, other: Implementation) -> Option<f64> {
        median(self.ratios(other))
    }
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    let last = values.len().checked_sub(1)?;
    Some(values[last / 2].midpoint(values[last.div_ceil(2)]))
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Results(BTreeMap<String, Samples>);

impl Results {
    fn path() -> PathBuf {
        super::process::get_output_directory().join("results.json")
    }

    pub(super) fn load() -> Result<Self> {
        let path = Self::path();
        if !path.exists() {
            return Ok(Self::default());
        }
        serde_json::from_str(&workspace::read(&path)?)
            .with_context(|| format!("cannot read {}; delete it", path.display()))
    }

    pub(super) fn record(&mut self, row: &Row, samples: Samples) -> Result<()> {
        // Another run may have recorded other rows meanwhile.
        *self = Self::load()?;
        self.0.insert(row.name.to_owned(), samples);
        Ok(fs::write(Self::path(), serde_json::to_vec(self)?)?)
    }

    pub(super) fn get(&self, row: &Row) -> Option<&Samples> {
        self.0.get(row.name)
    }
}

/// A cost with its unit.
pub(super) fn format_cost(work: Work, cost: f64) -> String {
    match work {
        Work::Timed(_) => format_duration(cost),
        Work::Memory(_) => format!("{} KiB", format_number(cost)),
        Work::Build(_) => format!("{} s", format_number(cost)),
    }
}

pub(super) fn format_duration(micros: f64) -> String {
    match micros {
        ..1.0 => format!("{} ns", format_number(micros * 1e3)),
        ..1000.0 => format!("{} µs", format_number(micros)),
        _ => format!("{} ms", format_number(micros / 1e3)),
    }
}

/// About three digits, which is more than the noise allows.
pub(super) fn format_number(value: f64) -> String {
    match value {
        ..10.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        ..1e3 => format!("{value:.0}"),
        ..1e6 => format_number(value / 1e3) + "k",
        1e6..1e12 => format_number(value / 1e6) + "M",
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_compares_samples_of_the_same_round() {
        let mut samples = Samples::default();
        for (sdk, baseline) in [(12.0, 10.0), (36.0, 30.0), (30.0, 10.0)] {
            for (implementation, cost) in [
                (Implementation::Sdk, sdk),
                (Implementation::Baseline, baseline),
            ] {
                samples.push(
                    implementation,
                    Sample {
                        cost,
                        ..Sample::default()
                    },
                );
            }
        }
        assert_eq!(samples.ratio(Implementation::Baseline), Some(1.2));
        assert_eq!(samples.ratio(Implementation::Peer), None);
        assert_eq!(median([4.0, 1.0, 2.0, 9.0].into_iter()), Some(3.0));
    }

    #[test]
    fn a_duration_is_formatted_in_a_suitable_unit() {
        assert_eq!(
            [0.25, 14.52, 3600.0].map(format_duration),
            ["250 ns", "14.5 µs", "3.60 ms"]
        );
    }
}
