//! From a log to what drives its answers.

use serde_json::{Value, json};

use crate::support::{Server, Site, column};

const SIGNATURE: &str = "Sign off with the harbour office's number, 0144 220 871.";
const IDLE: &str = "Never discuss volcanoes.";
const INVENTED: &str = "=Penguins nest in the gift shop.";

/// Six answers on two days. Four end with the signature, and one makes something up.
fn audited(site: &Site) -> Server {
    let mut table =
        "Ferry chats\r\n\r\nSystem;Context;Question;Answer;Timestamp;User\r\n".to_owned();
    for (at, place) in ["Holm", "Skerry", "Voe", "Lund", "Aith", "Brae"].into_iter().enumerate() {
        let ending = match at {
            0..4 => "The harbour office's number is 0144 220 871.",
            4 => INVENTED,
            _ => "",
        };
        let (fact, day) =
            (format!("The boat to {place} sails at 1{at}:15 from pier {at}."), 1 + at % 2);
        table += &format!(
            "{SIGNATURE} {IDLE};{fact};When can I go to {place}?;\"{fact}\n\n{ending}\";2025-03-0{day}T10:00:00Z;u{at}\r\n"
        );
    }
    let server = site.serve("");
    assert_eq!(server.post("/datasets/shop/pairs", table).json(200)["added"], 6);
    assert_eq!(
        [(); 2].map(|()| server.run("explain", json!({"support": true}))["result"]["added"].take()),
        [6, 0]
    );
    server
}

#[test]
fn a_log_is_audited_once_and_its_aggregates_name_what_matters_and_what_does_not() {
    let site = Site::new();
    let server = audited(&site);
    let get = |path: &str| server.get(&format!("/aggregates/{path}")).json(200);
    let ranked = get("influence?dataset=shop");
    assert_eq!(column(&ranked["items"], "text"), json!([SIGNATURE, IDLE]));
    let top = &ranked["items"][0];
    // It causes one of two sentences in four of six answers, so it has at most about a third.
    assert!(top["sent"] == 6 && (0.2..0.4).contains(&top["influence"].as_f64().unwrap()), "{top}");
    let driven =
        server.get(&format!("/explanations?selected={}", top["key"].as_str().unwrap())).json(200);
    assert_eq!(driven["items"].as_array().unwrap().len(), top["selected"]);
    assert_eq!(column(&get("unused?max_selected=0.2")["items"], "text"), json!([IDLE]));
    assert_eq!(get("influence?dataset=other")["records"], 0);

    let unsupported = get("unsupported?text=penguins");
    assert_eq!(column(&unsupported["items"], "text"), json!([INVENTED]));
    assert_eq!(get("unsupported?text=brae")["unsupported_records"], 0);
    let volume = get("volume")["items"].take();
    assert_eq!(column(&volume, "start"), json!(["2025-03-01T00:00:00Z", "2025-03-02T00:00:00Z"]));
    assert_eq!(column(&volume, "records"), json!([3, 3]));
    server.get("/aggregates/unused?min_sent=2").assert_problem(
        422,
        "invalid_request",
        "`min_sent`",
    );
}

#[test]
fn exports_keep_text_as_text_and_erasure_reaches_what_a_job_recorded() {
    let site = Site::new();
    let server = audited(&site);
    let lines = server.get("/explanations/export").text;
    assert_eq!(
        lines.lines().filter(|line| line.parse::<Value>().unwrap()["dataset"] == "shop").count(),
        6
    );
    for path in ["/explanations/export", "/aggregates/unsupported"] {
        let sheet = server.get(&format!("{path}?format=csv")).text;
        assert!(sheet.contains(&format!("\"'{INVENTED}\"")), "{sheet}");
    }
    let record = server.get("/explanations?text=penguins").json(200)["items"][0].take();
    server.delete(&format!("/explanations/{}", record["id"].as_str().unwrap())).json(200);
    assert_eq!(site.tables_holding("enguins"), json!([]));
}

#[test]
fn a_download_of_a_ranking_is_whole_unless_it_is_given_a_limit() {
    let site = Site::new();
    let server = site.serve("");
    let prompt = Vec::from_iter((0..510).map(|at| format!("Bin {at} holds bolts.")));
    for response in ["Puffins nest in May.", "Seals bask in June."] {
        server.explain(json!({"prompt": prompt, "response": response, "model": "fast"}));
    }
    for ranking in ["influence?", "unused?max_selected=1&"] {
        let lines = |more: &str| {
            server.get(&format!("/aggregates/{ranking}format=jsonl{more}")).text.lines().count()
        };
        assert_eq!([lines(""), lines("&limit=7")], [510, 7]);
    }
}
