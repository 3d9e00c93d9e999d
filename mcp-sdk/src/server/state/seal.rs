//! Request state: what a call needs in its next round, kept by the client in a form that it can
//! neither read nor change.
//!
//! The format is unpadded URL-safe Base64 of a version byte, a 4-byte key id, a 24-byte nonce, and
//! the XChaCha20-Poly1305 ciphertext of a JSON object. The associated data is the first five bytes
//! and a binding (`handler/binding.rs`).
//!
//! Version 1 holds the log from which a handler is re-executed. Version 2 names a suspended handler.
//! A replica that knows only version 1 rejects it, and so cannot execute that handler again.

use std::fmt;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use mcp_types::RpcError;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::handler::call::input_requests::ReplayLog;
use crate::runtime::{to_millis, unix_millis};
use mcp_protocol::json;

const REPLAY_VERSION: u8 = 1;
const SUSPENSION_VERSION: u8 = 2;
const MIN_SECRET_BYTES: usize = 32;
const UNKNOWN_KEY: &str = "is sealed with a key that this server lacks (`Server::key_ring`)";
const ALTERED: &str = "was altered, or belongs to another request or caller";

/// The keys that seal request state. Every replica needs the same ones.
///
/// To rotate with no failed call, first give all replicas the new secret through
/// [`also_open`](Self::also_open), then make it the first, and drop the old one after
/// [`Limits::answer_time`](crate::server::Limits::answer_time).
///
/// ```
/// use mcp_sdk::server::KeyRing;
///
/// // Make each secret with `openssl rand -hex 32`, and keep it out of the source.
/// let (new, old) = ("1".repeat(64), "2".repeat(64));
/// let keys = KeyRing::new(new)?.also_open(old)?;
/// # Ok::<(), mcp_sdk::server::KeyError>(())
/// ```
#[derive(Clone)]
pub struct KeyRing {
    sealing: Key,
    previous: Vec<Key>,
    replaced_ids: Vec<String>,
}

#[derive(Clone)]
struct Key {
    id: [u8; 4],
    cipher: XChaCha20Poly1305,
}

/// A secret is too short to be a key.
#[derive(Clone, Debug)]
pub struct KeyError {
    length: usize,
}

impl fmt::Display for KeyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the secret has {} bytes and needs {MIN_SECRET_BYTES}: make one with `openssl rand -hex 32`",
            self.length
        )
    }
}

impl std::error::Error for KeyError {}

impl Key {
    fn derive(secret: &[u8]) -> Self {
        let hash = |label: &str| -> [u8; 32] {
            Sha256::new()
                .chain_update(label)
                .chain_update(secret)
                .finalize()
                .into()
        };
        let [a, b, c, d, ..] = hash("mcp-sdk request state 1, id\0");
        Self {
            id: [a, b, c, d],
            cipher: XChaCha20Poly1305::new(&hash("mcp-sdk request state 1, key\0").into()),
        }
    }

