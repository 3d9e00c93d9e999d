//! Registration of one handler, or of all the handlers of a value.

use std::fmt;
use std::sync::Arc;

use super::descriptor::DefinitionError;
use super::endpoint::Endpoint;
use super::method::MethodHandler;
use super::prompt::PromptHandler;
use super::resource::ResourceHandler;
use super::tool::ToolHandler;

/// A value that can be registered as an `H`: the unit struct that an attribute generates for a
/// function, such as `AddTool`, or a handler built at run time. It is `Into<H>` with a compile
/// error that names the fix.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be registered as a `{H}`",
    note = "for `fn add`, pass the struct that its attribute generates: `.tool(AddTool)`, `.prompt(AddPrompt)` or `.resource(AddResource)`; for an `impl` block or a trait, use `.tools(..)`"
)]
pub trait IntoHandler<H>: Into<H> {}

#[diagnostic::do_not_recommend]
impl<H, T: Into<H>> IntoHandler<H> for T {}

/// The tools, prompts and resources of one value. `#[mcp_tool]` on an `impl` block or a trait
/// implements it; pass the value to [`Server::tools`](crate::Server::tools).
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no tools",
    note = "put `#[mcp_tool]` on its `impl` block; wrap an implementation of the trait `Name`, or the `Arc` of a block with `group = Name`, as `NameServer(..)`; register one function with `.tool(..)`"
)]
pub trait ToolSet: Send + Sync + 'static {
    #[doc(hidden)]
    fn __register(this: Arc<Self>, registration: &mut Registration);
}

impl<T: ToolSet> ToolSet for Arc<T> {
    fn __register(this: Arc<Self>, registration: &mut Registration) {
        T::__register(Arc::unwrap_or_clone(this), registration);
    }
}

/// The handlers of a `ToolSet`.
#[derive(Default)]
pub struct Registration(pub(crate) Vec<Endpoint>);

impl Registration {
    pub fn tool(&mut self, handler: ToolHandler) {
        self.0.push(handler.0);
    }

    pub fn method(&mut self, handler: MethodHandler) {
        self.0.push(handler.0);
    }

    pub fn prompt(&mut self, handler: PromptHandler) {
        self.0.push(handler.0);
    }

    pub fn resource(&mut self, handler: ResourceHandler) {
        self.0.push(handler.0);
    }
}

/// The tools, prompts and resources of an `#[mcp_tool]` block or trait, with settings that are known
/// only at run time. It can be registered like the set itself, and a clone shares its rate limits.
///
/// ```
/// use std::time::Duration;
///
/// use mcp_sdk::server::Group;
/// use mcp_sdk::{Server, mcp_tool};
///
/// struct Reports;
///
/// #[mcp_tool]
/// impl Reports {
///     /// Builds the yearly report.
///     #[mcp_tool]
///     async fn yearly(&self) {}
/// }
///
/// let seconds = std::env::var("REPORT_SECONDS").map_or(Ok(60), |text| text.parse())?;
/// let reports = Group::new(Reports)
///     .configure("yearly", |tool| tool.timeout(Duration::from_secs(seconds)))?;
/// let server = Server::new("office", "1.0.0").tools(reports);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Group(pub(crate) Vec<Endpoint>);

impl Group {
    /// Collects the handlers of `set`.
    ///
    /// # Panics
    ///
    /// If an option is not valid, or a schema cannot be enforced.
    pub fn new(set: impl ToolSet) -> Self {
        collect_group(|registration| ToolSet::__register(Arc::new(set), registration))
    }

    /// Changes the tool `name`. Fails if there is none, so that a misspelled name is reported.
    pub fn configure(
        mut self,
        name: &str,
        configure: impl FnOnce(ToolHandler) -> ToolHandler,
    ) -> Result<Self, DefinitionError> {
        let is_match =
            |endpoint: &&mut Endpoint| endpoint.descriptor.is_tool() && endpoint.key() == name;
        let Some(tool) = self.0.iter_mut().find(is_match) else {
            let tools = self
                .0
                .iter()
                .filter(|endpoint| endpoint.descriptor.is_tool());
            let names = tools.map(Endpoint::key).collect::<Vec<_>>().join(", ");
            let reason = format!("the group has no such tool; its tools are: {names}");
            return Err(DefinitionError::new(name, reason));
        };
        *tool = configure(ToolHandler(tool.clone())).0;
        Ok(self)
    }

    /// Changes each tool.
    #[must_use]
    pub fn configure_all(mut self, mut configure: impl FnMut(ToolHandler) -> ToolHandler) -> Self {
        for tool in self
            .0
            .iter_mut()
            .filter(|endpoint| endpoint.descriptor.is_tool())
        {
            *tool = configure(ToolHandler(tool.clone())).0;
        }
        self
    }
}

impl ToolSet for Group {
    fn __register(this: Arc<Self>, registration: &mut Registration) {
        registration.0.extend(Arc::unwrap_or_clone(this).0);
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Group ")?;
        f.debug_list()
            .entries(self.0.iter().map(Endpoint::key))
            .finish()
    }
}

pub fn collect_group(register: impl FnOnce(&mut Registration)) -> Group {
    let mut registration = Registration::default();
    register(&mut registration);
    Group(registration.0)
}

/// Unwraps a trait's server, so that its implementation can move into an `Arc` of its own.
pub fn unwrap_server<T>(server: Arc<T>, name: &str) -> T {
    Arc::into_inner(server).unwrap_or_else(|| {
        panic!("a method takes `self: Arc<Self>`, so share the implementation and not its server: write `{name}::from_arc(..)`")
    })
}
