//! Access tokens that are JWTs (RFC 9068).

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::crypto::{CryptoProvider, aws_lc};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Header, Validation};
use mcp_types::JsonObject;
use serde::Deserialize;
use serde_json::Value;

use super::claims::ClaimRules;
use super::key_set::{KeySet, Keys};
use super::token_cache::TokenCache;
use super::verifier::{Verifier, VerifyError};
use crate::Principal;
use crate::http_client::OAuthHttpClient;

/// The capacity of the cache of verified tokens.
const VERIFIED_TOKEN_CAPACITY: usize = 10_000;

/// A signature algorithm. There is no `none`, and none with a shared secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Algorithm {
    /// RSA PKCS #1 v1.5 with SHA-256.
    Rs256,
    /// RSA PKCS #1 v1.5 with SHA-384.
    Rs384,
    /// RSA PKCS #1 v1.5 with SHA-512.
    Rs512,
    /// RSA-PSS with SHA-256.
    Ps256,
    /// RSA-PSS with SHA-384.
    Ps384,
    /// RSA-PSS with SHA-512.
    Ps512,
    /// ECDSA on P-256.
    Es256,
    /// ECDSA on P-384.
    Es384,
    /// Ed25519.
    EdDsa,
}

impl Algorithm {
    fn from_header(header: &Header) -> Option<Self> {
        use jsonwebtoken::Algorithm as Named;
        Some(match header.alg {
            Named::RS256 => Self::Rs256,
            Named::RS384 => Self::Rs384,
            Named::RS512 => Self::Rs512,
            Named::PS256 => Self::Ps256,
            Named::PS384 => Self::Ps384,
            Named::PS512 => Self::Ps512,
            Named::ES256 => Self::Es256,
            Named::ES384 => Self::Es384,
            Named::EdDSA => Self::EdDsa,
            _ => return None,
        })
    }
}

/// A [`Verifier`] for JWTs that an issuer signs with its published keys.
///
/// It checks the signature, `iss`, `aud`, `exp` and `nbf`. The [`Principal`] has the token's `sub`,
/// the scopes in `scope` or `scp`, and all its claims. A token that is bound to a key (`cnf`) is
/// rejected, since it comes without the proof, and so is one that shows itself to be an ID token.
///
/// The keys are found through the issuer's metadata at the first request. They are fetched again
/// when they are old or a token names a new one, at most once a second. While the issuer cannot be
/// reached, known keys serve for another hour, and other tokens get 503.
///
/// A token's signature is checked once for each fetch of the keys, and its `exp` and `aud` at every
/// request.
#[must_use = "give the verifier to `Protection::new`"]
pub struct JwtVerifier {
    /// Never empty.
    issuers: Vec<KeySet>,
    rules: ClaimRules,
    algorithms: Option<Vec<Algorithm>>,
    leeway: Duration,
    max_key_age: Duration,
    verified: TokenCache<VerifiedToken>,
    http_client: OAuthHttpClient,
}

/// A token that has passed every check.
#[derive(Clone)]
struct VerifiedToken {
    principal: Principal,
    /// The key set that verified the signature.
    keys: Arc<Keys>,
}

impl JwtVerifier {
    /// Accepts tokens from `issuer`, which must equal their `iss` exactly.
    pub fn new(issuer: impl Into<String>) -> Self {
        // jsonwebtoken panics if another crate enables a second provider and none is installed.
        if CryptoProvider::try_get_default().is_none() {
            let _ = aws_lc::DEFAULT_PROVIDER.install_default();
        }
        Self {
            issuers: vec![KeySet::new(issuer.into())],
            rules: ClaimRules::default(),
            algorithms: None,
            leeway: Duration::from_secs(30),
            max_key_age: Duration::from_secs(5 * 60),
            verified: TokenCache::new(Duration::MAX, VERIFIED_TOKEN_CAPACITY),
            http_client: OAuthHttpClient::new(Duration::from_secs(4)),
        }
    }

    /// Also accepts tokens from another issuer. Each has its own keys and subjects.
    pub fn or_issuer(mut self, issuer: impl Into<String>) -> Self {
        self.issuers.push(KeySet::new(issuer.into()));
        self
    }

    /// The JWKS URL of the most recently added issuer, if its metadata does not name one.
    pub fn jwks_uri(mut self, url: impl Into<String>) -> Self {
        if let Some(last) = self.issuers.last_mut() {
            last.address = Some(url.into());
        }
        self
    }

    /// Accepts this `aud` in addition to the server's URL, for an issuer with its own identifier
    /// for the server.
    pub fn audience(mut self, audience: impl Into<String>) -> Self {
        self.rules.audiences.push(audience.into());
        self
    }

    /// Accepts a token without `aud` or `sub` if its `client_id` is this client of the most
    /// recently added issuer, as Cognito's machine tokens require.
    ///
    /// Any other server that gets such a token can use it here, so give the client no other use. A
    /// token that names another audience is still rejected. With no `sub`, the client is the subject.
    pub fn trust_client(mut self, client_id: impl Into<String>) -> Self {
        if let Some(last) = self.issuers.last() {
            let client = (last.issuer.clone(), client_id.into());
            self.rules.trusted_clients.push(client);
        }
        self
    }

