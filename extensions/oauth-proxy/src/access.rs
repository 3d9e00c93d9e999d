//! Who may sign in, and with which scopes.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::user::User;

/// Who may sign in, and with which of this server's scopes.
///
/// The rules are evaluated at each sign-in and at each refresh of a token, so a user who leaves an
/// organization loses access when their access token expires.
///
/// ```
/// use mcp_oauth_proxy::Access;
///
/// let members = Access::organization("acme").scopes(["notes:read"]);
/// let access = members.or(Access::logins(["ada"]).scopes(["notes:read", "notes:write"]));
/// ```
#[derive(Clone)]
#[must_use = "pass it to `OAuthProxy::new`"]
pub struct Access {
    rules: Vec<Rule>,
}

#[derive(Clone)]
struct Rule {
    condition: Condition,
    scopes: BTreeSet<String>,
}

#[derive(Clone)]
pub(crate) enum Condition {
    Anyone,
    Organization(String),
    Domain(String),
    Ids(Vec<String>),
    Logins(Vec<String>),
    Emails(Vec<String>),
    Function(Arc<dyn Fn(User) -> BoxFuture<'static, Result<bool, String>> + Send + Sync>),
}

impl Access {
    /// Admits everyone who has an account at the provider.
    pub fn anyone() -> Self {
        Self::from_condition(Condition::Anyone)
    }

    /// Admits the members of a GitHub organization (by name), a Google Workspace (by domain) or an
    /// Entra tenant (by id).
    pub fn organization(name: impl Into<String>) -> Self {
        Self::from_condition(Condition::Organization(name.into()))
    }

    /// Admits users with a verified email address in `domain`, excluding its subdomains. At Google
    /// the account must be managed by that domain's Workspace.
    pub fn domain(domain: impl Into<String>) -> Self {
        Self::from_condition(Condition::Domain(domain.into()))
    }

    /// Admits the users with these [ids](User::id).
    pub fn ids(ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::from_condition(Condition::Ids(ids.into_iter().map(Into::into).collect()))
    }

    /// Admits the users who currently have these [logins](User::login).
    pub fn logins(logins: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::from_condition(Condition::Logins(
            logins.into_iter().map(Into::into).collect(),
        ))
    }

    /// Admits the users with these [verified email addresses](User::verified_emails).
    pub fn emails(emails: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::from_condition(Condition::Emails(
            emails.into_iter().map(Into::into).collect(),
        ))
    }

    /// Admits the users for whom `is_admitted` returns `Ok(true)`. An error is an outage: it fails
    /// a new sign-in, and signs nobody out.
    pub fn function<F, E>(is_admitted: impl Fn(User) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<bool, E>> + Send + 'static,
        E: fmt::Display,
    {
        Self::from_condition(Condition::Function(Arc::new(move |user| {
            let result = is_admitted(user);
            Box::pin(async { result.await.map_err(|error| error.to_string()) })
        })))
    }

    /// Allows these scopes to every user whom this value admits. A token has those of them that its
    /// client requested, or all of them if the client requested none.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let scopes: Vec<String> = scopes.into_iter().map(Into::into).collect();
        for rule in &mut self.rules {
            rule.scopes.extend(scopes.iter().cloned());
        }
        self
    }

    /// Also admits the users of `other`. A user who matches both is allowed the scopes of both.
    pub fn or(mut self, other: Self) -> Self {
        self.rules.extend(other.rules);
        self
    }

    fn from_condition(condition: Condition) -> Self {
        let scopes = BTreeSet::new();
        let rules = vec![Rule { condition, scopes }];
        Self { rules }
    }

    pub(crate) fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.rules.iter().map(|rule| &rule.condition)
    }

    pub(crate) fn list_scopes(&self) -> BTreeSet<String> {
        let scopes = self.rules.iter().flat_map(|rule| &rule.scopes);
        scopes.cloned().collect()
    }

    /// Returns the scopes that `user` is allowed, or `None` if no rule admits them.
    pub(crate) async fn evaluate(&self, user: &User) -> Result<Option<BTreeSet<String>>, String> {
        let contains = |list: &[String], value: &String| {
            list.iter().any(|item| item.eq_ignore_ascii_case(value))
        };
        let mut allowed_scopes: Option<BTreeSet<String>> = None;
        for Rule { condition, scopes } in &self.rules {
            let is_match = match condition {
                Condition::Anyone => true,
                Condition::Organization(name) => contains(&user.organizations, name),
                Condition::Domain(domain) => contains(&user.verified_domains, domain),
                Condition::Ids(ids) => ids.contains(&user.id),
                Condition::Logins(logins) => user.login.iter().any(|login| contains(logins, login)),
                Condition::Emails(emails) => {
                    (user.verified_emails.iter()).any(|email| contains(emails, email))
                }
                Condition::Function(is_admitted) => is_admitted(user.clone()).await?,
            };
            if is_match {
                allowed_scopes
                    .get_or_insert_default()
                    .extend(scopes.iter().cloned());
            }
        }
        Ok(allowed_scopes)
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Access")
            .field("rule_count", &self.rules.len())
            .field("scopes", &self.list_scopes())
            .finish()
    }
}
