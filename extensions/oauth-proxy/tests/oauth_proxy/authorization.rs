//! From the registration to the authorization code.

use axum::routing::get;
use mcp_oauth_proxy::{Access, OAuthProxy, Provider};
use serde_json::json;

use crate::browser::{Browser, get_location, get_parameter};
use crate::deployment::{Deployment, REDIRECT_URI, create_server};

#[tokio::test]
async fn every_request_needs_consent_before_the_provider_is_contacted() {
    let deployment = Deployment::start(Access::anyone()).await;
    let (url, mut browser) = (deployment.build_authorization_url(&[]), Browser::default());
    let result = browser.authorize(&url).await;
    assert!(result.as_str().starts_with(REDIRECT_URI));
    assert_eq!(get_parameter(&result, "state"), "a b&c");
    assert_eq!(get_parameter(&result, "iss"), deployment.origin);

    let page = browser.visit(&url).await;
    assert_eq!(page.status(), 200);
    assert_eq!(page.headers()["x-frame-options"], "DENY");
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.contains("frame-ancestors 'none'") && policy.contains("default-src 'none'"));
    let form = browser.load_consent_form(&url, "deny").await;
    assert_eq!(
        get_parameter(&get_location(&browser.send(form).await), "error"),
        "access_denied"
    );
    assert_eq!(deployment.provider.state.lock().authorization_count, 1);
}

#[tokio::test]
async fn a_consent_form_works_only_in_its_browser_and_from_its_origin() {
    let deployment = Deployment::start(Access::anyone()).await;
    let (url, mut browser) = (deployment.build_authorization_url(&[]), Browser::default());
    let form = browser.load_consent_form(&url, "approve").await;
    let mut other_browser = Browser::default();
    assert_eq!(
        other_browser.send(form.try_clone().unwrap()).await.status(),
        403
    );
    other_browser.visit(&url).await;
    assert_eq!(
        other_browser.send(form.try_clone().unwrap()).await.status(),
        403
    );
    let cross_origin = form
        .try_clone()
        .unwrap()
        .header("origin", "http://127.0.0.1:1");
    assert_eq!(browser.send(cross_origin).await.status(), 403);
    assert_eq!(
        browser
            .send(form.header("origin", &deployment.origin))
            .await
            .status(),
        303
    );
}

#[tokio::test]
async fn a_callback_works_once_and_only_in_the_browser_that_consented() {
    let deployment = Deployment::start(Access::anyone()).await;
    let url = deployment.build_authorization_url(&[]);
    let (mut browser, mut other_browser) = (Browser::default(), Browser::default());
    let (callback, other_callback) = (
        browser.approve(&url).await,
        other_browser.approve(&url).await,
    );
    assert_ne!(callback, other_callback);
    assert_eq!(other_browser.visit(&callback).await.status(), 400);
    assert_eq!(Browser::default().visit(&callback).await.status(), 400);
    let mut copy = browser.clone();
    assert_eq!(browser.visit(&callback).await.status(), 303);
    assert_eq!(copy.visit(&callback).await.status(), 400);
}

#[tokio::test]
async fn concurrent_sign_ins_share_a_bounded_number_of_cookies() {
    let deployment = Deployment::start(Access::anyone()).await;
    let (url, mut browser) = (deployment.build_authorization_url(&[]), Browser::default());
    let callbacks = [
        browser.approve(&url).await,
        browser.approve(&url).await,
        browser.approve(&url).await,
    ];
    for callback in &callbacks {
        assert_eq!(browser.visit(callback).await.status(), 303);
    }
    for _ in 0..10 {
        browser.approve(&url).await;
    }
    assert_eq!(browser.cookies.len(), 4);
}

#[tokio::test]
async fn an_invalid_request_is_never_redirected_to_a_remote_uri() {
    let deployment = Deployment::start(Access::anyone()).await;
    let other_resource = format!("{}/other", deployment.origin);
    for (name, value) in [
        ("redirect_uri", "https://host.test/callback/"),
        ("redirect_uri", "https://host.test:8443/callback"),
        ("client_id", "unknown"),
        ("code_challenge", ""),
        ("code_challenge_method", "plain"),
        ("code_challenge_method", ""),
        ("response_type", "token"),
        ("resource", "https://other.test/mcp"),
        ("resource", &other_resource),
        ("state", &"s".repeat(2000)),
    ] {
        let response = Browser::default()
            .visit(&deployment.build_authorization_url(&[(name, value)]))
            .await;
        assert_eq!(response.status(), 400, "{name}={value}");
        assert!(response.text().await.unwrap().contains(name), "{name}");
    }
    let url = deployment.build_authorization_url(&[
        ("redirect_uri", "http://127.0.0.1:9/callback"),
        ("resource", &other_resource),
    ]);
    assert_eq!(
        get_parameter(
            &get_location(&Browser::default().visit(&url).await),
            "error"
        ),
        "invalid_target"
    );
}

