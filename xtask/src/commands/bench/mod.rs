//! `cargo xtask bench`: this SDK beside bare axum and rmcp. `docs/performance.md` has the method.

mod chart;
mod compile;
mod fan_out;
mod load;
mod memory;
mod process;
mod request;
mod results;
mod rounds;
mod rows;
mod table;

use std::fs;

use anyhow::{Context, Result, bail, ensure};

use self::results::Results;
use self::rows::{ROWS, Row, Work};
use crate::support::workspace::{self, Mode};

const ROUNDS: usize = 21;
const TABLE_START: &str = "<!-- From here, `cargo xtask bench --publish` writes. -->\n";
const TABLE_END: &str = "<!-- To here. -->\n";

pub(crate) fn run(arguments: &[String]) -> Result<()> {
    if arguments == ["--publish"] {
        return publish(&Results::load()?);
    }
    let (rows, rounds) = select(arguments)?;
    ensure!(
        cfg!(target_os = "linux"),
        "the benchmark reads /proc and pins with taskset, so it needs Linux"
    );
    fs::create_dir_all(process::get_output_directory())?;
    if rows.iter().any(|row| !matches!(row.work, Work::Build(_))) {
        compile::implementations()?;
    }
    let mut results = Results::load()?;
    for row in &rows {
        eprintln!("measuring {}", row.name);
        let samples = match row.work {
            Work::Timed(job) => rounds::measure(job, row.implementations, rounds),
            Work::Memory(resource) => memory::measure(resource, row.implementations),
            Work::Build(program) => compile::measure(program, row.implementations, rounds),
        };
        results.record(
            row,
            samples.with_context(|| format!("in the row `{}`", row.name))?,
        )?;
    }
    print!("{}", table::render(&rows, &results));
    Ok(())
}

fn select(arguments: &[String]) -> Result<(Vec<&'static Row>, usize)> {
    let (mut rows, mut rounds) = (Vec::new(), ROUNDS);
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        if argument == "--rounds" {
            let count = arguments.next().and_then(|count| count.parse().ok());
            rounds = count
                .filter(|count| *count > 0)
                .context("--rounds needs a count")?;
        } else if let Some(row) = ROWS.iter().find(|row| row.name == argument) {
            rows.push(row);
        } else {
            let names: Vec<_> = ROWS.iter().map(|row| row.name).collect();
            bail!(
                "unexpected `{argument}`; pass --publish alone, or --rounds N and any of: {}",
                names.join(" ")
            );
        }
    }
    if rows.is_empty() {
        rows.extend(ROWS);
    }
    Ok((rows, rounds))
}

/// Puts the latest figures of every row into the manual.
fn publish(results: &Results) -> Result<()> {
    let rows: Vec<_> = ROWS.iter().collect();
    for row in rows.iter().filter(|row| results.get(row).is_none()) {
        eprintln!(
            "warning: no figures yet; run `cargo xtask bench {}`",
            row.name
        );
    }
    let page = workspace::root().join("docs/performance.md");
    let text = workspace::read(&page)?.replace("\r\n", "\n");
    let ((before, _), (_, after)) = (text.split_once(TABLE_START).zip(text.split_once(TABLE_END)))
        .context("docs/performance.md has lost the comments around its table")?;
    let table = table::render(&rows, results);
    let text = format!("{before}{TABLE_START}\n{table}\n{TABLE_END}{after}");
    let chart = (
        page.with_extension("svg"),
        Some(chart::render(&rows, results)),
    );
    Mode::Write.apply(&[(page, Some(text)), chart], "bench --publish")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_selection(line: &str) -> Result<(Vec<&'static str>, usize)> {
        let arguments: Vec<_> = line.split_whitespace().map(String::from).collect();
        let (rows, rounds) = select(&arguments)?;
        Ok((rows.iter().map(|row| row.name).collect(), rounds))
    }

    #[test]
    fn rows_are_chosen_by_name_and_a_wrong_name_lists_them() {
        assert_eq!(parse_selection("").unwrap().0.len(), ROWS.len());
        assert_eq!(
            parse_selection("list --rounds 3 call").unwrap(),
            (vec!["list", "call"], 3)
        );
        assert!(parse_selection("--rounds 0").is_err());
        assert!(
            parse_selection("cal")
                .unwrap_err()
                .to_string()
                .contains("call call-1000")
        );
    }
}
