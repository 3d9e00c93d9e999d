//! Messages from the server. The [`dispatcher`] routes each one, and the [`responder`] passes
//! requests through [`input`] to the user's [`handlers`].

pub(crate) mod dispatcher;
pub(crate) mod handlers;
pub(crate) mod input;
pub(crate) mod responder;
