//! How a server sends webhooks.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

pub(super) type AddressRule = Arc<dyn Fn(IpAddr) -> bool + Send + Sync>;

/// The settings of delivery by webhook, for [`Events::webhooks`](crate::Events::webhooks).
///
/// A webhook is sent only to an `https` URL that has confirmed the subscription, at an address that is
/// globally routable. No redirect is followed, and no proxy is used.
#[derive(Clone)]
#[must_use = "pass it to `Events::webhooks`"]
pub struct Webhooks {
    pub(super) also_allowed: Option<AddressRule>,
    pub(super) root_certificates: Vec<Vec<u8>>,
    pub(super) max_lifetime: Duration,
    pub(super) retry_delays: Vec<Duration>,
    pub(super) subscriptions: usize,
    pub(super) subscriptions_per_principal: usize,
}

impl Webhooks {
    /// Creates the default settings.
    pub fn new() -> Self {
        Self {
            also_allowed: None,
            root_certificates: Vec::new(),
            max_lifetime: Duration::from_secs(24 * 3600),
            retry_delays: [1, 5, 60, 600].map(Duration::from_secs).into(),
            subscriptions: 1000,
            subscriptions_per_principal: 100,
        }
    }

    /// Also sends to the addresses that `is_allowed` accepts, such as those of a private network.
    /// Every subscriber can then make the server post to them.
    pub fn allow_addresses(
        mut self,
        is_allowed: impl Fn(IpAddr) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.also_allowed = Some(Arc::new(is_allowed));
        self
    }

    /// Trusts the certificate authorities in `pem`, besides those of the system.
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.root_certificates.push(pem.into());
        self
    }

    /// The maximum lifetime of a subscription without a refresh. The default is 24 hours. Without a
    /// shared store it is 10 minutes at most, since a restart then loses subscriptions.
    pub fn max_lifetime(mut self, lifetime: Duration) -> Self {
        self.max_lifetime = lifetime;
        self
    }

    /// The delays between the attempts of one delivery. After the last, the subscriber receives a
    /// gap. The default is 1, 5, 60 and 600 seconds.
    pub fn retry_delays(mut self, delays: impl IntoIterator<Item = Duration>) -> Self {
        let max_delay = Duration::from_secs(24 * 3600);
        self.retry_delays = delays
            .into_iter()
            .map(|delay| delay.min(max_delay))
            .collect();
        self
    }

    /// The maximum number of subscriptions of one event. The default is 1,000.
    pub fn subscriptions(mut self, limit: usize) -> Self {
        self.subscriptions = limit;
        self
    }

    /// The maximum for one principal and one event. The default is 100.
    pub fn subscriptions_per_principal(mut self, limit: usize) -> Self {
        self.subscriptions_per_principal = limit;
        self
    }
}

impl Default for Webhooks {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Webhooks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Webhooks")
            .field("max_lifetime", &self.max_lifetime)
            .field("retry_delays", &self.retry_delays)
            .finish_non_exhaustive()
    }
}
