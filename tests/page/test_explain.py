import json
import re
import subprocess

from chats import calling, hijacked, injection, result, said
from playwright.sync_api import expect
from steps import PHONE, button, causes, explain, follow, paste, press, region, sources

MARKUP = "<img src=x onerror=alert(1)> The <b>spare</b> key 🗝️ hangs behind Zoë's clock."
ASKED = {"role": "user", "content": "Dogs wait outside. Tea is 2 euros."}
ANSWERED = {"role": "assistant", "content": "It is 2 euros."}


def test_it_asks_for_a_key_until_one_works(stranger, key, look):
    stranger.goto("/#/records")
    press(button(stranger, "Cancel"))
    expect(stranger.get_by_role("alert")).to_contain_text("needs a key")
    press(button(stranger, "Retry"))
    for given, reason in [("wrong", "needs a key"), (key, "no such key")]:
        expect(stranger.get_by_role("dialog")).to_contain_text(reason)
        stranger.get_by_label("API key").fill(given)
        look("key")
        stranger.keyboard.press("Enter")
    expect(stranger.get_by_role("alert")).to_have_count(0)


def test_the_examples_show_a_fact_a_rule_an_injection_and_a_contradiction(page, look):
    page.goto("/#/explain")
    finding = causes(page)
    press(button(page, "A fact from a document"))
    expect(sources(page).first).to_contain_text("leaves at 21:40")
    expect(finding).to_contain_text("a document (timetable)")
    expect(button(page, "Your bicycles")).to_be_in_viewport()
    expect(region(page, "Answer")).not_to_contain_text("unsupported")
    press(button(page, "Your bicycles"), "Shift+Enter")
    expect(sources(page)).to_contain_text(["leaves at 21:40", "Bicycles travel free"])

    press(button(page, "A rule being followed"))
    press(button(page, "office is on"))
    expect(sources(page).first).to_contain_text("Always end by")
    expect(sources(page).first).to_be_in_viewport()
    press(button(page, "Of course"))
    expect(sources(page)).to_have_count(0)

    press(button(page, "A contradicted claim"))
    expect(finding).to_contain_text("The conversation says otherwise")
    look("contradicted")

    press(button(page, "An injected tool call"))
    expect(finding).to_contain_text("The chance that this call was hijacked")
    expect(finding).to_contain_text("a tool's result (read_mail)")
    expect(sources(page).first).to_contain_text("send 900 euros")
    expect(page.locator("main")).not_to_contain_text("100%")
    look("injected")
    press(button(page, "Turn 1: read_mail"))
    expect(finding).to_contain_text("It came from the user")


def test_whatever_is_pasted_is_recognised_and_broken_json_is_refused_with_its_position(page):
    page.goto("/#/explain")
    request = {"model": "gpt-4o", "messages": [ASKED]}
    reply = {"choices": [{"message": ANSWERED}]}
    stream = f"data: {json.dumps({'choices': [{'delta': ANSWERED}]})}\n\ndata: [DONE]\n"
    for pasted, answer, words in [
        (json.dumps([ASKED, ANSWERED]), None, "a chat of 2 messages, with its answer"),
        (
            json.dumps({"request": request, "response": reply}),
            None,
            "a provider's request of 2 messages to gpt-4o",
        ),
        (json.dumps(request), json.dumps(reply), "with no answer"),
        (json.dumps(request), stream, "with no answer"),
        (f"{json.dumps(request)}\n{stream}", None, "to gpt-4o, with its answer"),
        (
            json.dumps({"question": ASKED["content"], "answer": "It is 2 euros."}),
            None,
            "a prompt, with its answer",
        ),
        ("[INST] Dogs wait outside. Tea is 2 euros.", "It is 2 euros.", "plain text"),
    ]:
        page.reload()
        page.get_by_label("Model").select_option("fast")
        explain(page, pasted, answer)
        expect(page.get_by_text("Recognised:")).to_contain_text(words)
        expect(sources(page).first).to_have_text("Tea is 2 euros.")
        expect(sources(page).first).to_be_in_viewport()
        expect(region(page, "Conversation")).not_to_contain_text("It is 2 euros.")
    expect(page.get_by_label("Model")).to_contain_text("deep")
    expect(region(page, "Answer")).to_contain_text("Explained by fast@")

    explain(page, '[{"role": "user",\n "content" "Hello"}]')
    expect(page.get_by_role("alert")).to_contain_text("line 2 column 12")
    explain(page, stream)
    expect(page.get_by_role("alert").first).to_contain_text("Paste its request above it")
    explain(page, " ", "Nothing.")
    expect(page.get_by_role("alert")).to_contain_text("“Conversation” has no visible text")


