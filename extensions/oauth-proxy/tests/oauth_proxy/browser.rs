//! An HTTP client with cookies, which follows no redirect.

use std::collections::BTreeMap;

use reqwest::{RequestBuilder, Response};
use url::Url;

pub(crate) fn create_http_client() -> reqwest::Client {
    let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    builder
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap()
}

#[derive(Clone, Default)]
pub(crate) struct Browser {
    pub(crate) cookies: BTreeMap<String, String>,
}

impl Browser {
    pub(crate) async fn send(&mut self, request: RequestBuilder) -> Response {
        let cookies = Vec::from_iter(self.cookies.values().map(String::as_str)).join("; ");
        let response = request.header("cookie", cookies).send().await.unwrap();
        for header in response.headers().get_all("set-cookie") {
            let pair = header.to_str().unwrap().split(';').next().unwrap();
            self.cookies
                .insert(pair.split('=').next().unwrap().to_owned(), pair.to_owned());
        }
        response
    }

    pub(crate) async fn visit(&mut self, url: &Url) -> Response {
        self.send(create_http_client().get(url.clone())).await
    }

    /// Loads a consent page, and returns the request that its button `action` sends.
    pub(crate) async fn load_consent_form(&mut self, url: &Url, action: &str) -> RequestBuilder {
        let page = self.visit(url).await.text().await.unwrap();
        let (_, rest) = page
            .split_once(r#"name="request" value=""#)
            .unwrap_or_else(|| panic!("{page}"));
        let form = [
            ("request", rest.split('"').next().unwrap()),
            ("action", action),
        ];
        create_http_client()
            .post(url.join("/oauth/consent").unwrap())
            .form(&form)
    }

    /// Approves the request, signs in at the provider, and returns the URL of the callback.
    pub(crate) async fn approve(&mut self, url: &Url) -> Url {
        let form = self.load_consent_form(url, "approve").await;
        let provider_url = get_location(&self.send(form).await);
        get_location(&self.visit(&provider_url).await)
    }

    /// Returns the URL at which the client receives the result.
    pub(crate) async fn authorize(&mut self, url: &Url) -> Url {
        let callback_url = self.approve(url).await;
        get_location(&self.visit(&callback_url).await)
    }
}

pub(crate) fn get_location(response: &Response) -> Url {
    let location = response
        .headers()
        .get("location")
        .unwrap_or_else(|| panic!("{response:?}"));
    location.to_str().unwrap().parse().unwrap()
}

pub(crate) fn get_parameter(url: &Url, name: &str) -> String {
    let pair = url.query_pairs().find(|(key, _)| key == name);
    pair.unwrap_or_else(|| panic!("{url} has no {name}"))
        .1
        .into_owned()
}
