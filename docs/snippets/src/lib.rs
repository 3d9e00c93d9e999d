//! Makes a doctest of each Rust block in the README and the manual.

macro_rules! pages {
    ($($name:ident = $file:literal,)*) => {
        $(
            #[cfg(doctest)]
            #[doc = include_str!(concat!("../../", $file))]
            mod $name {}
        )*

        #[test]
        fn every_page_is_tested_and_linked_from_the_readme() {
            let readme = std::fs::read_to_string("../../README.md").unwrap();
            for entry in std::fs::read_dir("..").unwrap() {
                let name = entry.unwrap().file_name().into_string().unwrap();
                if name.ends_with(".md") {
                    assert!([$($file),*].contains(&name.as_str()), "add {name} to `pages!`");
                    assert!(readme.contains(&format!("(docs/{name})")), "link {name} from the README");
                }
            }
        }
    };
}

pages! {
    readme = "../README.md",
    apps = "apps.md",
    architecture = "architecture.md",
    asking = "asking.md",
    attributes = "attributes.md",
    authorization = "authorization.md",
    identity_providers = "identity-providers.md",
    cli = "cli.md",
    client = "client.md",
    deploying = "deploying.md",
    events = "events.md",
    extending = "extending.md",
    from_rmcp = "from-rmcp.md",
    generated_clients = "generated-clients.md",
    hosts = "hosts.md",
    proxy = "proxy.md",
    limits = "limits.md",
    lint = "lint.md",
    observability = "observability.md",
    performance = "performance.md",
    protocol = "protocol.md",
    remote_hosts = "remote-hosts.md",
    scaling = "scaling.md",
    schemas = "schemas.md",
    server = "server.md",
    skills = "skills.md",
    streaming = "streaming.md",
    tasks = "tasks.md",
    tolerance = "tolerance.md",
    troubleshooting = "troubleshooting.md",
    tutorial = "tutorial.md",
    types = "types.md",
}
