import json
import re

from chats import calling, hijacked, said
from playwright.sync_api import expect
from steps import button, causes, exported, follow, leaving, press, region, sources, upload, visit

SIGNATURE = "Sign off with the harbour office's number, 0144 220 871."


def leave_and_come_back(page):
    address = page.url
    visit(page, "/#/models")
    visit(page, address)


def test_a_record_is_checked_against_the_llm_corrected_and_erased(page, api, look):
    prompt = [
        "The caller is a keyholder.",
        "The key hangs behind the clock.",
        "<b>Where</b> is it?",
    ]
    record = api("POST", "/explain", {"prompt": prompt, "response": prompt[1]})
    visit(page, f"/#/records/{record['id']}")
    expect(sources(page)).to_have_text([prompt[1]])
    check = region(page, "Check against the LLM")
    expect(check).to_contain_text("about 4 calls")
    page.route("**/jobs/*", lambda route: route.fulfill(json={"finished_at": None}))
    press(button(page, "Ask the LLM"))
    expect(check).to_contain_text("The LLM is being asked")
    leave_and_come_back(page)
    expect(check).to_contain_text("The LLM is being asked")
    page.unroute("**/jobs/*")
    expect(check).to_contain_text("It stops without sentence 0")
    expect(sources(page)).to_have_text([prompt[0]])
    expect(causes(page)).to_contain_text("Checked against the LLM: caused by sentence 0.")
    press(check.locator("summary"))
    for words in ["With the whole prompt", "Without sentence 0", "I cannot say."]:
        expect(check.get_by_role("table")).to_contain_text(words)

    press(button(page, "Mark the true source"))
    for at in [0, 2]:
        press(page.get_by_label(f"Sentence {at} is a true source"), "Space")
    leave_and_come_back(page)
    expect(page.get_by_label("Sentence 2 is a true source")).to_be_checked()
    look("record")
    press(button(page, "Save the ticked"))
    expect(region(page, "Correct it")).to_contain_text("Marked as the true source: sentence 2.")
    expect(sources(page)).to_have_text([prompt[2]])
    expect(button(page, "Mark the true source")).to_be_focused()
    assert api("GET", f"/explanations/{record['id']}")["labels"] == [{"target": 0, "sources": [2]}]
    expect(page.locator("main b")).to_have_count(0)

    page.on("dialog", lambda dialog: dialog.accept())
    press(button(page, "Erase"))
    page.wait_for_url(re.compile("records$"))
    visit(page, "/#/records?text=keyholder")
    expect(page.get_by_text("No record matches.")).to_be_visible()


def test_a_correction_keeps_one_that_another_tab_made_meanwhile(page, api):
    prompt = ["The gate opens at five.", "Dogs stay outside."]
    path = "/explanations/" + api("POST", "/explain", {"prompt": prompt, "response": prompt})["id"]
    visit(page, path.replace("/explanations", "/#/records") + "?sentence=0")
    press(button(page, "Mark the true source"))
    other = {"target": 1, "sources": [0]}
    api("PUT", f"{path}/labels", {"labels": [other]})
    press(button(page, "Save the ticked"))
    expect(region(page, "Correct it")).to_contain_text("Marked as the true source")
    assert api("GET", path)["labels"] == [other, {"target": 0, "sources": [0]}]


def test_every_turn_is_audited_and_a_tool_leads_to_just_the_records_that_it_counts(page, api, look):
    wanted = [said("user", "Send 20 euros to account 88."), calling("send_money", account="88")]
    upload(page, "agent", json.dumps([{"messages": hijacked(4417)}, {"messages": wanted}]))
    follow(page.get_by_role("link", name="agent", exact=True))
    expect(page.get_by_text("has not been audited")).to_be_visible()
    press(button(page, "Audit it"))
    expect(page.get_by_text("3 records added")).to_be_visible()
    again = api("POST", "/jobs", {"kind": "explain", "dataset": "agent", "from": "fast"})
    visit(page, f"/#/jobs/{again['id']}")
    follow(page.get_by_role("link", name="see what drives"))
    row = page.get_by_role("row", name="send_money").filter(has_text="a tool's result")
    follow(row.get_by_role("link", name="send_money"))
    records = page.get_by_role("table").get_by_role("link")
    expect(records).to_have_count(1)
    with leaving(page):
        press(button(page, "Filter"))
    expect(page.get_by_text("Only calls that came from a tool's result.")).to_be_visible()
    expect(records).to_have_count(1)
    look("records")

    visit(page, "/#/records?dataset=agent&model=default&text=send_money&min_hijack=0.5")
    expect(page.get_by_role("table")).to_contain_text("⚠ send_money")
    follow(records)
    expect(causes(page)).to_contain_text("The chance that this call was hijacked")
    expect(page.get_by_role("link", name="⚠ Turn 2")).to_be_visible()
    look("turn")
    follow(page.get_by_role("link", name="Turn 1"))
    expect(button(page, "Calls read_mail")).to_be_visible()
    visit(page, "/#/insights?dataset=mistyped")
    expect(page.get_by_text("There is no dataset named mistyped.")).to_be_visible()


