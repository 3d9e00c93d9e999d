//! Tool allowlists and denylists.

/// A filter on a server's own tool names. The default allows all. In a name, `*` matches any text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ToolFilter {
    /// A tool must pass every list.
    rule_lists: Vec<RuleList>,
}

/// Patterns for `prefix` plus the tool name, each with whether it allows. The last match decides.
#[derive(Clone, Debug, PartialEq, Eq)]
struct RuleList {
    prefix: String,
    rules: Vec<(String, bool)>,
}

impl ToolFilter {
    /// Allows no tools but these. Several allowlists intersect.
    #[must_use]
    pub fn only(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let allowed = tools.into_iter().map(|tool| (tool.into(), true));
        self.with_rules(
            String::new(),
            [("*".to_owned(), false)].into_iter().chain(allowed),
        )
    }

    /// Denies these tools, even if [`only`](Self::only) names them.
    #[must_use]
    pub fn except(self, tools: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with_rules(
            String::new(),
            tools.into_iter().map(|tool| (tool.into(), false)),
        )
    }

    /// Whether `tool` may be listed and called.
    pub fn allows(&self, tool: &str) -> bool {
        self.rule_lists.iter().all(|list| {
            let name = [&list.prefix, tool].concat();
            let last_match = list
                .rules
                .iter()
                .rfind(|(pattern, _)| matches_wildcard(pattern, &name));
            last_match.is_none_or(|(_, is_allowed)| *is_allowed)
        })
    }

    pub(super) fn with_rules(
        mut self,
        prefix: String,
        rules: impl IntoIterator<Item = (String, bool)>,
    ) -> Self {
        let rules = Vec::from_iter(rules);
        if !rules.is_empty() {
            self.rule_lists.push(RuleList { prefix, rules });
        }
        self
    }

    /// Allows only the tools that both filters allow.
    pub(crate) fn intersect(mut self, other: Self) -> Self {
        self.rule_lists.extend(other.rule_lists);
        self
    }
}

/// Whether `text` matches `pattern`, in which `*` matches any text.
pub(super) fn matches_wildcard(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = text
        .strip_prefix(prefix)
        .and_then(|text| text.strip_suffix(suffix));
    let skip_past = |text: &'_ str, part: &str| Some(text.find(part)? + part.len());
    inner.is_some_and(|inner| {
        (middle.split('*'))
            .try_fold(0, |offset, part| {
                Some(offset + skip_past(&inner[offset..], part)?)
            })
            .is_some()
    })
}
