//! Builds a [`User`] from an ID token and the provider's user endpoints.

use mcp_sdk::types::JsonObject;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::settings::{Provider, ProviderKind};
use super::transport::{ProviderError, Transport};
use crate::access::{Access, Condition};
use crate::crypto::{decode_base64, get_unix_time};
use crate::user::User;

const MAX_CLOCK_SKEW_SECONDS: f64 = 300.0;
/// Claims that describe an ID token instead of its user.
const TOKEN_CLAIMS: [&str; 8] = ["at_hash", "aud", "azp", "exp", "iat", "iss", "nbf", "nonce"];

pub(super) struct IdentitySource<'a> {
    pub(super) settings: &'a Provider,
    pub(super) transport: &'a Transport,
    pub(super) user_url: Option<&'a Url>,
    pub(super) access_token: &'a str,
    pub(super) id_token: Option<&'a str>,
}

impl IdentitySource<'_> {
    pub(super) async fn fetch_user(&self, access: &Access) -> Result<User, ProviderError> {
        let kind = self.settings.kind;
        let mut claims = self.id_token.and_then(decode_claims).unwrap_or_default();
        claims.retain(|name, _| !TOKEN_CLAIMS.contains(&name.as_str()));
        // An Entra access token may be for an API other than the user endpoint.
        let Some(user_url) = self.user_url.filter(|_| kind != ProviderKind::Entra) else {
            return build_user(kind, claims);
        };
        let fields: Option<JsonObject> = self
            .transport
            .get_json(user_url, Some(self.access_token))
            .await?;
        let fields = fields
            .ok_or_else(|| ProviderError::Unavailable(format!("{user_url} was not found")))?;
        if self.id_token.is_some() && fields.get("sub") != claims.get("sub") {
            let reason = format!("{user_url} and the ID token have different values of `sub`");
            return Err(ProviderError::Unavailable(reason));
        }
        claims.extend(fields);
        let mut user = build_user(kind, claims)?;
        if kind == ProviderKind::GitHub {
            self.add_github_details(&mut user, user_url, access).await?;
        }
        Ok(user)
    }

    async fn add_github_details(
        &self,
        user: &mut User,
        user_url: &Url,
        access: &Access,
    ) -> Result<(), ProviderError> {
        #[derive(Deserialize)]
        struct Email {
            email: String,
            verified: bool,
        }
        #[derive(Deserialize)]
        struct Membership {
            state: String,
        }
        let build_url = |segments: &[&str]| {
            let mut url = user_url.clone();
            url.path_segments_mut()
                .expect("an HTTP URL has a path")
                .extend(segments);
            url
        };
        let token = Some(self.access_token);
        if self
            .settings
            .scopes
            .iter()
            .any(|scope| scope == "user:email" || scope == "user")
        {
            let emails: Option<Vec<Email>> = self
                .transport
                .get_json(&build_url(&["emails"]), token)
                .await?;
            for Email { email, .. } in emails.into_iter().flatten().filter(|email| email.verified) {
                add_verified_email(user, email);
            }
        }
        for condition in access.conditions() {
            let Condition::Organization(name) = condition else {
                continue;
            };
            let url = build_url(&["memberships", "orgs", name]);
            let membership: Option<Membership> = self.transport.get_json(&url, token).await?;
            // An invitation that has not been accepted has the state `pending`.
            if membership.is_some_and(|membership| membership.state == "active") {
                user.organizations.push(name.clone());
            }
        }
        Ok(())
    }
}