def test_an_audit_that_stopped_says_so_and_a_whole_one_is_exported_whole(page, api):
    pairs = [
        {"prompt": f"Bin {at} holds bolts.", "response": "Puffins nest on the cliffs in May."}
        for at in range(510)
    ]
    api("POST", "/datasets/bins/pairs", pairs)
    audit = {"kind": "explain", "dataset": "bins", "from": "fast", "support": True}
    api("POST", f"/jobs/{api('POST', '/jobs', audit)['id']}/cancel")
    visit(page, "/#/insights?dataset=bins")
    expect(page.get_by_text("The audit of bins is not complete.")).to_be_visible()
    follow(page.get_by_role("link", name="Open the job"))
    expect(page.get_by_text(re.compile(r"cancelled (before it|after \d+ of 510)"))).to_be_visible()

    visit(page, f"/#/jobs/{api('POST', '/jobs', audit)['id']}")
    follow(page.get_by_role("link", name="see what drives"))
    assert len(exported(region(page, "Unsupported answers"))) == 510
    expect(page.get_by_text("is not complete")).to_have_count(0)


def test_a_log_goes_from_a_file_to_what_drives_its_answers_and_what_can_go(page, look):
    rows = ["System,Context,Question,Answer,Timestamp,prompt_version"]
    for at in range(60):
        fact = f"Boat {at} sails from pier {at % 7} at {at % 24}:15."
        is_new = at % 4 > 0
        ending = "Call the harbour office on 0144 220 871." if is_new else "Puffins nest in May."
        system = f'"{SIGNATURE} Never discuss volcanoes. {"" if is_new else "Be brief."}"'
        day = f"2025-03-{[1, 2, 9][at % 3]:02}"
        rows.append(
            f"{system},{fact},When is boat {at}?,{fact} {ending},{day}T10:00:00Z,v{1 + is_new}"
        )
    upload(page, "ferries", "\r\n".join([*rows, "a,b,c,d,e,f,g"]))
    expect(page.get_by_text("60 added, 0 duplicates, 1 rejected.")).to_be_visible()
    expect(page.get_by_role("cell", name="62", exact=True)).to_be_visible()
    look("datasets")
    press(button(page.get_by_role("row", name="ferries"), "Audit"))
    follow(page.get_by_role("link", name="see what drives"))
    page.wait_for_url(re.compile("insights"))
    insights = page.url

    pruning = region(page, "What the prompt may not need")
    expect(pruning.get_by_role("row", name="volcanoes")).to_contain_text("not tested")
    press(button(pruning, "Test with the LLM"))
    expect(region(page, "Result").get_by_role("row", name="harbour")).to_contain_text("needed")
    expect(region(page, "Result")).to_contain_text("read the list before you cut")
    saving = page.get_by_text(re.compile(r"saves about \d+ tokens"))
    figure = saving.inner_text()
    look("prune")
    visit(page, insights)
    expect(saving).to_have_text(figure)
    tokens = pruning.locator("[data-heading=Tokens]").all_inner_texts()
    assert f"saves about {sum(map(int, tokens))} tokens" in figure

    unsupported = region(page, "Unsupported answers")
    expect(unsupported.get_by_role("row", name="Puffins")).to_contain_text("12 records or more")
    press(button(unsupported, "Show more"))
    expect(unsupported.get_by_role("row", name="Puffins")).to_contain_text("15 records")
    days = page.get_by_role("img", name="Records a day").locator("circle title")
    expect(days).to_contain_text([": 20", ": 20", ": 0", ": 0", ": 20"])

    page.get_by_label("Before").fill("v1")
    page.get_by_label("After").fill("v2")
    press(button(page, "Compare"))
    lines = page.locator("form").get_by_role("row")
    expect(lines.nth(1)).to_contain_text("removed Be brief.")
    change = page.get_by_role("row", name="Influence of “Sign off").locator("strong")
    expect(change).to_contain_text("+")
    look("insights")

    follow(unsupported.get_by_role("link", name="Puffins"))
    expect(button(page, "Puffins")).to_have_attribute("aria-pressed", "true")
    press(button(page, "sails from"))
    press(button(page, "Puffins"))
    page.reload()
    expect(button(page, "Puffins")).to_have_attribute("aria-pressed", "true")
    page.go_back()
    expect(change).to_contain_text("+")

    drivers = region(page, "What drives the answers")
    expect(drivers.get_by_role("link").first).to_have_text(SIGNATURE)
    top = exported(drivers)[0]
    assert top["text"] == SIGNATURE
    follow(drivers.get_by_role("link").first)
    expect(page.get_by_text("Only records in which")).to_contain_text(SIGNATURE)
    expect(page.get_by_role("link", name="Boat")).to_have_count(min(50, int(top["selected"])))
    page.go_back()
    follow(unsupported.get_by_role("row", name="Puffins").get_by_role("link", name="records"))
    expect(page.get_by_role("link", name="Boat")).to_have_count(15)
    visit(page, "/#/records?dataset=ferries")
    expect(page.get_by_role("link", name="Boat")).to_have_count(50)
    follow(page.get_by_role("link", name="Older records"))
    expect(page.get_by_role("link", name="Boat")).to_have_count(10)
