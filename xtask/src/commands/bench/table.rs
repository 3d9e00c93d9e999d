//! The figures as a Markdown table.

use super::results::{self, Results, Sample, Samples};
use super::rows::{Implementation, Row, Target, Work};

const HEAD: &str = "| Work (row) | This SDK | Baseline | rmcp | Ratio to baseline | Ratio to rmcp | Target |\n\
    | --- | --- | --- | --- | --- | --- | --- |\n";

pub(super) fn render(rows: &[&Row], results: &Results) -> String {
    let lines = rows.iter().map(|row| match results.get(row) {
        Some(samples) => line(row, samples),
        None => format!(
            "| {} (`{}`) | not measured | | | | | |\n",
            row.title, row.name
        ),
    });
    HEAD.to_owned() + &lines.collect::<String>()
}

fn line(row: &Row, samples: &Samples) -> String {
    let costs = [
        Implementation::Sdk,
        Implementation::Baseline,
        Implementation::Peer,
    ]
    .map(|implementation| {
        samples
            .median(implementation)
            .map(|median| cost(row.work, median))
            .unwrap_or_default()
    });
    let ratios = [Implementation::Baseline, Implementation::Peer]
        .map(|other| ratio(samples, other).unwrap_or_default());
    let targets = row
        .targets
        .iter()
        .map(|target| render_target_status(row.work, *target, samples));
    format!(
        "| {} (`{}`) | {} | {} | {} |\n",
        row.title,
        row.name,
        costs.join(" | "),
        ratios.join(" | "),
        targets.collect::<Vec<_>>().join("; ")
    )
}

fn cost(work: Work, sample: Sample) -> String {
    let cost = results::format_cost(work, sample.cost);
    match work {
        Work::Timed(_) => {
            let (rate, p99) = (
                results::format_number(sample.per_second),
                results::format_duration(sample.p99_us),
            );
            format!("**{cost}**, {rate}/s, p99 {p99}")
        }
        _ if sample.crates > 0 => format!("**{cost}**, {} crates", sample.crates),
        _ => format!("**{cost}**"),
    }
}

/// The median ratio, and the range over the rounds if there were several.
fn ratio(samples: &Samples, other: Implementation) -> Option<String> {
    let median = samples.ratio(other)?;
    let min_value = samples.ratios(other).fold(median, f64::min);
    let max_value = samples.ratios(other).fold(median, f64::max);
    Some(if min_value < max_value {
        format!("**{median:.2}** ({min_value:.2}–{max_value:.2})")
    } else {
        format!("**{median:.2}**")
    })
}

fn render_target_status(work: Work, target: Target, samples: &Samples) -> String {
    let sdk = samples.median(Implementation::Sdk);
    let (bound, is_met) = match target {
        Target::Times(max, other) => (
            format!("{max} × {}", other.title().to_lowercase()),
            samples.ratio(other).is_some_and(|ratio| ratio <= max),
        ),
        Target::Cost(max) => (
            results::format_cost(work, max),
            sdk.is_some_and(|sdk| sdk.cost <= max),
        ),
        Target::Crates(max) => (
            format!("{max} crates"),
            sdk.is_some_and(|sdk| sdk.crates <= max),
        ),
    };
    format!("≤ {bound}: {}", if is_met { "met" } else { "**missed**" })
}

#[cfg(test)]
mod tests {
    use super::super::rows::ROWS;
    use super::*;

    #[test]
    fn each_target_is_evaluated_separately_and_an_unmeasured_one_is_missed() {
        let mut samples = Samples::default();
        samples.push(
            Implementation::Sdk,
            Sample {
                cost: 15.0,
                ..Sample::default()
            },
        );
        samples.push(
            Implementation::Baseline,
            Sample {
                cost: 10.0,
                ..Sample::default()
            },
        );
        let line = line(&ROWS[0], &samples);
        assert!(
            line.ends_with("| **1.50** |  | ≤ 1.5 × baseline: met; ≤ 0.4 × rmcp: **missed** |\n"),
            "{line}"
        );
    }
}
