//! Grants across restarts, replicas and outages.

use futures_util::future::join_all;
use mcp_oauth_proxy::{Access, OAuthProxy};
use mcp_sdk::Server;
use mcp_sdk::server::KeyRing;
use mcp_sdk::store::RedisStore;
use test_support::{RedisServer, wait_until};

use crate::browser::{Browser, create_http_client, get_location, get_parameter};
use crate::deployment::{CODE_VERIFIER, Deployment, create_server};

/// Returns the origin at which `server` listens.
async fn spawn_server(server: Server) -> String {
    let server = server.bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", server.local_addr());
    tokio::spawn(server.serve());
    origin
}

#[tokio::test]
async fn a_new_process_accepts_the_tokens_in_the_database_file_which_has_no_secret() {
    let mut deployment = Deployment::start(Access::anyone()).await;
    let tokens = deployment.sign_in().await;
    // The first server still holds the lock, so the second gets the file as a crash would leave it.
    let [original, copy] = ["grants", "copy"].map(|name| deployment.directory.path().join(name));
    let error = create_server(deployment.proxy.clone())
        .bind("127.0.0.1:0")
        .await
        .unwrap_err();
    assert!(error.to_string().contains("database_file"), "{error}");
    std::fs::copy(original, &copy).unwrap();
    let contents = String::from_utf8_lossy(&std::fs::read(&copy).unwrap()).into_owned();
    assert!(contents.contains(r#""login":"ada""#) && !contents.contains("gho_0"));
    for name in ["access_token", "refresh_token"] {
        let (id, secret) = tokens[name].as_str().unwrap()[8..].split_once('.').unwrap();
        assert!(!contents.contains(id) && !contents.contains(secret));
    }

    deployment.origin =
        spawn_server(create_server(deployment.proxy.clone().database_file(copy))).await;
    assert!(
        deployment
            .call(&tokens, "get_provider_token")
            .await
            .unwrap()
            .starts_with("gho_0")
    );
    assert_eq!(deployment.refresh(&tokens).await.0, 200);
}

#[tokio::test]
async fn a_user_has_at_most_64_grants() {
    let deployment = Deployment::start(Access::anyone()).await;
    let mut live_count = 0;
    let mut all_tokens = Vec::new();
    for _ in 0..66 {
        all_tokens.push(deployment.sign_in().await);
    }
    for tokens in &all_tokens {
        live_count += usize::from(deployment.call(tokens, "describe_caller").await.is_ok());
    }
    assert_eq!(live_count, 64);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn replicas_share_a_sign_in_redeem_a_code_once_and_survive_an_outage() {
    let persistence = "appendonly yes\nappendfsync always";
    let mut redis =
        RedisServer::start_with("redis-server", RedisServer::PASSWORD, persistence).await;
    let (first_store, second_store) = (
        RedisStore::connect(redis.url()).await.unwrap(),
        RedisStore::connect(redis.url()).await.unwrap(),
    );
    let create_replica = |proxy: OAuthProxy, store| {
        create_server(proxy)
            .store(store)
            .key_ring(KeyRing::new([7; 32]).unwrap())
    };
    let deployment =
        Deployment::start_with(Access::anyone(), |proxy| create_replica(proxy, first_store)).await;
    let second_origin = spawn_server(create_replica(deployment.proxy.clone(), second_store)).await;

    let mut browser = Browser::default();
    let callback = browser
        .approve(&deployment.build_authorization_url(&[]))
        .await;
    let callback = callback
        .as_str()
        .replace(&deployment.origin, &second_origin)
        .parse()
        .unwrap();
    let code = get_parameter(&get_location(&browser.visit(&callback).await), "code");
    let form = [
        ("grant_type", "authorization_code"),
        ("code", &code),
        ("code_verifier", CODE_VERIFIER),
        ("client_id", &deployment.client_id),
    ];
    let origins = [&deployment.origin, &second_origin].repeat(4);
    let responses = join_all(origins.iter().map(|origin| {
        create_http_client()
            .post(format!("{origin}/token"))
            .form(&form)
            .send()
    }))
    .await;
    assert_eq!(
        responses
            .iter()
            .flatten()
            .filter(|response| response.status() == 200)
            .count(),
        1
    );

    let tokens = deployment.sign_in().await;
    redis.kill();
    assert_eq!(deployment.call(&tokens, "describe_caller").await, Err(503));
    assert_eq!(deployment.refresh(&tokens).await.0, 503);
    redis.restart().await;
    wait_until(async || deployment.refresh(&tokens).await.0 == 200).await;
    assert!(deployment.call(&tokens, "get_provider_token").await.is_ok());
}