#[tokio::test]
async fn a_clients_name_stays_text_on_a_branded_page() {
    let brand = |proxy: OAuthProxy| {
        create_server(
            proxy
                .name("Acme")
                .logo("image/png", b"x")
                .describe_scope("read", "Read notes"),
        )
    };
    let deployment = Deployment::start_with(Access::anyone().scopes(["read"]), brand).await;
    let client_id = deployment
        .register_public_client("<script>\"x\"</script>")
        .await;
    let url = deployment.build_authorization_url(&[("client_id", &client_id)]);
    let page = Browser::default().visit(&url).await.text().await.unwrap();
    assert!(
        !page.contains("<script") && page.contains("&lt;script&gt;&quot;x"),
        "{page}"
    );
    for text in [
        "Acme",
        "data:image/png;base64,eA==",
        "Read notes",
        REDIRECT_URI,
        "GitHub",
    ] {
        assert!(page.contains(text), "{text}");
    }
}

#[tokio::test]
async fn registrations_are_bounded_and_a_flood_of_them_evicts_no_client() {
    let deployment = Deployment::start(Access::anyone()).await;
    for (metadata, expected_status) in [
        (json!({"redirect_uris": []}), 400),
        (json!({"redirect_uris": ["javascript:alert(1)"]}), 400),
        (json!({"redirect_uris": vec![REDIRECT_URI; 100]}), 400),
        (
            json!({"redirect_uris": [REDIRECT_URI], "client_name": "n".repeat(101)}),
            400,
        ),
        (
            json!({"redirect_uris": [REDIRECT_URI], "padding": "p".repeat(20_000)}),
            413,
        ),
    ] {
        assert_eq!(deployment.register(metadata).await.0, expected_status);
    }
    for _ in 0..500 {
        deployment.register_public_client("Flood").await;
    }
    deployment.sign_in().await;
}

#[tokio::test]
async fn a_metadata_document_identifies_a_client_only_on_a_trusted_or_public_origin() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let client_id = format!("{origin}/client.json");
    let document =
        json!({"client_id": client_id, "client_name": "Editor", "redirect_uris": [REDIRECT_URI]});
    let router = axum::Router::new().fallback(get(async move || axum::Json(document)));
    tokio::spawn(axum::serve(listener, router).into_future());

    let mut deployment = Deployment::start_with(Access::anyone(), |proxy| {
        create_server(proxy.trust_client_origin(&origin))
    })
    .await;
    deployment.client_id.clone_from(&client_id);
    deployment.sign_in().await;
    let untrusting = Deployment::start(Access::anyone()).await;
    for (deployment, client_id) in [
        (&deployment, format!("{origin}/other.json")),
        (&untrusting, client_id),
    ] {
        let url = deployment.build_authorization_url(&[("client_id", &client_id)]);
        assert_eq!(Browser::default().visit(&url).await.status(), 400);
    }
}

#[tokio::test]
async fn the_access_rules_decide_who_gets_a_code() {
    let is_ada =
        |user: mcp_oauth_proxy::User| async move { Ok::<_, String>(user.login() == Some("ada")) };
    for (access, is_admitted) in [
        (Access::organization("acme"), true),
        (Access::organization("invited"), false),
        (Access::organization("other"), false),
        (Access::domain("ACME.test"), true),
        (Access::domain("unverified.test"), false),
        (Access::emails(["ada@acme.test"]), true),
        (Access::logins(["Ada"]), true),
        (Access::logins(["7"]), false),
        (Access::ids(["7"]), true),
        (Access::function(is_ada), true),
    ] {
        let deployment = Deployment::start(access).await;
        let result = Browser::default()
            .authorize(&deployment.build_authorization_url(&[]))
            .await;
        assert_eq!(result.as_str().contains("?code="), is_admitted, "{result}");
        assert_eq!(
            result.as_str().contains("error=access_denied"),
            !is_admitted,
            "{result}"
        );
    }
}

#[tokio::test]
async fn an_invalid_setting_stops_the_server_from_starting() {
    let entra = Provider::entra("tenant", "id", "secret");
    for (url, access, expected) in [
        ("http://notes.test/mcp", Access::anyone(), "`public_url`"),
        (
            "https://notes.test/mcp",
            Access::domain("acme.test"),
            "Entra does not verify",
        ),
        (
            "https://notes.test/mcp",
            Access::anyone().scopes(["a b"]),
            "is not a scope",
        ),
    ] {
        let error = create_server(OAuthProxy::new(url, entra.clone(), access))
            .bind("127.0.0.1:0")
            .await
            .unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
