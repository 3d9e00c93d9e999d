//! The name of a core or custom method.

use mcp_protocol::method::Method;

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum MethodName {
    Core(Method),
    Custom(Box<str>),
}

impl MethodName {
    pub(crate) fn parse(name: &str) -> Self {
        Method::parse(name).map_or_else(|| Self::Custom(name.into()), Self::Core)
    }

    pub(crate) fn as_str(&self) -> &str {
        match self {
            Self::Core(method) => method.name(),
            Self::Custom(name) => name,
        }
    }

    pub(crate) fn core(&self) -> Option<Method> {
        match self {
            Self::Core(method) => Some(*method),
            Self::Custom(_) => None,
        }
    }
}

impl PartialEq<Method> for MethodName {
    fn eq(&self, method: &Method) -> bool {
        self.core() == Some(*method)
    }
}
