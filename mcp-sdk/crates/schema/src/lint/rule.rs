//! The rules, and for each the hosts that it matters to.
//!
//! A link leads to the host's documents or source, or to a report that quotes its error. Where
//! there is neither, there is no rule.

use std::fmt;

/// Something that [`lint_all`](crate::lint_all) looks for.
#[derive(Debug, PartialEq, Eq)]
pub struct Rule {
    name: &'static str,
    is_warning: bool,
    hosts: &'static [(&'static str, &'static str)],
}

impl Rule {
    /// Every rule.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        ALL.iter().copied()
    }

    /// Its name, such as `array-items`.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether [`lint`](crate::lint) leaves it out, and `cargo mcp lint` fails on it only
    /// for a `--host`.
    pub fn is_warning(&self) -> bool {
        self.is_warning
    }

    /// Each host or model API that rejects or rewrites some of what it finds, with a link to the
    /// evidence. `mcp` is the specification.
    pub fn hosts(&self) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
        self.hosts.iter().copied()
    }
}

pub(super) const ANTHROPIC: &str = "anthropic";
pub(super) const BEDROCK: &str = "bedrock";
pub(super) const CLAUDE_CODE: &str = "claude-code";
pub(super) const CURSOR: &str = "cursor";
pub(super) const GEMINI: &str = "gemini";
pub(super) const MCP: &str = "mcp";
pub(super) const OPENAI: &str = "openai";
pub(super) const OPENCODE: &str = "opencode";
pub(super) const VSCODE: &str = "vscode";

const ANTHROPIC_DIALECT: &str = "https://github.com/anthropics/claude-code/issues/586";
const BEDROCK_TOOL: &str =
    "https://docs.aws.amazon.com/bedrock/latest/APIReference/API_runtime_ToolSpecification.html";
const GEMINI_NAME: &str = "https://googleapis.github.io/java-genai/javadoc/google-genai/com.google.genai.types/-function-declaration/-builder/name.html";
const GEMINI_PROTO: &str = "https://github.com/googleapis/googleapis/blob/130b113520c1b3fffd90f67198681b5fe84de464/google/ai/generativelanguage/v1beta/content.proto";
const GEMINI_REFERENCE: &str = "https://github.com/google-gemini/gemini-cli/issues/13326";
const MCP_NAMES: &str =
    "https://modelcontextprotocol.io/specification/2026-07-28/server/tools#tool-names";
const MCP_TOOL: &str = "https://modelcontextprotocol.io/specification/2025-11-25/schema#tool";
const OPENAI_FUNCTION: &str = "https://github.com/openai/openai-python/blob/9c23e2dda7b4d6f61f3123ad89e01ad0e80e6fa9/src/openai/types/shared/function_definition.py";
const VSCODE_SCHEMAS: &str = "https://github.com/microsoft/vscode-copilot-chat/blob/1700547f76f4a154cb27130be5b522fb27906648/src/extension/tools/common/toolSchemaNormalizer.ts";

macro_rules! rules {
    ($($rule:ident $name:literal, is_warning: $is_warning:literal { $($host:ident: $link:expr,)+ })*) => {
        $(pub(super) const $rule: &Rule = &Rule {
            name: $name,
            is_warning: $is_warning,
            hosts: &[$(($host, $link)),+],
        };)*
        const ALL: &[&Rule] = &[$($rule),*];
    };
}

