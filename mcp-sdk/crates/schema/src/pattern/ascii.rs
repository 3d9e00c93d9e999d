//! Matches ASCII text against a small pattern, with one table lookup for each character.
//! The table is Glushkov's automaton, made deterministic.
//!
//! `regex-lite` would be the largest cost of a small call with a pattern, and `regex` a large part
//! of a server's build.

use regex_syntax::hir::{Class, Hir, HirKind, Look};

/// A set of positions, which are the pattern's letters and classes with each repetition written out.
type Positions = u128;

pub(super) struct Automaton {
    /// For each state and character, the next state. The first state is the start.
    next: Vec<[u8; 128]>,
    /// For each state, whether a text that ends in it matches.
    matches: Vec<bool>,
}

/// The pattern's positions, as they are added.
struct Glushkov {
    /// For each character, the positions that accept it.
    accepting: [Positions; 128],
    /// For each position, those that can come next.
    next: Vec<Positions>,
}

/// Where a part of the pattern can begin and end.
#[derive(Clone, Copy)]
struct Fragment {
    first: Positions,
    last: Positions,
    can_be_empty: bool,
}

const EMPTY: Fragment = Fragment {
    first: 0,
    last: 0,
    can_be_empty: true,
};

impl Automaton {
    /// `None` if the pattern is too large, or has an assertion other than at its two ends.
    pub(super) fn new(pattern: &str) -> Option<Self> {
        // Flags mean other things there than in `regex-lite`.
        let mut groups = pattern.split("(?").skip(1);
        groups.all(|group| group.starts_with(':')).then_some(())?;
        let hir = regex_syntax::parse(pattern).ok()?;
        let fragments = match hir.kind() {
            HirKind::Concat(fragments) => fragments,
            _ => std::slice::from_ref(&hir),
        };
        let after_start = fragments.strip_prefix(&[Hir::look(Look::Start)]);
        let fragments = after_start.unwrap_or(fragments);
        let before_end = fragments.strip_suffix(&[Hir::look(Look::End)]);
        let mut positions = Glushkov {
            accepting: [0; 128],
            next: Vec::new(),
        };
        let root = positions.sequence(before_end.unwrap_or(fragments))?;
        positions.determinize(root, after_start.is_some(), before_end.is_some())
    }

    pub(super) fn is_match(&self, text: &[u8]) -> bool {
        let step = |state: usize, byte: &u8| self.next[state][usize::from(byte & 127)].into();
        self.matches[text.iter().fold(0, step)]
    }
}

impl Glushkov {
    /// `None` if that takes over 256 states.
    fn determinize(&self, root: Fragment, from_start: bool, to_end: bool) -> Option<Automaton> {
        let (restart, matches_anywhere) = match from_start {
            true => (0, false),
            false => (root.first, root.can_be_empty),
        };
        // A state is the positions that can come next, and whether the text so far matches.
        let mut states = vec![(root.first, root.can_be_empty)];
        let mut next = Vec::new();
        while let Some(&(expected, has_matched)) = states.get(next.len()) {
            let (mut row, mut latest) = ([0; 128], None);
            for (target, accepting) in row.iter_mut().zip(self.accepting) {
                let now = expected & accepting;
                // Neighbouring characters mostly lead to the same state.
                if latest.is_none_or(|(same, _)| same != now) {
                    let state = match has_matched && !to_end {
                        true => (0, true),
                        false => (
                            iter_positions(now).fold(restart, |all, index| all | self.next[index]),
                            now & root.last != 0 || matches_anywhere,
                        ),
                    };
                    let index = states.iter().position(|known| *known == state);
                    let index = index.unwrap_or_else(|| {
                        states.push(state);
                        states.len() - 1
                    });
                    latest = Some((now, u8::try_from(index).ok()?));
                }
                *target = latest?.1;
            }
            next.push(row);
        }
        let matches = states.into_iter().map(|(_, matches)| matches).collect();
        Some(Automaton { next, matches })
    }

    fn position(&mut self, accepts: impl Fn(u8) -> bool) -> Option<Fragment> {
        let own = Positions::checked_shl(1, self.next.len().try_into().ok()?)?;
        self.next.push(0);
        for byte in (0..128).filter(|byte| accepts(*byte)) {
            self.accepting[usize::from(byte)] |= own;
        }
        Some(Fragment {
            first: own,
            last: own,
            can_be_empty: false,
        })
    }

    fn join(&mut self, before: Fragment, after: Fragment) -> Fragment {
        iter_positions(before.last).for_each(|index| self.next[index] |= after.first);
        Fragment {
            first: before.first | if before.can_be_empty { after.first } else { 0 },
            last: after.last | if after.can_be_empty { before.last } else { 0 },
            can_be_empty: before.can_be_empty && after.can_be_empty,
        }
    }

    fn sequence<'a>(&mut self, fragments: impl IntoIterator<Item = &'a Hir>) -> Option<Fragment> {
        fragments.into_iter().try_fold(EMPTY, |before, fragment| {
            let after = self.fragment(fragment)?;
            Some(self.join(before, after))
        })
    }

    fn fragment(&mut self, hir: &Hir) -> Option<Fragment> {
        match hir.kind() {
            HirKind::Empty => Some(EMPTY),
            HirKind::Look(_) => None,
            HirKind::Literal(literal) => literal.0.iter().try_fold(EMPTY, |before, character| {
                let after = self.position(|byte| byte == *character)?;
                Some(self.join(before, after))
            }),
            HirKind::Class(Class::Unicode(class)) => self.position(|byte| {
                let mut ranges = class.iter().take_while(|it| it.start() <= char::from(byte));
                ranges.any(|it| it.end() >= char::from(byte))
            }),
            HirKind::Class(Class::Bytes(class)) => self.position(|byte| {
                class
                    .iter()
                    .any(|it| (it.start()..=it.end()).contains(&byte))
            }),
            HirKind::Capture(capture) => self.fragment(&capture.sub),
            HirKind::Concat(fragments) => self.sequence(fragments),
            HirKind::Alternation(branches) => {
                let none = Fragment {
                    can_be_empty: false,
                    ..EMPTY
                };
                branches.iter().try_fold(none, |all, branch| {
                    let branch = self.fragment(branch)?;
                    Some(Fragment {
                        first: all.first | branch.first,
                        last: all.last | branch.last,
                        can_be_empty: all.can_be_empty || branch.can_be_empty,
                    })
                })
            }
            HirKind::Repetition(repetition) => {
                // `a{1,3}` is `a(a(a)?)?` and `a{2,}` is `aa+`, built from the end.
                let copies = repetition.max.unwrap_or(repetition.min.max(1));
                (0..copies).rev().try_fold(EMPTY, |after, index| {
                    let copy = self.fragment(&repetition.sub)?;
                    if repetition.max.is_none() && index + 1 == copies {
                        self.join(copy, copy);
                    }
                    let mut rest = self.join(copy, after);
                    rest.can_be_empty |= index >= repetition.min;
                    Some(rest)
                })
            }
        }
    }
}

fn iter_positions(mut positions: Positions) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (positions != 0).then(|| positions.trailing_zeros())?;
        positions &= positions - 1;
        Some(index as usize)
    })
}