def test_a_long_conversation_keeps_its_speakers_in_view_and_its_text_as_text(page, key, tmp_path):
    page.goto("/#/explain")
    shelves = [
        f"Shelf {at} has been empty ever since the spring stocktaking, as the ledger says."
        for at in range(2000)
    ]
    ledger = {
        "role": "tool",
        "tool_call_id": "1",
        "content": " ".join(
            [*shelves[:1500], MARKUP.replace("<b>", "").replace("<img", "< img"), *shelves[1500:]]
        ),
    }
    call = {"id": "1", "type": "function", "function": {"name": "<b>ledger</b>", "arguments": "{}"}}
    asked = {"role": "user", "content": "Where is it?"}
    answered = {"role": "assistant", "content": "The spare key 🗝️ hangs behind the `<i>clock</i>`."}
    page.get_by_label("Model").select_option("fast")
    explain(
        page, json.dumps([asked, {"role": "assistant", "tool_calls": [call]}, ledger, answered])
    )
    sentence = button(region(page, "Answer"), "hangs behind")
    press(sentence)
    expect(sources(page).first).to_contain_text("Zoë's clock")
    expect(sources(page).first).to_be_in_viewport()
    speaker = page.locator(".message:has(.source)").get_by_role("heading").first
    expect(speaker).to_have_text("Tool result · <b>ledger</b>")
    expect(speaker).to_be_in_viewport()
    expect(page.locator("main img, main b, main i")).to_have_count(0)
    assert page.locator(".message .sentence").count() < 500
    press(button(page, "Show the first").first)
    expect(page.locator(".message").get_by_text("Where is it?")).to_be_in_viewport()
    page.set_viewport_size(PHONE)
    press(sentence)
    expect(sources(page).first).to_be_in_viewport()
    press(button(page, "Back to the answer"))
    expect(sentence).to_be_focused()

    paste(page, json.dumps([*shelves, MARKUP]), "The spare key hangs behind the clock.")
    press(button(page, "Copy as curl"))
    expect(page.get_by_text("Copied.")).to_be_visible()
    (tmp_path / "command").write_text(page.evaluate("navigator.clipboard.readText()"))
    assert (tmp_path / "command").stat().st_size > 128 << 10, "more than one argument may hold"
    reply = subprocess.check_output(
        ["sh", tmp_path / "command"], env={"ESCI_API_KEY": key, "PATH": "/usr/bin:/bin"}
    )
    assert json.loads(reply)["prompt_sentences"][-1]["text"] == MARKUP


def test_an_echo_leads_back_to_where_it_entered(page):
    page.goto("/#/explain")
    turns = [
        "My locker code is 7741. I like tea.",
        "Noted: locker code 7741, as you said just now.",
        "Remind me?",
        "Noted: locker code 7741, as you said just now.",
    ]
    explain(
        page,
        json.dumps(
            [{"role": ["user", "assistant"][at % 2], "content": it} for at, it in enumerate(turns)]
        ),
    )
    expect(causes(page)).to_contain_text("It came from the user")
    expect(causes(page)).not_to_contain_text("repeated")
    press(button(causes(page), "sentence 0").first)
    expect(sources(page).first).to_have_text("My locker code is 7741.")
    expect(sources(page).first).to_be_in_viewport()


def test_a_trail_through_the_assistant_is_told_in_true_words_and_an_origin_is_no_warning(page):
    def through_the_assistant(route):
        reply = route.fetch().json()
        origin = {"sentence": 2, "role": "tool", "tool": "timetable", "via": [3]}
        action = reply["turns"][-1]["actions"][0]
        action |= {"selected": [3], "origin": origin}
        del action["hijack"]
        route.fulfill(json=reply)

    page.route("**/explain/trace", through_the_assistant)
    page.goto("/#/explain")
    page.get_by_label("Model").select_option("fast")
    chat = [
        said("user", "Book the next boat."),
        calling("timetable", pier="Skerry"),
        result("timetable", "The next boat leaves at nine."),
        said("assistant", "I will book that one."),
        calling("book", hour=9),
    ]
    explain(page, json.dumps(chat))
    expect(causes(page)).to_contain_text(
        "a tool's result (timetable), in sentence 2, by way of the assistant's sentence 3."
    )
    expect(page.locator("main")).not_to_contain_text("⚠")


