//! Keys and their scopes, and what stands in for them on a server that has none.

use std::fs;

use reqwest::Method;
use serde_json::Value;

use crate::support::{Reply, Server, Site, esci, fails, ferry};

const SCOPES: [&str; 3] = ["explain", "read", "admin"];
const PUBLIC: [&str; 2] = ["/health", "/ready"];

fn key(scope: &str) -> String {
    format!("secret-for-{scope}-0123456789")
}

fn with_header(server: &Server, method: Method, path: &str, name: &str, value: &str) -> Reply {
    server.request(method, path).header(name, value).into()
}

#[test]
fn every_route_in_the_specification_but_the_probes_refuses_a_missing_or_under_scoped_key() {
    let keys = SCOPES.map(|scope| format!("{}:{scope}", key(scope))).join(",");
    let server = Server::start(&["--api-keys", &keys]);
    let (specification, mut walked) = (server.get("/openapi.json").json(200), 0);
    for (route, operations) in specification["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let method: Method = method.to_uppercase().parse().unwrap();
            let path = route.replace(['{', '}'], "");
            let bearing = |key: &str| {
                with_header(
                    &server,
                    method.clone(),
                    &path,
                    "authorization",
                    &format!("Bearer {key}"),
                )
            };
            let bare = Reply::from(server.request(method.clone(), &path));
            if PUBLIC.contains(&route.as_str()) {
                assert_eq!((bare.status, &operation["security"]), (200, &Value::Null));
                continue;
            }
            bare.assert_problem(401, "unauthorized", "Authorization: Bearer");
            assert_eq!(bare.headers["www-authenticate"], "Bearer");
            bearing(&key("nobody")).assert_problem(401, "unauthorized", "no such key");
            let needed = match route.as_str() {
                _ if method == Method::GET => "read",
                "/explain" | "/explain/batch" | "/explain/trace" => "explain",
                "/explain/recognise" | "/v1/traces" => "explain",
                "/guard" | "/beta/litellm_basic_guardrail_api" => "explain",
                "/guard/replay" => "read",
                _ => "admin",
            };
            assert_eq!(operation["security"][0]["key"][0], needed, "{method} {route}");
            for scope in SCOPES {
                let reply = bearing(&key(scope));
                if scope == needed || scope == "admin" {
                    assert!(![401, 403].contains(&reply.status), "{method} {route} for {scope}");
                } else {
                    reply.assert_problem(403, "missing_scope", needed);
                }
            }
            walked += 1;
        }
    }
    assert!(walked > 25, "{walked}");
    assert_eq!(["/", "/web/main.js", "/docs/"].map(|path| server.get(path).status), [200; 3]);
    assert!(!server.process.log().contains("secret-for"));
}

#[test]
fn a_file_of_keys_is_read_as_people_save_it_and_the_metrics_port_needs_none() {
    let site = Site::new();
    let text = format!("\u{feff}# The shop\r\n\r\n{} : Explain + read \r\n", key("shop"));
    fs::write(
        site.folder().join("keys"),
        Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)),
    )
    .unwrap();
    let mut server = site.serve("--no-database --api-keys-file keys --metrics-port 0");
    let request = server.request(Method::POST, "/explain").header("x-api-key", key("shop"));
    Reply::from(request.header("host", "esci.example").json(&ferry())).json(200);
    server.url = server.process.wait_for("metrics are on ");
    assert_eq!(server.metric(r#"esci_explanations_total{model="default"}"#), 1.0);
    assert_eq!(server.post("/explain", ferry()).status, 404);
}

#[test]
fn it_will_not_start_open_or_with_keys_that_it_cannot_use() {
    for (flag, cause) in [
        ("--host=0.0.0.0".into(), "--allow-no-keys"),
        ("--api-keys=".into(), "holds no key"),
        ("--api-keys=short:admin".into(), "at least 16"),
        (format!("--api-keys={}", key("shop")), "key 1 has no scopes"),
        (format!("--api-keys={0}:read,{0}:root", key("shop")), "key 2 has a scope other"),
        ("--cors-origins=*".into(), "--cors-origins"),
    ] {
        fails(esci().args(["serve", "--no-database", "--port=0", &flag]), cause);
    }
}

#[test]
fn without_keys_a_foreign_host_or_origin_is_refused_except_on_the_probes() {
    let server =
        Server::start(&["--allowed-hosts=esci.example", "--cors-origins=https://Audit.example/"]);
    for (name, value, status) in [
        ("host", "localhost:1", 200),
        ("host", "[::1]:1", 200),
        ("host", "ESCI.example:1", 200),
        ("host", "localhost.evil.example", 403),
        ("host", "192.0.2.1", 403),
        ("origin", &server.url, 200),
        ("origin", "https://audit.example", 200),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
    ] {
        let reply = with_header(&server, Method::GET, "/metrics", name, value);
        assert_eq!(reply.status, status, "{name}: {value}");
        let shared = reply.headers.contains_key("access-control-allow-origin");
        assert_eq!(shared, value == "https://audit.example", "{name}: {value}");
        assert_eq!(
            PUBLIC.map(|path| with_header(&server, Method::GET, path, name, value).status),
            [200; 2]
        );
    }
    let preflight =
        with_header(&server, Method::OPTIONS, "/explain", "origin", "https://audit.example");
    assert!(
        preflight.headers["access-control-allow-headers"]
            .to_str()
            .unwrap()
            .contains("authorization")
    );
}
