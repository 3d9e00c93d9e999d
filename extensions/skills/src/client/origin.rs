//! The requests to the one server that a skill came from.

use std::collections::HashSet;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mcp_sdk::Client;
use mcp_sdk::message::Payload;
use mcp_sdk::types::{ReadResourceResult, Resource, ResourceContents};
use parking_lot::Mutex;
use serde_json::value::RawValue;

use super::cache::FileCache;
use super::error::SkillError;
use crate::entry::{Skill, SkillFile};
use crate::protocol::{DIRECTORY_READ, EXTENSION, GET, READ_DIRECTORY, quote};

/// The estimated overhead of a page or an entry, so that endless empty pages also reach the limit.
const OVERHEAD_BYTES: usize = 1024;

#[derive(Clone)]
pub(super) struct Origin {
    client: Client,
    cache: Arc<Mutex<FileCache>>,
    pub(super) allows_dynamic: bool,
    pub(super) max_list_bytes: usize,
}

impl Origin {
    pub(super) fn new(client: Client) -> Self {
        Self {
            client,
            cache: Arc::default(),
            allows_dynamic: false,
            max_list_bytes: 64 << 20,
        }
    }

    /// The server's settings for the extension.
    pub(super) fn get_settings(&self) -> Result<Payload, SkillError> {
        let unsupported =
            || SkillError::Unsupported(format!("the server does not declare {EXTENSION}"));
        self.client
            .connection()
            .extension(EXTENSION)
            .ok_or_else(unsupported)
    }

    pub(super) async fn get_entry(&self, uri: &str) -> Result<Skill, SkillError> {
        self.get_settings()?;
        let result: Payload = self
            .client
            .connection()
            .request(GET, build_uri_params(uri))
            .await?;
        let skill = parse_entry(
            result
                .get::<&RawValue>("skill")
                .map_or("null", RawValue::get),
        )?;
        // A server may normalize the URI, but not return another skill.
        let decode_uri = |uri| percent_encoding::percent_decode_str(uri).collect::<Vec<_>>();
        match decode_uri(skill.uri()).eq_ignore_ascii_case(&decode_uri(uri)) {
            true => Ok(skill),
            false => Err(SkillError::Invalid(format!(
                "asked for {}, the server described {}",
                quote(uri),
                quote(skill.uri())
            ))),
        }
    }

    pub(super) async fn read_directory(&self, uri: &str) -> Result<Vec<Resource>, SkillError> {
        if self.get_settings()?.get(DIRECTORY_READ) != Some(true) {
            return Err(SkillError::Unsupported(format!(
                "the server does not declare `{DIRECTORY_READ}`"
            )));
        }
        let (mut children, mut seen) = (Vec::new(), HashSet::new());
        let visit = |text: &str| {
            let child: Resource = serde_json::from_str(text).map_err(|error| {
                SkillError::Invalid(format!(
                    "a child of {} is not a resource: {error}",
                    quote(uri)
                ))
            })?;
            children.extend(seen.insert(child.uri.clone()).then_some(child));
            Ok(())
        };
        self.visit_list_entries(READ_DIRECTORY, build_uri_params(uri), "resources", visit)
            .await?;
        Ok(children)
    }

    /// Calls `visit` with the JSON of each entry in `member`, on every page.
    pub(super) async fn visit_list_entries(
        &self,
        method: &str,
        mut params: Payload,
        member: &str,
        mut visit: impl FnMut(&str) -> Result<(), SkillError>,
    ) -> Result<(), SkillError> {
        let (mut cursors, mut size) = (HashSet::new(), 0_usize);
        loop {
            let page: Payload = self.client.connection().request(method, &params).await?;
            let entries: Option<Vec<&RawValue>> = page.get(member).ok_or_else(|| {
                SkillError::Invalid(format!("the result of {method} has no array `{member}`"))
            })?;
            let entries = entries.unwrap_or_default();
            size = size.saturating_add(page.as_str().len() + OVERHEAD_BYTES * (entries.len() + 1));
            if size > self.max_list_bytes {
                let limit = self.max_list_bytes;
                return Err(SkillError::Declined(format!(
                    "the result of {method} is larger than {limit} bytes (`SkillsClient::max_list_bytes`)"
                )));
            }
            entries
                .into_iter()
                .try_for_each(|entry| visit(entry.get()))?;
            // Some servers return the last page's own cursor again.
            match page.get::<String>("nextCursor") {
                Some(cursor) if cursors.insert(cursor.clone()) => params.insert("cursor", cursor),
                _ => return Ok(()),
            }
        }
    }

    /// The bytes of `file`, if they match the manifest.
    pub(super) async fn fetch_verified(&self, file: &SkillFile) -> Result<Vec<u8>, SkillError> {
        let cached = self.cache.lock().get(file.digest());
        let bytes = match &cached {
            Some(bytes) => bytes.to_vec(),
            None => self.fetch(file.uri()).await?,
        };
        let (uri, size) = (quote(file.uri()), file.size());
        if bytes.len() as u64 != size {
            let actual_size = bytes.len();
            return Err(SkillError::Verification(format!(
                "{uri} has {actual_size} bytes, and its entry says {size}"
            )));
        }
        if cached.is_none() {
            if SkillFile::from_bytes(file.uri().to_owned(), &bytes) != *file {
                return Err(SkillError::Verification(format!(
                    "{uri} does not have the digest in its entry"
                )));
            }
            self.cache.lock().insert(file.digest(), &bytes);
        }
        Ok(bytes)
    }

    pub(super) async fn fetch(&self, uri: &str) -> Result<Vec<u8>, SkillError> {
        // Not `resources().read`, whose cache could return a file that a refreshed entry has replaced.
        let read = self
            .client
            .connection()
            .request("resources/read", build_uri_params(uri));
        let ReadResourceResult { mut contents, .. } = read.await?;
        if contents.len() > 1 {
            contents.retain(|part| match part {
                ResourceContents::Text(text) => text.uri == uri,
                ResourceContents::Blob(blob) => blob.uri == uri,
                _ => false,
            });
        }
        let invalid =
            |what| SkillError::Invalid(format!("the server read {} as {what}", quote(uri)));
        match contents.pop().filter(|_| contents.is_empty()) {
            Some(ResourceContents::Text(text)) => Ok(text.text.into_bytes()),
            Some(ResourceContents::Blob(blob)) => {
                (STANDARD.decode(blob.blob)).map_err(|_| invalid("a blob that is not Base64"))
            }
            _ => Err(invalid("something other than one text or blob")),
        }
    }
}

fn build_uri_params(uri: &str) -> Payload {
    Payload::new().with("uri", uri)
}

pub(super) fn parse_entry(text: &str) -> Result<Skill, SkillError> {
    serde_json::from_str(text).map_err(|error| {
        let uri = text
            .parse::<Payload>()
            .ok()
            .and_then(|entry| entry.get::<String>("uri"));
        let named = uri.map_or("a skill".to_owned(), |uri| quote(&uri));
        SkillError::Invalid(format!("the entry of {named} is not valid: {error}"))
    })
}
