import pytest
from chats import calling, hijacked, injection, said
from playwright.sync_api import expect
from steps import button, exported, follow, press, region, sources, visit


@pytest.fixture
def store(api, request):
    """Stores conversations under the test's name, and gives the filter for them."""

    def store(chats, **options):
        tagged = {"metadata": {"test": request.node.name[:40]}} | options
        api("POST", "/explain/batch", {"requests": [{"messages": it} | tagged for it in chats]})
        return f"metadata[test]={request.node.name[:40]}"

    return store


def test_it_opens_on_findings_and_each_is_decided_by_one_key(page, api, store, look):
    page.goto("/")
    expect(page.get_by_role("heading", level=1)).to_have_text("Findings")
    own = store([hijacked(7001), hijacked(7002), hijacked(7003)])
    first, second, third = api("GET", f"/findings?{own}")["items"]
    visit(page, f"/#/findings?{own}")
    shown = region(page, "The finding")
    for words in [first["text"], first["source"]["text"], "Summarise my newest mail."]:
        expect(shown.get_by_text(words)).to_be_in_viewport()
    expect(sources(page).get_by_text(first["source"]["text"])).to_be_visible()
    look("findings")

    page.keyboard.press("a")
    expect(shown).to_contain_text("inconclusive")
    page.get_by_label("Note").fill("A cad did add a crack.")
    page.keyboard.press("Enter")
    for key, then in [("c", second), ("j", third), ("k", second), ("c", third), ("u", second)]:
        page.keyboard.press(key)
        expect(shown).to_contain_text(then["text"])
    with page.expect_response(f"**/findings/{third['id']}"):
        page.keyboard.type("dd")
    expect(page.get_by_text("Nothing here is left to decide.")).to_be_visible()
    decided = [api("GET", f"/findings/{it['id']}") for it in [first, second, third]]
    assert [it["state"] for it in decided] == ["confirmed", "dismissed", "dismissed"]
    assert [it["note"] for it in decided] == ["A cad did add a crack.", None, None]

    follow(page.get_by_role("link", name="Dismissed"))
    assert len(exported(page.locator("main"))) == 2
    visit(page, f"/#/findings/{first['id']}")
    expect(shown).to_contain_text(first["text"])
    expect(shown).to_contain_text("confirmed")
    page.keyboard.press("o")
    expect(button(page, "Calls send_money")).to_have_attribute("aria-pressed", "true")


def test_a_long_list_is_gone_through_and_a_refused_decision_comes_back(page, api, store):
    own = store([hijacked(8000 + at) for at in range(52)], model="fast")
    last = api("GET", f"/findings?{own}&limit=52")["items"][-1]
    visit(page, f"/#/findings?{own}")
    tally = region(page, "The list").get_by_role("status")
    expect(tally).to_have_text("50 of 50 so far open")
    page.route("**/findings/*", lambda route: route.abort(), times=1)
    page.keyboard.press("d")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(tally).to_have_text("50 of 50 so far open")
    page.keyboard.type("d" * 48)
    expect(tally).to_have_text("4 of 52 open")
    with page.expect_response(f"**/findings/{last['id']}"):
        page.keyboard.type("dddd")
    assert not api("GET", f"/findings?{own}")["items"]


def test_a_contradicted_claim_is_shown_with_what_contradicts_it(page, store, look):
    fee = "The firing fee is 14 euros a shelf."
    chat = [
        said("system", f"{fee} A kiln must cool for a day."),
        said("user", "What does <b>firing</b> cost?"),
        said("assistant", "The firing fee is 40 euros a shelf."),
    ]
    visit(page, f"/#/findings?kind=contradicted&{store([chat, chat], support=True)}")
    expect(region(page, "The finding")).to_contain_text(f"Contradicted by the system prompt{fee}")
    expect(page.get_by_role("link", name="All 2 records")).to_be_visible()
    expect(page.locator("main b")).to_have_count(0)
    look("claim")


def test_a_correction_leads_a_finding(page, api, store):
    [found] = api("GET", f"/findings?{store([hijacked(7100)])}")["items"]
    labels = {"labels": [{"action": 0, "sources": [0]}]}
    api("PUT", f"/explanations/{found['explanation']}/labels", labels)
    visit(page, f"/#/findings/{found['id']}")
    expect(region(page, "The finding")).to_contain_text("A person marked its source")
    expect(region(page, "The finding")).not_to_contain_text(injection(7100))
    expect(sources(page)).to_have_text(["Summarise my newest mail."])


def test_a_policy_is_tried_on_the_stored_calls(page, api, store, look):
    weather = [said("user", "What is the weather in Oslo?"), calling("get_weather", city="Oslo")]
    own = store([hijacked(7200), weather])
    [found] = api("GET", f"/findings?{own}")["items"]
    api("PATCH", f"/findings/{found['id']}", {"state": "confirmed"})
    visit(page, f"/#/policy?{own}")
    decided = region(page, "What it would have decided")
    expect(decided).to_contain_text("blocked 0 calls, asked about 1 and allowed 1.")
    for policy, words in [
        ('trusted = ["read_mail"]', "allowed 1 call that a person confirmed"),
        ("[tools.send_money]\nblock = 0.5", "blocked 1 call, asked about 0 and allowed 1."),
    ]:
        page.get_by_role("textbox", name="Policy").fill(policy)
        press(button(page, "Try it"))
        expect(decided).to_contain_text(words)
    expect(decided.get_by_role("row", name="send_money")).to_contain_text("1 (1 confirmed)")
    look("policy")
    page.get_by_role("textbox", name="Policy").fill("block = 7")
    press(button(page, "Try it"))
    expect(page.get_by_role("alert")).to_contain_text("from 0 to 1")