    fn try_derive(secret: &[u8]) -> Result<Self, KeyError> {
        if secret.len() < MIN_SECRET_BYTES {
            Err(KeyError {
                length: secret.len(),
            })
        } else {
            Ok(Self::derive(secret))
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Sealed<R> {
    /// Milliseconds since 1970.
    expires: u64,
    recorded: R,
}

/// The content of request state version 2.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SuspensionState {
    /// The replica that runs the handler, and the address of its signals there.
    pub(crate) replica: String,
    pub(crate) address: String,
    pub(crate) round: u64,
    /// The scopes that the retry's caller must still have.
    pub(crate) scopes: Vec<String>,
}

/// Whether `state` starts with the byte of version 2.
pub(crate) fn is_suspension(state: &str) -> bool {
    let head = state
        .get(..4)
        .and_then(|head| URL_SAFE_NO_PAD.decode(head).ok());
    head.is_some_and(|head| head.first() == Some(&SUSPENSION_VERSION))
}

fn invalid_state(reason: &str) -> RpcError {
    RpcError::invalid_params(format!(
        "`requestState` {reason}: start the call again without it"
    ))
}

fn decode_state<T: DeserializeOwned>(plaintext: &[u8], expired: &str) -> Result<T, RpcError> {
    let Sealed { expires, recorded } =
        json::parse(plaintext).ok_or_else(|| invalid_state(ALTERED))?;
    match expires > unix_millis() {
        true => Ok(recorded),
        false => Err(invalid_state(expired)),
    }
}

impl KeyRing {
    /// Seals and opens with `secret`, which must be random and at least 32 bytes long.
    pub fn new(secret: impl AsRef<[u8]>) -> Result<Self, KeyError> {
        Ok(Self {
            sealing: Key::try_derive(secret.as_ref())?,
            previous: Vec::new(),
            replaced_ids: Vec::new(),
        })
    }

    /// Also opens what was sealed with `secret`.
    pub fn also_open(mut self, secret: impl AsRef<[u8]>) -> Result<Self, KeyError> {
        self.previous.push(Key::try_derive(secret.as_ref())?);
        Ok(self)
    }

    /// Declares that this key ring replaces a lost key, so that replicas with either key can run on
    /// one store during a rolling deployment. The error of a refused start has the `key_id`. What
    /// was sealed with the lost key does not open.
    #[must_use]
    pub fn replaces(mut self, key_id: impl Into<String>) -> Self {
        self.replaced_ids.push(key_id.into());
        self
    }

    /// The ids that identify the deployment, with that of the sealing key first. They are no secret.
    pub(crate) fn list_key_ids(&self) -> Vec<String> {
        let keys = std::iter::once(&self.sealing).chain(&self.previous);
        let ids = keys.map(|key| format!("{:08x}", u32::from_be_bytes(key.id)));
        ids.chain(self.replaced_ids.iter().cloned()).collect()
    }

    pub(crate) fn random() -> Self {
        Self {
            sealing: Key::derive(&mcp_protocol::random::generate_bytes::<32>()),
            previous: Vec::new(),
            replaced_ids: Vec::new(),
        }
    }

    pub(crate) fn seal_replay_log(
        &self,
        binding: &str,
        log: &ReplayLog,
        lifetime: Duration,
    ) -> Result<String, RpcError> {
        self.seal_state(REPLAY_VERSION, binding, log, lifetime)
    }

    pub(crate) fn open_replay_log(
        &self,
        binding: &str,
        state: &str,
    ) -> Result<ReplayLog, RpcError> {
        let plaintext = self.open_bytes(binding, state).map_err(|reason| match reason {
            // Another process sealed it, with its own random key.
            UNKNOWN_KEY if is_suspension(state) => RpcError::invalid_params(format!(
                "`requestState` {reason}, so its call cannot be resumed and is not executed again. Replicas must share a `Server::store`, unless the tool is marked `replay`"
            )),
            _ => invalid_state(reason),
        })?;
        decode_state(&plaintext, "has expired (`Limits::answer_time`)")
    }

    pub(crate) fn seal_suspension(
        &self,
        binding: &str,
        state: &SuspensionState,
        lifetime: Duration,
    ) -> Result<String, RpcError> {
        self.seal_state(SUSPENSION_VERSION, binding, state, lifetime)
    }

    /// Returns `None` if `state` was not sealed as version 2 for `binding`, and an error if it has
    /// expired.
    pub(crate) fn open_suspension(
        &self,
        binding: &str,
        state: &str,
    ) -> Option<Result<SuspensionState, RpcError>> {
        let plaintext = self.decrypt(SUSPENSION_VERSION, binding, state).ok()?;
        let expired = "has expired (`Limits::answer_time`). Its suspended call was dropped, and is not executed again: that needs `replay`, and `Server::store` does not keep it";
        Some(decode_state(&plaintext, expired))
    }

    fn seal_state(
        &self,
        version: u8,
        binding: &str,
        recorded: &impl Serialize,
        lifetime: Duration,
    ) -> Result<String, RpcError> {
        let expires = unix_millis().saturating_add(to_millis(lifetime));
        let sealed = self.encrypt(
            version,
            binding,
            &json::to_vec(&Sealed { expires, recorded }),
        );
        sealed.ok_or_else(|| RpcError::internal("the request state cannot be sealed"))
    }

    pub(crate) fn seal_bytes(&self, binding: &str, plain: &[u8]) -> Option<String> {
        self.encrypt(REPLAY_VERSION, binding, plain)
    }

    /// The error is the predicate of a sentence about `text`.
    pub(crate) fn open_bytes(&self, binding: &str, text: &str) -> Result<Vec<u8>, &'static str> {
        self.decrypt(REPLAY_VERSION, binding, text)
    }

    fn encrypt(&self, version: u8, binding: &str, plain: &[u8]) -> Option<String> {
        let head = [&[version][..], &self.sealing.id].concat();
        let nonce = mcp_protocol::random::generate_bytes::<24>();
        let payload = Payload {
            msg: plain,
            aad: &[&head, binding.as_bytes()].concat(),
        };
        let sealed = self.sealing.cipher.encrypt(&nonce.into(), payload).ok()?;
        Some(URL_SAFE_NO_PAD.encode([&head[..], &nonce, &sealed].concat()))
    }

    fn decrypt(&self, version: u8, binding: &str, text: &str) -> Result<Vec<u8>, &'static str> {
        let bytes = URL_SAFE_NO_PAD.decode(text).map_err(|_| ALTERED)?;
        let Some((head @ [REPLAY_VERSION | SUSPENSION_VERSION, id @ ..], rest)) =
            bytes.split_first_chunk::<5>()
        else {
            return Err(ALTERED);
        };
        let (nonce, sealed) = rest.split_first_chunk::<24>().ok_or(ALTERED)?;
        let mut keys = std::iter::once(&self.sealing).chain(&self.previous);
        let key = keys.find(|key| key.id == *id);
        let key = key.ok_or(UNKNOWN_KEY)?;
        if head[0] != version {
            return Err(ALTERED);
        }
        let payload = Payload {
            msg: sealed,
            aad: &[head, binding.as_bytes()].concat(),
        };
        key.cipher
            .decrypt(&(*nonce).into(), payload)
            .map_err(|_| ALTERED)
    }
}