fn build_user(kind: ProviderKind, claims: JsonObject) -> Result<User, ProviderError> {
    let get_text = |name: &str| match claims.get(name)? {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let id_claims: &[&str] = match kind {
        ProviderKind::Entra => &["oid"],
        ProviderKind::Google | ProviderKind::OpenId => &["sub"],
        ProviderKind::GitHub | ProviderKind::Plain => &["sub", "id"],
    };
    let id = id_claims.iter().find_map(|name| get_text(name));
    let id = id.ok_or_else(|| {
        ProviderError::Unavailable(format!("the user has none of the fields {id_claims:?}"))
    })?;
    let mut user = User {
        id,
        ..User::default()
    };
    // Cognito writes this boolean as a string.
    let is_verified = claims
        .get("email_verified")
        .is_some_and(|value| value == true || value == "true");
    if let Some(email) = get_text("email").filter(|_| is_verified && kind != ProviderKind::Entra) {
        add_verified_email(&mut user, email);
    }
    match kind {
        ProviderKind::GitHub | ProviderKind::Plain => {
            user.login = get_text("login").or(get_text("username"))
        }
        ProviderKind::Entra => user.organizations.extend(get_text("tid")),
        // A personal Google account keeps a company's verified address after its owner leaves.
        ProviderKind::Google => {
            user.organizations.extend(get_text("hd"));
            user.verified_domains.clone_from(&user.organizations);
        }
        ProviderKind::OpenId => {}
    }
    Ok(User { claims, ..user })
}

fn add_verified_email(user: &mut User, email: String) {
    let domain = email.rsplit_once('@').map(|(_, domain)| domain.to_owned());
    user.verified_domains.extend(domain);
    user.verified_emails.push(email);
}

/// The token came straight from the token endpoint, so TLS authenticates it in place of its
/// signature (OpenID Connect Core, section 3.1.3.7).
fn decode_claims(id_token: &str) -> Option<JsonObject> {
    serde_json::from_slice(&decode_base64(id_token.split('.').nth(1)?)?).ok()
}

pub(super) fn validate_id_token(
    settings: &Provider,
    issuer: &str,
    id_token: Option<&str>,
    nonce: &str,
) -> Result<(), ProviderError> {
    let claims = id_token.and_then(decode_claims);
    let claims = claims.ok_or_else(|| {
        ProviderError::Unavailable("the token response has no valid `id_token`".into())
    })?;
    let claims = Value::Object(claims);
    let issuer = issuer.replace("{tenantid}", claims["tid"].as_str().unwrap_or_default());
    // Google also writes its issuer without the scheme.
    let is_google_alias =
        settings.kind == ProviderKind::Google && claims["iss"] == "accounts.google.com";
    let audiences = claims["aud"]
        .as_array()
        .map_or(std::slice::from_ref(&claims["aud"]), Vec::as_slice);
    let earliest_expiry = get_unix_time() as f64 - MAX_CLOCK_SKEW_SECONDS;
    let checks = [
        ("iss", claims["iss"] == issuer || is_google_alias),
        (
            "aud",
            audiences
                .iter()
                .any(|audience| *audience == settings.client_id),
        ),
        ("nonce", claims["nonce"] == nonce),
        (
            "exp",
            claims["exp"]
                .as_f64()
                .is_some_and(|expiry| expiry > earliest_expiry),
        ),
    ];
    match checks.into_iter().find(|(_, is_valid)| !is_valid) {
        Some((name, _)) => Err(ProviderError::Unavailable(format!(
            "the ID token has an unexpected `{name}`: {}",
            claims[name]
        ))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::crypto::{encode_base64, encode_json};

    fn parse_user(kind: ProviderKind, claims: Value) -> User {
        build_user(kind, serde_json::from_value(claims).unwrap()).unwrap()
    }

    #[test]
    fn a_google_domain_comes_from_the_workspace_and_not_from_the_address() {
        let mut claims = json!({"sub": "1", "email": "ada@acme.test", "email_verified": true});
        assert!(
            parse_user(ProviderKind::Google, claims.clone())
                .verified_domains
                .is_empty()
        );
        claims["hd"] = "acme.test".into();
        let user = parse_user(ProviderKind::Google, claims);
        assert_eq!(user.verified_domains, ["acme.test"]);
        assert_eq!(user.organizations, ["acme.test"]);
    }

    #[test]
    fn an_entra_user_has_an_object_id_a_tenant_and_no_verified_address() {
        let claims = json!({"sub": "pairwise", "oid": "o", "tid": "t", "email": "a@b.test", "email_verified": true});
        let user = parse_user(ProviderKind::Entra, claims);
        assert_eq!(
            (user.id(), &user.organizations[..]),
            ("o", &["t".to_owned()][..])
        );
        assert!(user.verified_emails.is_empty() && user.login.is_none());
    }

    #[test]
    fn an_unverified_address_is_ignored() {
        let user = parse_user(
            ProviderKind::OpenId,
            json!({"sub": "1", "email": "ada@acme.test"}),
        );
        assert!(user.verified_emails.is_empty() && user.verified_domains.is_empty());
    }

    #[test]
    fn each_claim_of_an_id_token_is_validated() {
        let provider = Provider::entra("organizations", "client", "secret");
        let validate = |claims: &Value| {
            let token = format!("e30.{}.", encode_base64(encode_json(claims)));
            validate_id_token(
                &provider,
                "https://issuer.test/{tenantid}",
                Some(&token),
                "n",
            )
        };
        let valid = json!({"iss": "https://issuer.test/t", "tid": "t", "aud": ["client"], "nonce": "n", "exp": get_unix_time()});
        validate(&valid).unwrap();
        for name in ["iss", "aud", "nonce", "exp"] {
            let mut claims = valid.clone();
            claims[name] = 1.into();
            assert!(validate(&claims).unwrap_err().to_string().contains(name));
        }
    }
}
