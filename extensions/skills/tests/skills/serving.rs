//! A server's responses.

use std::time::Duration;

use mcp_sdk::message::Payload;
use mcp_sdk::types::ProtocolVersion;
use mcp_sdk::{CallError, Client, Principal};
use mcp_skills::Skills;
use serde_json::{Value, json};

use crate::{
    REFUNDS, connect, create_server, create_skill, get_error_code, list_skill_names, load_fixtures,
};

async fn call_method(client: &Client, method: &str, params: Value) -> Result<Value, CallError> {
    let result: Payload = client.connection().request(method, params).await?;
    Ok(result.decode().unwrap())
}

#[tokio::test]
async fn a_manifest_has_the_size_and_digest_of_each_files_raw_bytes() {
    let marked = "\u{feff}---\r\nname: a\r\ndescription: Größe\r\n---\r\nBody\r\n";
    let files = [
        ("a/SKILL.md", marked.as_bytes()),
        ("a/x y#é.md", b"abc"),
        ("a/logo.png", b"\x89\0"),
    ];
    let skills = Skills::from_files(files)
        .unwrap()
        .cache(Duration::from_secs(5));
    let (client, skills) = connect(create_server(skills)).await;
    let result = call_method(&client, "skills/list", json!({}))
        .await
        .unwrap();
    assert_eq!(
        [&result["ttlMs"], &result["cacheScope"]],
        [&json!(5000), &json!("public")]
    );
    let manifest = &result["skills"][0]["resources"];
    assert_eq!(manifest[0]["size"], marked.len());
    // The digest of "abc" is the example in FIPS 180.
    let digest = "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(
        manifest[2],
        json!({"uri": "skill://a/x%20y%23%C3%A9.md", "digest": digest, "size": 3})
    );

    let loaded = skills
        .get("skill://a/SKILL.md")
        .await
        .unwrap()
        .load()
        .await
        .unwrap();
    assert_eq!((loaded.text(), loaded.body()), (marked, "Body\r\n"));
    assert_eq!(loaded.read("x y#é.md").await.unwrap(), b"abc");
    assert_eq!(loaded.read("logo.png").await.unwrap(), b"\x89\0");
    let logo = call_method(
        &client,
        "resources/read",
        json!({"uri": "skill://a/logo.png"}),
    )
    .await
    .unwrap();
    assert_eq!(
        logo["contents"],
        json!([{"uri": "skill://a/logo.png", "mimeType": "image/png", "blob": "iQA="}])
    );
}

#[tokio::test]
async fn a_nested_skill_is_listed_by_itself_and_is_files_of_the_outer_one() {
    for version in ProtocolVersion::ALL {
        let client = Client::builder()
            .protocol_version(*version)
            .in_process(create_server(load_fixtures()));
        let skills = mcp_skills::SkillsClient::new(client.await.unwrap());
        assert_eq!(
            list_skill_names(&skills).await,
            ["refunds", "disputes", "release-notes"]
        );
        let outer = skills.get(REFUNDS).await.unwrap().load().await.unwrap();
        assert_eq!(outer.frontmatter()["metadata"], json!({"version": "1.0"}));
        assert_eq!(
            outer.list("").await.unwrap(),
            ["SKILL.md", "disputes/", "examples/"]
        );
        let inner = skills
            .get("skill://billing/refunds/disputes/SKILL.md")
            .await
            .unwrap();
        let text = inner.load().await.unwrap().text().to_owned();
        assert_eq!(
            outer.read("disputes/SKILL.md").await.unwrap(),
            text.as_bytes()
        );
    }
}

#[tokio::test]
async fn each_list_comes_in_pages() {
    let files = (0..5).flat_map(|n| {
        [
            (format!("all/s{n}/SKILL.md"), create_skill(&format!("s{n}"))),
            (format!("all/s{n}/x/y"), vec![]),
        ]
    });
    let (client, skills) = connect(create_server(
        Skills::from_files(files).unwrap().page_size(2),
    ))
    .await;
    let names = ["s0", "s1", "s2", "s3", "s4"];
    assert_eq!(list_skill_names(&skills).await, names);
    let children = skills.read_directory("skill://all").await.unwrap();
    assert_eq!(
        Vec::from_iter(children.iter().map(|value| &value.name)),
        names
    );
    assert_eq!(children[0].mime_type.as_deref(), Some("inode/directory"));
    let resources = client.resources().list().await.unwrap();
    assert_eq!(
        Vec::from_iter(resources.iter().map(|value| &value.name)),
        names
    );
    assert_eq!(resources[0].description.as_deref(), Some("Does s0"));

    for (method, member) in [
        ("skills/list", "skills"),
        ("resources/directory/read", "resources"),
    ] {
        let first = call_method(&client, method, json!({"uri": "skill://all"}))
            .await
            .unwrap();
        assert_eq!(first[member].as_array().unwrap().len(), 2);
        let made_up = call_method(
            &client,
            method,
            json!({"uri": "skill://all", "cursor": "2"}),
        );
        assert_eq!(get_error_code(made_up.await.unwrap_err()), -32602);
    }
    let whole = call_method(
        &client,
        "resources/directory/read",
        json!({"uri": "skill://all/s0"}),
    )
    .await
    .unwrap();
    assert_eq!(
        (
            whole["resources"].as_array().unwrap().len(),
            whole.get("nextCursor")
        ),
        (2, None)
    );
}