impl fmt::Debug for KeyRing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyRing")
            .field("keys", &(self.previous.len() + 1))
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use mcp_auth::Principal;

    use mcp_types::ProtocolVersion;

    use super::*;
    use crate::handler::binding::{compute_replay_binding, compute_suspension_binding};
    use crate::handler::call::input_requests::digest;
    use crate::handler::caller::{Caller, format_owner};
    use crate::handler::context::{Context, Environment};
    use mcp_protocol::envelope::{Incoming, Request};
    use serde_json::json;

    /// Sealed with libsodium, to expire in the year 3000.
    const FORMAT_1: &str = "AZmp_xYAAQIDBAUGBwgJCgsMDQ4PEBESExQVFhd8tyux9t-IIFfqaJlRjkRf5sVkTHtdIgfpqh0Uk5Tel65ICufCbqzksEEIeoK9cTmk5JhVxSKVgWJYk50znB3rkZ6WJ25DPjIZzh6M_Lp_u7gnC3af6r6lET2YuJ39xz22yImcWsUf3dBobGQN4tUJHrBnQcbqV9aQZSez6tgZ8Cyyrjrhs1CttnpJYqXpzkcMIQ5yMXBn";

    /// Sealed with libsodium, to expire in the year 3000.
    const FORMAT_2: &str = "Apmp_xYAAQIDBAUGBwgJCgsMDQ4PEBESExQVFhd8tyux9t-IIFfqaJlRjkRf5sVkTHtdIgfpqh0Uk5Tel65ICufCbqz3ploBd8PmKCHx_t8LgmHLx0Nwip9Yk2flycT8ZUNhExhppWGXjb4-qeRgGTrWxvmnA2aAnsL3Wa8B_Nkug8huWb5NvLRORg";

    fn binding_for(subject: &str) -> String {
        compute_replay_binding(&context_for(subject))
    }

    fn context_for(subject: &str) -> Context {
        let call = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"delete","arguments":{"b":"x","a":1}}}"#;
        let Ok(Incoming::Request(request)) = Incoming::parse(call.to_owned()) else {
            panic!("a request")
        };
        let mut caller = Caller::new(ProtocolVersion::LATEST);
        caller.principal = Some(Principal::new(subject).with_issuer("idp"));
        Context::without_stream(&Default::default(), request, caller)
    }

    #[test]
    fn the_binding_is_the_digest_of_the_parsed_arguments() {
        for arguments in [
            r#"{ "z": [1.50, -0, 1e2, 18446744073709551616, true, null], "a": {}, "a": [] }"#,
            r#"{"\u0062": "\/\u00e9\u001f\ud83e\udd80", "é": "\n", "B": {"y": 1, "x": ""}}"#,
            r#"{"n": 1e999}"#,
            "7",
        ] {
            for mount_path in [vec![], vec![2, 0]] {
                let mut request = Request::placeholder();
                request.set_arguments(arguments);
                let parsed = serde_json::from_str::<serde_json::Value>(arguments);
                let owner = format_owner(None);
                let mut call = json!([owner, "", "", parsed.map_err(|_| arguments)]);
                if !mount_path.is_empty() {
                    call = json!([call, mount_path]);
                }
                let environment = Environment {
                    mount_path,
                    ..Environment::default()
                };
                let caller = Caller::new(ProtocolVersion::LATEST);
                let cx = Context::without_stream(&environment.into(), request, caller);
                assert_eq!(compute_replay_binding(&cx), digest(&call), "{arguments}");
            }
        }
    }

    #[test]
    fn state_of_format_1_opens_whole_for_its_principal_alone() {
        let keys = KeyRing::new([0; 32])
            .unwrap()
            .also_open("0123456789abcdef".repeat(2))
            .unwrap();
        let asked = digest(&json!({"params": {}, "method": "roots/list"}));
        let expected = json!({"asked": {"where": asked}, "answers": {"where": {"roots": []}}, "memos": {"run": "7"}});
        assert_eq!(
            json!(keys.open_replay_log(&binding_for("ada"), FORMAT_1).unwrap()),
            expected
        );
        assert!(keys.open_replay_log(&binding_for("eve"), FORMAT_1).is_err());
    }

    #[test]
    fn state_of_format_2_opens_whole_for_its_principal_alone_and_never_as_format_1() {
        let keys = KeyRing::new("0123456789abcdef".repeat(2)).unwrap();
        let binding_for = |subject| {
            let cx = context_for(subject);
            compute_suspension_binding("bank", cx.incoming_request(), cx.caller())
        };
        let expected = SuspensionState {
            replica: "r".to_owned(),
            address: "a".to_owned(),
            round: 3,
            scopes: vec!["pay".to_owned()],
        };
        assert_eq!(
            keys.open_suspension(&binding_for("ada"), FORMAT_2),
            Some(Ok(expected))
        );
        assert_eq!(keys.open_suspension(&binding_for("eve"), FORMAT_2), None);
        assert!(keys.open_replay_log(&binding_for("ada"), FORMAT_2).is_err());
    }

    #[test]
    fn a_short_secret_is_rejected() {
        assert!(
            KeyRing::new("hunter2")
                .unwrap_err()
                .to_string()
                .contains("has 7 bytes")
        );
    }
}
