//! The two rules on imports.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::imports::Imports;
use super::modules::Crate;

/// Rows of modules, top first. A module may import from its own row and those below.
type Stack = &'static [&'static [&'static str]];

pub(super) struct Layers {
    /// A top module, or `""` for the root, and the order of its children. All of the root's must
    /// have a row.
    pub(super) stacks: &'static [(&'static str, Stack)],
    /// Top modules of one row, of which neither may import the other.
    pub(super) independent: &'static [[&'static str; 2]],
}

impl Layers {
    pub(super) fn find_violations(&self, source: &Crate, imports: &Imports) -> Vec<String> {
        let top_modules = source.modules[0].children.iter();
        let mut violations: Vec<_> = top_modules
            .filter(|(name, _)| self.row("", name).is_none())
            .map(|(name, _)| format!("`{name}` is in no layer; add it in xtask's `layers`"))
            .collect();
        for ((from, to), item) in imports {
            let (from, to) = (&source.modules[*from], &source.modules[*to]);
            if self.forbids(&from.path, &to.path) {
                violations.push(format!(
                    "{} imports `{item}` from {}, which is not below it",
                    from.file, to.file
                ));
            }
        }
        violations
    }

    fn forbids(&self, from: &[String], to: &[String]) -> bool {
        let (parent, from, to) = match (from, to) {
            ([top, from, ..], [same, to, ..]) if top == same => (top.as_str(), from, to),
            ([from, ..], [to, ..]) => ("", from, to),
            _ => return false,
        };
        let are_independent = |pair: &[&str; 2]| *pair == [from, to] || *pair == [to, from];
        let rows = self.row(parent, from).zip(self.row(parent, to));
        rows.is_some_and(|(from, to)| from > to)
            || (parent.is_empty() && self.independent.iter().any(are_independent))
    }

    fn row(&self, parent: &str, name: &str) -> Option<usize> {
        let (_, stack) = self.stacks.iter().find(|stack| stack.0 == parent)?;
        stack.iter().position(|row| row.contains(&name))
    }
}

/// For each file, the files that it imports, with an item of each.
type Graph<'a> = BTreeMap<&'a str, BTreeMap<&'a str, &'a str>>;

/// The shortest cycle through each file that is in one.
pub(super) fn find_cycles(source: &Crate, imports: &Imports) -> Vec<String> {
    let mut graph = Graph::new();
    for ((from, to), item) in imports {
        let imported = graph.entry(&source.modules[*from].file).or_default();
        imported.insert(&source.modules[*to].file, item);
    }
    let mut seen = BTreeSet::new();
    (graph.keys())
        .filter_map(|file| find_shortest_cycle(&graph, file))
        .filter(|cycle| seen.insert(cycle.iter().copied().collect::<BTreeSet<_>>()))
        .map(|cycle| {
            let steps = (cycle.windows(2))
                .map(|step| format!(" -> {} (`{}`)", step[1], graph[step[0]][step[1]]));
            format!("a cycle: {}{}", cycle[0], steps.collect::<String>())
        })
        .collect()
}

/// The files from `start` back to `start`.
fn find_shortest_cycle<'a>(graph: &Graph<'a>, start: &'a str) -> Option<Vec<&'a str>> {
    let mut visited = BTreeSet::new();
    let mut paths = VecDeque::from([vec![start]]);
    while let Some(path) = paths.pop_front() {
        let imported = graph.get(path.last()?).into_iter().flatten();
        for (file, _) in imported.filter(|(file, _)| visited.insert(**file)) {
            let longer = [path.as_slice(), &[*file]].concat();
            if *file == start {
                return Some(longer);
            }
            paths.push_back(longer);
        }
    }
    None
}