#[tokio::test]
async fn a_uri_names_only_what_is_in_a_skill() {
    let (client, _) = connect(create_server(load_fixtures())).await;
    for uri in [
        "skill://billing/refunds/../../../Cargo.toml",
        "skill://billing/refunds/%2e%2e/refunds/SKILL.md",
        "skill://billing%2Frefunds/SKILL.md",
        "skill://billing/refunds/skill.md",
        "skill:///billing/refunds/SKILL.md",
        "file://billing/refunds/SKILL.md",
        "skill:/é",
        "",
    ] {
        for method in ["skills/get", "resources/read", "resources/directory/read"] {
            let error = call_method(&client, method, json!({"uri": uri}))
                .await
                .unwrap_err();
            assert_eq!(get_error_code(error), -32602, "{method} {uri}");
        }
    }
    for (method, params) in [
        ("skills/get", json!({"uri": "skill://billing/refunds"})),
        (
            "skills/get",
            json!({"uri": "skill://billing/refunds/examples/email.md"}),
        ),
        ("skills/get", json!({"uri": 1})),
        ("skills/get", json!({})),
        ("resources/read", json!({"uri": "skill://billing/refunds"})),
        ("resources/directory/read", json!({"uri": REFUNDS})),
    ] {
        assert_eq!(
            get_error_code(call_method(&client, method, params).await.unwrap_err()),
            -32602
        );
    }
    let unnormalized = json!({"uri": "SKILL://Billing/r%65funds/SKILL.md"});
    assert_eq!(
        call_method(&client, "skills/get", unnormalized)
            .await
            .unwrap()["skill"]["uri"],
        REFUNDS
    );
}

#[tokio::test]
async fn an_unlisted_skill_is_served_to_whoever_names_it() {
    let (client, skills) = connect(create_server(
        load_fixtures().listed(|value| value.name() == "disputes"),
    ))
    .await;
    assert_eq!(list_skill_names(&skills).await, ["disputes"]);
    assert_eq!(client.resources().list().await.unwrap().len(), 1);
    let loaded = skills.get(REFUNDS).await.unwrap().load().await.unwrap();
    assert!(loaded.body().starts_with("Ask for the order's number"));
}

#[tokio::test]
async fn a_skill_that_is_not_visible_does_not_exist_by_any_method() {
    let server = |subject| {
        let skills = load_fixtures().visible(|cx, skill| {
            skill.name() == "disputes"
                || cx.principal().is_some_and(|value| value.subject() == "ada")
        });
        create_server(skills).local_principal(Principal::new(subject))
    };
    assert_eq!(
        list_skill_names(&connect(server("ada")).await.1)
            .await
            .len(),
        3
    );
    let (client, skills) = connect(server("bob")).await;
    assert_eq!(list_skill_names(&skills).await, ["disputes"]);
    assert_eq!(
        call_method(&client, "skills/list", json!({}))
            .await
            .unwrap()["cacheScope"],
        "private"
    );
    assert_eq!(
        get_error_code(skills.get(REFUNDS).await.unwrap_err()),
        -32602
    );
    assert_eq!(
        get_error_code(client.resources().read(REFUNDS).await.unwrap_err()),
        -32602
    );
    assert_eq!(
        get_error_code(
            skills
                .read_directory("skill://release-notes")
                .await
                .unwrap_err()
        ),
        -32602
    );
    let children = skills
        .read_directory("skill://billing/refunds")
        .await
        .unwrap();
    assert_eq!(
        Vec::from_iter(children.iter().map(|value| &value.name)),
        ["disputes"]
    );
}

#[tokio::test]
async fn scopes_guard_the_entries_and_the_files() {
    let server = |scope| {
        create_server(load_fixtures().scopes(["skills"]))
            .local_principal(Principal::new("ada").with_scopes([scope]))
    };
    let (client, skills) = connect(server("skills")).await;
    skills.get(REFUNDS).await.unwrap().load().await.unwrap();
    assert_eq!(client.resources().list().await.unwrap().len(), 3);

    let (client, _) = connect(server("other")).await;
    assert_eq!(client.resources().list().await.unwrap(), []);
    for method in [
        "skills/list",
        "skills/get",
        "resources/read",
        "resources/directory/read",
    ] {
        let error = call_method(&client, method, json!({"uri": REFUNDS}))
            .await
            .unwrap_err();
        assert!(
            error.to_string().contains("needs the scopes: skills"),
            "{error}"
        );
    }
}