rules! {
    ROOT_TYPE "root-type", is_warning: false {
        MCP: MCP_TOOL,
        VSCODE: VSCODE_SCHEMAS,
    }
    ROOT_PROPERTIES "root-properties", is_warning: false {
        OPENAI: "https://github.com/openai/openai-agents-python/pull/454",
        VSCODE: VSCODE_SCHEMAS,
    }
    ROOT_COMBINATOR "root-combinator", is_warning: false {
        ANTHROPIC: "https://github.com/anthropics/claude-code/issues/27337",

        GEMINI: GEMINI_REFERENCE,
        VSCODE: VSCODE_SCHEMAS,
    }
    REFERENCE "reference", is_warning: false {
        GEMINI: GEMINI_REFERENCE,
        MCP: "https://modelcontextprotocol.io/specification/2026-07-28/basic#ref-resolution",
    }
    NUMERIC_FORMAT "numeric-format", is_warning: false {
        GEMINI: GEMINI_PROTO,
        OPENCODE: "https://github.com/anomalyco/opencode/issues/31002",
    }
    CONSTANT_UNION "constant-union", is_warning: false {
        GEMINI: "https://github.com/zed-extensions/mcp-server-brave-search/issues/12",
    }
    TYPE_LIST "type-list", is_warning: false {
        GEMINI: GEMINI_PROTO,
    }
    ARRAY_ITEMS "array-items", is_warning: false {
        GEMINI: "https://github.com/anomalyco/opencode/issues/48073",
        OPENAI: "https://github.com/meilisearch/meilisearch-mcp/issues/27",
        VSCODE: VSCODE_SCHEMAS,
    }
    BOOLEAN_SCHEMA "boolean-schema", is_warning: false {
        CLAUDE_CODE: "https://github.com/anthropics/claude-code/issues/92900",
        GEMINI: GEMINI_PROTO,
        MCP: MCP_TOOL,
        OPENCODE: "https://github.com/anomalyco/opencode/issues/49464",
    }
    INVALID_SCHEMA "invalid-schema", is_warning: false {
        ANTHROPIC: ANTHROPIC_DIALECT,
        CLAUDE_CODE: ANTHROPIC_DIALECT,
        MCP: "https://modelcontextprotocol.io/specification/2026-07-28/basic#json-schema-usage",
    }
    TUPLE_ITEMS "tuple-items", is_warning: false {
        ANTHROPIC: ANTHROPIC_DIALECT,
        CLAUDE_CODE: ANTHROPIC_DIALECT,
    }
    OPTIONAL_NULL "optional-null", is_warning: true {
        CLAUDE_CODE: "https://github.com/anthropics/claude-code/issues/90123",
        CURSOR: "https://github.com/cursor/cursor/issues/3778",
        GEMINI: GEMINI_PROTO,
    }
    NAME_CHARACTERS "name-characters", is_warning: true {
        ANTHROPIC: "https://github.com/anthropics/claude-code/issues/467",
        BEDROCK: BEDROCK_TOOL,
        GEMINI: GEMINI_NAME,
        MCP: MCP_NAMES,
        OPENAI: OPENAI_FUNCTION,
        VSCODE: "https://github.com/microsoft/vscode/blob/main/src/vs/workbench/contrib/mcp/common/mcpServer.ts",
    }
    NAME_LENGTH "name-length", is_warning: true {
        ANTHROPIC: "https://github.com/anthropics/claude-code/issues/21136",
        BEDROCK: BEDROCK_TOOL,
        CLAUDE_CODE: "https://github.com/anthropics/claude-code/issues/21136",
        GEMINI: GEMINI_NAME,
        MCP: MCP_NAMES,
        OPENAI: OPENAI_FUNCTION,
    }
    PROPERTY_NAME "property-name", is_warning: true {
        ANTHROPIC: "https://github.com/anthropics/claude-code/issues/79418",
        CLAUDE_CODE: "https://github.com/anthropics/claude-code/issues/79418",
        GEMINI: "https://cloud.google.com/vertex-ai/generative-ai/docs/reference/java/latest/com.google.cloud.vertexai.api.FunctionDeclarationOrBuilder",
    }
    LOOK_AROUND "look-around", is_warning: true {
        OPENAI: "https://github.com/vercel/ai/pull/21037",
    }
    DESCRIPTION "description", is_warning: true {
        BEDROCK: BEDROCK_TOOL,
        GEMINI: GEMINI_PROTO,
        VSCODE: VSCODE_SCHEMAS,
    }
}

/// A part of a tool that some hosts reject.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub(super) path: String,
    pub(super) rule: &'static Rule,
    /// Those of the rule's hosts that this form matters to.
    pub(super) hosts: Vec<(&'static str, &'static str)>,
    pub(super) problem: &'static str,
    pub(super) fix: &'static str,
}

impl Finding {
    /// Where it is: a JSON pointer into the tool, such as `/inputSchema/properties/tags`.
    ///
    /// It holds the server's own property names, with any control characters that they have.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// What is there.
    pub fn problem(&self) -> &str {
        self.problem
    }

    /// What to write instead.
    pub fn fix(&self) -> &str {
        self.fix
    }

    /// The rule that found it.
    pub fn rule(&self) -> &'static Rule {
        self.rule
    }

    /// Those of [the rule's hosts](Rule::hosts) that it matters to, each with its link. There is at
    /// least one.
    pub fn hosts(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.hosts.iter().copied()
    }
}

/// One line, with control characters escaped.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}: {}; {}",
            self.path.escape_debug(),
            self.problem,
            self.fix
        )
    }
}
