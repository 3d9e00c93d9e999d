//! Validates a token's claims, whether from a JWT or from introspection.

use mcp_types::JsonObject;
use serde_json::Value;

use super::verifier::VerifyError;
use crate::principal::Principal;

#[derive(Default)]
pub(super) struct ClaimRules {
    /// Accepted in addition to the server's own URLs.
    pub(super) audiences: Vec<String>,
    pub(super) scope_claims: Option<Vec<String>>,
    /// Each pair is an issuer, and a client of it whose tokens need no `aud` or `sub`.
    pub(super) trusted_clients: Vec<(String, String)>,
}

impl ClaimRules {
    /// The caller, if `claims` are those of a bearer token for one of `audiences`.
    pub(super) fn principal(
        &self,
        issuer: &str,
        audiences: &[String],
        claims: JsonObject,
    ) -> Result<Principal, VerifyError> {
        self.check_audience(issuer, audiences, &claims)?;
        if let Some(sign) = find_non_access_token_claim(&claims) {
            return Err(VerifyError::invalid(format!(
                "the token is not an access token, as its `{sign}` shows"
            )));
        }
        if claims.get("cnf").is_some_and(|key| !key.is_null()) {
            return Err(VerifyError::invalid(
                "the token is bound to a key, and this server accepts only bearer tokens",
            ));
        }
        let subject = text(&claims, "sub").or(self.trusted_client(issuer, &claims));
        Ok(
            Principal::new(subject.ok_or_else(|| missing_claim_error("sub"))?)
                .with_issuer(issuer)
                .with_scopes(self.scopes(&claims))
                .with_claims(claims),
        )
    }

    /// Checked on every request, even for a cached token, because two servers can share a verifier.
    pub(super) fn check_audience(
        &self,
        issuer: &str,
        audiences: &[String],
        claims: &JsonObject,
    ) -> Result<(), VerifyError> {
        let is_match = |named: &Value| {
            (audiences.iter().chain(&self.audiences)).any(|audience| named == audience)
        };
        // A token with an audience is valid only for that audience, even from a trusted client.
        match claims.get("aud") {
            None | Some(Value::Null) if self.trusted_client(issuer, claims).is_some() => Ok(()),
            Some(named @ Value::String(_)) if is_match(named) => Ok(()),
            Some(Value::Array(named)) if named.iter().any(is_match) => Ok(()),
            Some(Value::String(_) | Value::Array(_)) => {
                Err(VerifyError::invalid("the token is for another audience"))
            }
            _ => Err(missing_claim_error("aud")),
        }
    }

    fn trusted_client<'a>(&self, issuer: &str, claims: &'a JsonObject) -> Option<&'a str> {
        text(claims, "client_id").filter(|client| {
            (self.trusted_clients.iter()).any(|it| it.0 == issuer && it.1 == *client)
        })
    }

    fn scopes(&self, claims: &JsonObject) -> Vec<String> {
        let values: Vec<_> = match &self.scope_claims {
            Some(names) => names
                .iter()
                .filter_map(|name| claim(claims, name))
                .collect(),
            None => Vec::from_iter(claims.get("scope").or_else(|| claims.get("scp"))),
        };
        let scopes = values.into_iter().flat_map(|value| match value {
            Value::String(scopes) => scopes.split_whitespace().collect(),
            Value::Array(scopes) => scopes.iter().filter_map(Value::as_str).collect(),
            _ => Vec::new(),
        });
        scopes.map(str::to_owned).collect()
    }
}

fn missing_claim_error(name: &str) -> VerifyError {
    VerifyError::invalid(format!("the token has no valid `{name}`"))
}

fn text<'a>(claims: &'a JsonObject, name: &str) -> Option<&'a str> {
    claims.get(name)?.as_str().filter(|text| !text.is_empty())
}

/// `name` is a claim's name, or a JSON Pointer.
fn claim<'a>(claims: &'a JsonObject, name: &str) -> Option<&'a Value> {
    let Some(pointer) = name.strip_prefix('/') else {
        return claims.get(name);
    };
    let (first, rest) = pointer.split_at(pointer.find('/').unwrap_or(pointer.len()));
    let first = first.replace("~1", "/").replace("~0", "~");
    claims.get(&first)?.pointer(rest)
}

/// Finds a claim that identifies an ID token or a refresh token.
///
/// Such a token's audience is the client id, which is often also the server's audience.
fn find_non_access_token_claim(claims: &JsonObject) -> Option<&'static str> {
    // Cognito has `token_use`, Keycloak `typ`, and introspection `token_type`.
    let is_other_token_type = |name: &&str| {
        let kind = text(claims, name).unwrap_or_default().to_ascii_lowercase();
        let kind = kind.strip_suffix("_token").unwrap_or(&kind);
        matches!(
            kind,
            "id" | "serialized-id" | "refresh" | "offline" | "logout"
        )
    };
    let has = |name: &&str| claims.contains_key(*name);
    // Okta prefixes `jti` with the token's type.
    let is_okta_id_token =
        has(&"ver") && text(claims, "jti").is_some_and(|id| id.starts_with("ID."));
    // Keycloak used to copy the nonce into access tokens, and those have scopes.
    let has_bare_nonce = has(&"nonce") && !["scope", "scp"].iter().any(has);
    (["token_use", "typ", "token_type"]
        .into_iter()
        .find(is_other_token_type))
    .or_else(|| ["at_hash", "c_hash", "s_hash"].into_iter().find(has))
    .or(is_okta_id_token.then_some("jti"))
    .or(has_bare_nonce.then_some("nonce"))
}
