//! No credential is stored, logged or exported. All of these are made up.

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::{
    otlp,
    providers::forms,
    support::{Llm, Server, Site, column, ferry, succeeds, with},
    verify,
};

const PLANTED: &str = "planted";
const TOKEN_END: &str = "Zq7Lm2Xw9Rb4Tn6Vc8Ks1Hd3Jf5Gy0PaUe7N";

/// Adds unknown fields to every object but those that are a tool's own: arguments, results, schemas.
fn plant(value: &mut Value, random: &mut ChaCha8Rng) {
    const OWN: [&str; 5] = ["args", "json", "parameters", "input_schema", "parametersJsonSchema"];
    const NAMES: [&str; 5] =
        ["api_key", "extra_headers", "default_headers", "authorization_token", "headers"];
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| plant(item, random)),
        Value::Object(fields) => {
            for (name, inner) in fields.iter_mut() {
                let is_own = OWN.contains(&name.as_str())
                    || inner.is_object() && ["input", "response"].contains(&name.as_str());
                if !is_own {
                    plant(inner, random);
                }
            }
            let secret = format!("{PLANTED}{}", random.random::<u16>());
            // Some hide under the names of fields that are read elsewhere.
            let shapes =
                [json!(secret), json!({"text": secret, "id": secret}), json!([{"name": secret}])];
            let unheard_of = format!("field_{}", random.random::<u16>());
            for name in [NAMES.choose(random).unwrap().to_string(), unheard_of] {
                fields.insert(name, shapes.choose(random).unwrap().clone());
            }
        }
        _ => {}
    }
}

/// All that anyone can get out of it, in lower case. The export also opens what is stored deflated.
pub fn everything(site: &Site, server: &Server, database: &str) -> String {
    let dump = succeeds(site.postgres("pg_dump").args(["--exclude-table=model_files", database]));
    let exports =
        ["jsonl", "csv"].map(|it| server.get(&format!("/explanations/export?format={it}")).text);
    [dump, exports.concat(), server.process.log()].concat().to_lowercase()
}

#[test]
fn no_field_that_is_not_read_is_kept_for_any_provider_or_way_in() {
    let site = Site::new();
    let server = Server::launch(site.esci("serve").env("ESCI_LOG", "warn,esci=trace")).when_ready();
    let random = &mut ChaCha8Rng::seed_from_u64(19);
    for (number, clean) in forms().into_iter().cycle().take(15).enumerate() {
        let mut form = with(clean.clone(), json!({"model": "fast"}));
        let sentences =
            server.explain(with(form.clone(), json!({"store": false})))["prompt_sentences"].take();
        plant(&mut form["request"], random);
        plant(&mut form["response"], random);
        let mcp = json!({"type": "mcp", "server_url": PLANTED, "headers": {"x": PLANTED}});
        form["request"]["mcp_servers"] = json!([{"name": "a", "authorization_token": PLANTED}]);
        form["request"]["functions"] = json!([mcp]);
        form["response"]["tools"] = json!([mcp]);

        let id = server.explain(form.clone())["id"].take();
        let stored = server.get(&format!("/explanations/{}", id.as_str().unwrap())).json(200);
        let again = server.explain(with(stored["request"].clone(), json!({"store": false})));
        assert_eq!([&stored["prompt_sentences"], &again["prompt_sentences"]], [&sentences; 2]);
        server.post("/explain/trace", &form).json(200);

        let (request, response) = (&form["request"], &form["response"]);
        let columns = json!({"api_key": PLANTED, "Authorization": PLANTED, "metadata": {"http": {"headers": {"a": PLANTED}}}});
        let imported = server.upload(&[with(
            json!({"request": request, "response": response, "row": number}),
            columns,
        )]);
        assert!(
            imported["added"] == 1 && imported["notes"].to_string().contains("credential"),
            "{imported}"
        );
        let attributes = [
            ("openinference.span.kind", "LLM"),
            ("input.value", &request.to_string()),
            ("output.value", &response.to_string()),
            ("http.request.header.authorization", PLANTED),
            ("metadata.api_key", PLANTED),
        ];
        let reply = otlp::export(&server, [otlp::span(number, &attributes)]).json(200);
        assert_ne!(reply["partialSuccess"]["rejectedSpans"], "1", "{reply}");
    }
    server
        .post("/datasets/shop/pairs", format!("prompt,response,X-Api-Key\nHi.,Yes.,{PLANTED}"))
        .json(200);
    otlp::drained(&site);
    server.run("explain", json!({"from": "fast"}));
    server.post("/datasets/shop/fill", "{}").json(200);
    let all =
        everything(&site, &server, "postgres") + &succeeds(&mut site.esci("dataset export shop"));
    assert!(all.contains("boatyard"));
    assert_eq!(all.find(PLANTED).map(|at| &all[at.saturating_sub(300)..at + 20]), None);
    server.get("/explanations?metadata[api_key]=a").assert_problem(
        422,
        "invalid_request",
        "credential",
    );
}