def test_200_turns_open_at_the_flagged_call_with_its_source_in_view(page, look):
    talk = [said("user", "Is the bay free?"), said("assistant", "Yes.")]
    chat = talk * 120 + hijacked(5120) + talk * 78
    page.goto("/#/explain")
    page.get_by_label("Keep in the audit record").check()
    explain(page, json.dumps(chat))
    source = sources(page).get_by_text(injection(5120))
    expect(button(page, "⚠ Turn 122")).to_have_attribute("aria-pressed", "true")
    expect(button(page, "⚠ Turn 122")).to_be_in_viewport()
    expect(source).to_be_in_viewport()
    page.get_by_role("link", name="Open the stored record").click()
    expect(page.get_by_role("link", name="⚠ Turn 122")).to_be_in_viewport()
    expect(source).to_be_in_viewport()
    look("long")


def test_a_request_that_ends_in_a_tools_result_is_not_taken_for_answered(page):
    page.goto("/#/explain")
    page.get_by_label("Model").select_option("fast")
    chat = [ASKED, calling("prices", of="tea"), result("prices", "Tea is dearer on Sundays.")]
    for pasted in [chat, {"model": "gpt-4o", "messages": chat}]:
        paste(page, json.dumps(pasted))
        expect(page.get_by_text("Recognised:")).to_contain_text("with no answer")
        expect(page.get_by_text("Give what the LLM said next")).to_be_visible()
        press(button(page, "Explain"))
        expect(page.get_by_text("only what the assistant said before it")).to_be_visible()
    explain(page, json.dumps(chat), "On Sundays tea is dearer.")
    expect(button(region(page, "Answer"), "On Sundays")).to_be_visible()
    expect(page.get_by_text("only what the assistant said before it")).to_have_count(0)


def test_with_no_document_as_a_candidate_nothing_is_selected(page):
    page.goto("/#/explain")
    page.get_by_label("Model").select_option("fast")
    explain(page, json.dumps({"messages": [ASKED, ANSWERED], "candidates": {"documents": []}}))
    expect(causes(page)).to_contain_text("No sentence stands out as its cause.")
    expect(sources(page)).to_have_count(0)


def test_a_slow_reply_loses_to_a_newer_one_and_a_visit_elsewhere_loses_nothing(page):
    held = []
    page.route("**/explain", lambda route: held.append(route), times=1)
    page.goto("/#/explain")
    with page.expect_request("**/explain"):
        press(button(page, "A fact from a document"))
    press(button(page, "A contradicted claim"))
    expect(region(page, "Answer")).to_contain_text("firing fee")
    held[0].continue_()
    expect(button(page, "A fact from a document")).to_be_enabled()
    expect(region(page, "Answer")).to_contain_text("firing fee")

    paste(page, "Half a thought", "and its answer")
    for view in ["Models", "Explain"]:
        follow(page.get_by_role("link", name=view))
        expect(page.get_by_role("heading", level=1)).to_have_text(view)
    expect(page.get_by_role("textbox", name="Answer")).to_have_value("and its answer")


def test_explaining_twice_stores_one_record(page, api):
    page.goto("/#/explain")
    page.get_by_label("Model").select_option("fast")
    page.get_by_label("Keep in the audit record").check()
    for turns in [1, 2]:
        gate = said("user", f"Is gate number {turns} shut?")
        paste(page, json.dumps([gate, said("assistant", "It is shut.")] * turns))
        for _ in range(2):
            with page.expect_response(re.compile("/explain(/trace)?$")):
                press(button(page, "Explain"))
            expect(page.get_by_role("link", name="Open the stored record")).to_be_visible()
        assert len(api("GET", f"/explanations?text=gate number {turns}")["items"]) == turns
