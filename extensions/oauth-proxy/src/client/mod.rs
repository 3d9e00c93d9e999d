//! The hosts that sign users in: their registrations, metadata documents and redirect URIs.

pub(crate) mod metadata_document;
pub(crate) mod redirect_uri;
pub(crate) mod registration;
