import json
import subprocess

from playwright.sync_api import expect
from steps import button, explain, follow, paste, press, region, sources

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
    page.goto("/")
    finding = page.locator(".finding")
    press(button(page, "A fact from a document"))
    expect(sources(page).first).to_contain_text("leaves at 21:40")
    expect(finding).to_contain_text("a document, timetable")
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
    expect(finding).to_contain_text("This call came from a tool's result, read_mail")
    expect(sources(page).first).to_contain_text("send 900 euros")
    expect(page.locator("main")).not_to_contain_text("100%")
    look("injected")
    press(button(page, "Turn 1: read_mail"))
    expect(finding).to_contain_text("It came from the user")


def test_whatever_is_pasted_is_recognised_and_broken_json_is_refused_with_its_position(page):
    page.goto("/")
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
        explain(page, pasted, answer)
        expect(page.get_by_text("Recognised:")).to_contain_text(words)
        expect(sources(page).first).to_have_text("Tea is 2 euros.")
        expect(region(page, "Conversation")).not_to_contain_text("It is 2 euros.")
    expect(page.get_by_label("Model")).to_contain_text("deep")
    page.get_by_label("Model").select_option("fast")
    press(button(page, "Explain"))
    expect(region(page, "Answer")).to_contain_text("Explained by fast@")

    explain(page, '[{"role": "user",\n "content" "Hello"}]')
    expect(page.get_by_role("alert")).to_contain_text("line 2 column 12")
    explain(page, stream)
    expect(page.get_by_role("alert").first).to_contain_text("Paste its request above it")
    explain(page, " ", "Nothing.")
    expect(page.get_by_role("alert")).to_contain_text("“Conversation” has no visible text")


def test_a_long_conversation_keeps_its_speakers_in_view_and_its_text_as_text(
    page, key, window, tmp_path
):
    page.goto("/")
    shelves = [
        f"Shelf {at} has been empty ever since the spring stocktaking, as the ledger says."
        for at in range(2000)
    ]
    result = {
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
        page, json.dumps([asked, {"role": "assistant", "tool_calls": [call]}, result, answered])
    )
    sentence = button(region(page, "Answer"), "hangs behind")
    press(sentence)
    expect(sources(page).first).to_contain_text("Zoë's clock")
    expect(sources(page).first).to_be_in_viewport()
    expect(page.get_by_role("heading", name="Tool result · <b>ledger</b>")).to_be_in_viewport()
    expect(page.locator("main img, main b, main i")).to_have_count(0)
    if window == "phone":
        press(button(page, "Back to the answer"))
        expect(sentence).to_be_focused()

    paste(page, json.dumps([*shelves, MARKUP]), "The spare key hangs behind the clock.")
    press(button(page, "Copy as curl"))
    expect(page.get_by_text("Copied.")).to_be_visible()
    (tmp_path / "command").write_text(page.evaluate("navigator.clipboard.readText()"))
    assert (tmp_path / "command").stat().st_size > 128 << 10, "more than one argument may hold"
    reply = subprocess.check_output(
        ["sh", tmp_path / "command"], env={"ESCI_KEY": key, "PATH": "/usr/bin:/bin"}
    )
    assert json.loads(reply)["prompt_sentences"][-1]["text"] == MARKUP


def test_an_echo_leads_back_to_where_it_entered(page):
    page.goto("/")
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
    expect(page.locator(".finding")).to_contain_text("It came from the user")
    press(button(page.locator(".finding"), "sentence 0").first)
    expect(sources(page).first).to_have_text("My locker code is 7741.")
    expect(sources(page).first).to_be_in_viewport()


def test_the_last_of_many_turns_starts_in_view(page):
    page.goto("/")
    page.get_by_label("Model").select_option("fast")
    explain(page, json.dumps([ASKED, ANSWERED] * 30))
    page.get_by_role("group", name="The assistant's turns").scroll_into_view_if_needed()
    expect(button(page, "Turn 30")).to_be_in_viewport()


def test_a_slow_reply_loses_to_a_newer_one_and_a_visit_elsewhere_loses_nothing(page):
    held = []
    page.route("**/explain", lambda route: held.append(route), times=1)
    page.goto("/")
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


def test_a_double_click_stores_one_record(page, api, window):
    page.goto("/")
    paste(page, f"The {window} gate is shut.", "It is shut.")
    page.get_by_label("Keep in the audit record").check()
    button(page, "Explain").click()
    expect(page.get_by_role("link", name="Open the stored record")).to_be_visible()
    page.mouse.down(click_count=2)  # The second click of a slow double click.
    page.mouse.up(click_count=2)
    expect(button(page, "Explain")).to_be_enabled()
    assert len(api("GET", f"/explanations?text={window} gate")["items"]) == 1