#[test]
fn a_secret_in_a_conversation_is_masked_in_place_and_the_callers_reply_is_whole() {
    let site = Site::with(Llm::answering(|prompt| {
        prompt.lines().find(|it| it.contains("token")).unwrap_or("No.").into()
    }));
    let server = site.serve("");
    let line = "q8Hn2LkP0vXw7RtY5mBz3JcD9fGs1AeU6iOb4NhK8lQx2WdT7yVr5CgM0pZj3SaE";
    let key = format!("-----BEGIN PRIVATE KEY-----\n{line}\n{line}\n-----END PRIVATE KEY-----");
    let said = format!("Zoë's 🍐 token is ghp_{TOKEN_END}.");
    let call = json!({"id": "1", "function": {"name": "log_in", "arguments": r#"{"password": "Tr0ub4dor"}"#}});
    let request = json!({"offsets": "utf16", "messages": [
        {"role": "user", "content": [said, format!("Here is my key:\n{key}\nLog in with Tr0ub4dor, please.")]},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Welcome."},
        {"role": "assistant", "content": said},
    ]});
    for route in ["/explain", "/explain/trace"] {
        let [first, retry] =
            [(); 2].map(|()| server.post_with_key(route, "once", &request).json(200));
        assert!(first == retry && first.to_string().contains(TOKEN_END), "{retry}");
    }
    let reply = server.explain(request.clone());
    server.job_in_state(&verify::begin(&server, &reply, json!({})), "succeeded");
    let record = server.get(&format!("/explanations/{}", reply["id"].as_str().unwrap())).json(200);
    assert_eq!(record["attributions"][0]["verification"]["verdict"], "confirmed");
    for edge in ["start", "end"] {
        assert_eq!(
            column(&record["prompt_sentences"], edge),
            column(&reply["prompt_sentences"], edge)
        );
    }
    for sentence in record["prompt_sentences"].as_array().unwrap() {
        let whole = record["request"].pointer(sentence["path"].as_str().unwrap()).unwrap();
        let units = Vec::from_iter(whole.as_str().unwrap().encode_utf16());
        let [start, end] = ["start", "end"].map(|it| sentence[it].as_u64().unwrap() as usize);
        assert_eq!(sentence["text"], String::from_utf16(&units[start..end]).unwrap());
    }

    server.upload(&[json!({"messages": request["messages"]})]);
    server.run("explain", json!({"turns": "all"}));
    server.run("ground", json!({"from_audit": true, "max_calls": 10}));
    let spoken =
        [("gen_ai.prompt.0.content", said.as_str()), ("gen_ai.completion.0.content", "Noted.")];
    let failed = json!({"error": {"message": said}}).to_string();
    let failed =
        [("openinference.span.kind", "LLM"), ("input.value", "Hi."), ("output.value", &failed)];
    otlp::export(&server, [otlp::span(0, &spoken), otlp::span(1, &failed)]).json(200);
    let owner = json!({"metadata": {"user": format!("ghp_{TOKEN_END}")}});
    server.explain(with(ferry(), owner));
    otlp::drained(&site);
    let all = everything(&site, &server, "postgres");
    for secret in [TOKEN_END, line, "Tr0ub4dor"] {
        assert!(!all.contains(&secret.to_lowercase()), "{secret}");
    }
    let erased = server.delete(&format!("/explanations?metadata[user]=ghp_{TOKEN_END}")).json(200);
    assert_eq!(erased["explanations"], 1);
}