    /// Reads the caller's scopes from all of these claims, instead of `scope` or `scp`.
    ///
    /// A claim holds an array, or words with spaces between them. A name that starts with a slash is
    /// a JSON Pointer, such as `/realm_access/roles`.
    pub fn scope_claims(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.rules.scope_claims = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Accepts only these algorithms. The default is every [`Algorithm`].
    pub fn algorithms(mut self, algorithms: impl IntoIterator<Item = Algorithm>) -> Self {
        self.algorithms = Some(algorithms.into_iter().collect());
        self
    }

    /// The tolerated clock skew, up to one day. The default is 30 seconds.
    pub fn leeway(mut self, leeway: Duration) -> Self {
        self.leeway = leeway.min(Duration::from_secs(24 * 60 * 60));
        self
    }

    /// How long keys are cached, and so how long a withdrawn key is still accepted. The default is
    /// five minutes.
    pub fn max_key_age(mut self, age: Duration) -> Self {
        self.max_key_age = age;
        self
    }

    /// Uses this reqwest client to reach the issuers, for a proxy or certificates.
    pub fn http_client(mut self, client: reqwest::Client) -> Self {
        self.http_client.use_client(client);
        self
    }

    /// Returns the cached principal, if `token` is unexpired and the key set has not been
    /// refetched.
    async fn get_cached_principal(&self, token: &str, audiences: &[String]) -> Option<Principal> {
        let VerifiedToken { principal, keys } = self.verified.get(token)?;
        let (issuer, claims) = (principal.issuer()?, principal.claims());
        let end = claims.get("exp").and_then(Value::as_f64)? + self.leeway.as_secs() as f64;
        self.rules.check_audience(issuer, audiences, claims).ok()?;
        let set = self.issuers.iter().find(|set| set.issuer == issuer)?;
        let current = set.cached(&self.http_client, self.max_key_age).await?;
        let is_live = jsonwebtoken::get_current_timestamp() as f64 <= end;
        (is_live && Arc::ptr_eq(&keys, &current)).then_some(principal)
    }

    /// Runs the checks that need no key, so that a token that fails them triggers no JWKS fetch.
    fn check_unverified(&self, token: &str) -> Result<(Header, &KeySet), VerifyError> {
        #[derive(Deserialize)]
        struct Claimed {
            iss: Option<String>,
        }
        let unverified = jsonwebtoken::dangerous::insecure_decode::<Claimed>(token)
            .map_err(|_| VerifyError::invalid("the token is not a signed JWT"))?;
        let header = unverified.header;
        if !Algorithm::from_header(&header).is_some_and(|used| {
            self.algorithms
                .as_ref()
                .is_none_or(|allowed| allowed.contains(&used))
        }) {
            return Err(VerifyError::invalid("the token's algorithm is not allowed"));
        }
        // Issuers sign grants, logout tokens and more with the same keys.
        let kind = header.typ.as_deref().unwrap_or("jwt").to_ascii_lowercase();
        if !matches!(kind.trim_start_matches("application/"), "jwt" | "at+jwt") {
            return Err(VerifyError::invalid("the token is not an access token"));
        }
        let keys = self
            .issuers
            .iter()
            .find(|keys| Some(&keys.issuer) == unverified.claims.iss.as_ref());
        Ok((
            header,
            keys.ok_or_else(|| VerifyError::invalid("the token is from another issuer"))?,
        ))
    }
}

impl Verifier for JwtVerifier {
    async fn verify(&self, token: &str, audiences: &[String]) -> Result<Principal, VerifyError> {
        if let Some(principal) = self.get_cached_principal(token, audiences).await {
            return Ok(principal);
        }
        let (header, set) = self.check_unverified(token)?;
        let mut rules = Validation::new(header.alg);
        rules.set_required_spec_claims(&["exp", "iss"]);
        rules.set_issuer(&[&set.issuer]);
        // `ClaimRules` checks the audience.
        rules.validate_aud = false;
        (rules.leeway, rules.validate_nbf) = (self.leeway.as_secs(), true);

        let cached = set.cached(&self.http_client, self.max_key_age).await;
        let decoded = |keys: Arc<Keys>| Some((decode(token, &header, &keys, &rules)?, keys));
        let (claims, keys) = match cached.and_then(decoded) {
            Some(outcome) => outcome,
            None => {
                decoded(set.fetch_current(&self.http_client).await?).ok_or_else(bad_signature)?
            }
        };
        let principal = self.rules.principal(&set.issuer, audiences, claims?)?;
        // Only valid tokens are cached, so that invalid ones cannot evict them.
        let verified = VerifiedToken {
            principal: principal.clone(),
            keys,
        };
        self.verified.insert(token, verified);
        Ok(principal)
    }

    fn issuers(&self) -> Vec<String> {
        self.issuers
            .iter()
            .map(|keys| keys.issuer.clone())
            .collect()
    }
}

fn bad_signature() -> VerifyError {
    VerifyError::invalid("no key of the issuer has signed the token")
}

/// `None` if the token may be from a key that is newer than `keys`.
fn decode(
    token: &str,
    header: &Header,
    keys: &Keys,
    rules: &Validation,
) -> Option<Result<JsonObject, VerifyError>> {
    let mut is_known = false;
    for key in keys.for_token(header) {
        is_known = header.kid.is_some();
        let error = match jsonwebtoken::decode(token, &key.public, rules) {
            Ok(token) => return Some(Ok(token.claims)),
            Err(error) => error,
        };
        return Some(Err(VerifyError::invalid(match error.kind() {
            ErrorKind::InvalidSignature => continue,
            ErrorKind::ExpiredSignature => "the token has expired".to_owned(),
            ErrorKind::ImmatureSignature => "the token is not valid yet".to_owned(),
            ErrorKind::MissingRequiredClaim(name) | ErrorKind::InvalidClaimFormat(name) => {
                format!("the token has no valid `{name}`")
            }
            _ => "the token is not a valid JWT".to_owned(),
        })));
    }
    is_known.then(|| Err(bad_signature()))
}

impl fmt::Debug for JwtVerifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JwtVerifier")
            .field("issuers", &self.issuers())
            .finish_non_exhaustive()
    }
}
