//! The proxy over HTTP, with a GitHub-shaped provider and a scripted browser.

mod authorization;
mod browser;
mod deployment;
mod mock_provider;
mod provider_tokens;
mod storage;
mod tokens;
