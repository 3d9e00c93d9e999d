//! The figures as an SVG chart: a small panel of bars for each row.

use super::results::{self, Results, Samples};
use super::rows::{Implementation, Row};

const COLUMNS: usize = 3;
const PANEL: (usize, usize) = (290, 96);
const MARGIN: usize = 20;
const HEADING: usize = 64;
/// The width of an implementation's name, and the length of the longest bar in a panel.
const LABEL: usize = 62;
const BAR: f64 = 150.0;

pub(super) fn render(rows: &[&Row], results: &Results) -> String {
    let width = COLUMNS * PANEL.0 + MARGIN;
    let height = rows.len().div_ceil(COLUMNS) * PANEL.1 + HEADING;
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
<text x="{MARGIN}" y="28" font-size="16" font-weight="bold">CPU time or memory: shorter is better</text>
<text x="{MARGIN}" y="46" fill="#59636e">The floor is the same work with no SDK. Each panel has its own scale.</text>
"##
    );
    let measured = rows.iter().filter_map(|row| Some((row, results.get(row)?)));
    for (index, (row, samples)) in measured.enumerate() {
        let x = MARGIN + index % COLUMNS * PANEL.0;
        let y = HEADING + index / COLUMNS * PANEL.1;
        svg += &format!(
            "<g transform=\"translate({x} {y})\">\n{}</g>\n",
            panel(row, samples)
        );
    }
    svg + "</svg>\n"
}

fn panel(row: &Row, samples: &Samples) -> String {
    let cost = |implementation: &Implementation| {
        Some((*implementation, samples.median(*implementation)?.cost))
    };
    let costs: Vec<_> = row.implementations.iter().filter_map(cost).collect();
    let max_value = costs
        .iter()
        .map(|(_, cost)| *cost)
        .fold(f64::MIN_POSITIVE, f64::max);
    let mut svg = format!("<text y=\"14\" font-weight=\"bold\">{}</text>\n", row.title);
    for (index, (implementation, cost)) in costs.into_iter().enumerate() {
        let colour = match implementation {
            Implementation::Sdk => "#0969da",
            Implementation::Baseline => "#afb8c1",
            Implementation::Peer => "#e0a042",
        };
        let (y, length) = (23 + index * 19, (cost / max_value * BAR).max(1.0));
        let (text_y, end) = (y + 11, LABEL as f64 + length + 5.0);
        let (name, cost) = (implementation.title(), results::format_cost(row.work, cost));
        svg += &format!(
            r#"<text y="{text_y}">{name}</text><rect x="{LABEL}" y="{y}" width="{length:.1}" height="14" fill="{colour}"/><text x="{end:.1}" y="{text_y}">{cost}</text>"#
        );
        svg.push('\n');
    }
    svg
}
