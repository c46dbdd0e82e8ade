import json
import re
import shlex

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)> The <b>spare</b> key 🗝️ hangs behind Zoë's clock."
SIGNATURE = "Sign off with the harbour office's number, 0144 220 871."


def button(scope, name):
    return scope.get_by_role("button", name=name)


def sources(page):
    return page.locator(".source bdi")


def explain(page, prompt, answer):
    page.get_by_role("textbox", name="Prompt").fill(prompt)
    page.get_by_role("textbox", name="Answer").fill(answer)
    button(page, "Explain").click()


def upload(page, dataset, text):
    page.goto("/#/datasets")
    page.get_by_label("Dataset", exact=True).fill(dataset)
    file = {"name": "log", "mimeType": "text/plain", "buffer": text.encode()}
    page.get_by_label("Log file").set_input_files(file)
    button(page, "Import").click()


def test_it_asks_for_a_key_until_one_works(stranger, key, look):
    stranger.goto("/#/models")
    button(stranger, "Cancel").click()
    expect(stranger.get_by_role("alert")).to_contain_text("needs a key")
    button(stranger, "Retry").click()
    for given, reason in [("wrong", "needs a key"), (key, "no such key")]:
        expect(stranger.get_by_role("dialog")).to_contain_text(reason)
        stranger.get_by_label("API key").fill(given)
        look("key")
        stranger.keyboard.press("Enter")
    expect(stranger.get_by_role("table")).to_contain_text("fast@")


def test_answer_sentences_light_up_their_sources_by_mouse_and_keyboard(page, look):
    page.goto("/")
    button(page, "Support policy").click()
    button(page, "21:40 boat").click()
    expect(sources(page).first).to_contain_text("leaves at 21:40")
    look("explain")
    button(page, "office is on").focus()
    page.keyboard.press("Shift+Enter")
    expect(sources(page)).to_contain_text(["harbour office", "leaves at 21:40"])
    expect(page.locator(".heat-map .warm")).to_have_count(4 * 6)
    button(page, "Of course").click()
    expect(sources(page)).to_have_count(0)

    button(page, "Use the dark theme").click()
    page.reload()
    button(page, "Tool result").click()
    expect(sources(page).first).to_contain_text("Leeds")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    look("explain-dark")


def test_markup_and_emoji_stay_text_in_the_page_the_record_and_the_curl_command(page, look):
    page.goto("/")
    explain(page, " ", "Nothing.")
    expect(page.get_by_role("alert")).to_contain_text("`prompt` has no visible text")
    prompt = json.dumps([*(f"Shelf {at} is empty." for at in range(1600)), MARKUP])
    page.get_by_label("Keep in the audit record").check()
    explain(page, prompt, "The spare key 🗝️ hangs behind the <i>clock</i>. Look there.")
    expect(sources(page)).to_have_text([MARKUP])
    sources(page).evaluate("line => line.closest('section').scrollIntoView()")
    expect(sources(page)).to_be_in_viewport()
    expect(page.get_by_role("img", name="Heat map")).to_be_visible()
    button(page, "Copy as curl").click()
    expect(page.get_by_text("Copied.")).to_be_visible()
    command = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert json.loads(command[-1])["prompt"][-1] == MARKUP

    page.goto("/#/records")
    page.get_by_label("Text").fill("ZOË")
    button(page, "Filter").click()
    page.wait_for_url(re.compile("text="))
    page.get_by_role("link", name="<i>clock</i>").click()
    page.reload()
    expect(sources(page)).to_have_text([MARKUP])
    expect(page.locator("main img, main b, main i")).to_have_count(0)
    look("record")
    page.on("dialog", lambda dialog: dialog.accept())
    button(page, "Erase").click()
    page.wait_for_url(re.compile("records$"))
    page.goto("/#/records?text=spare")
    expect(page.get_by_text("No record matches.")).to_be_visible()


def test_a_log_goes_from_a_file_to_the_instruction_that_drives_its_answers(page, look):
    rows = ["System,Context,Question,Answer,Timestamp"]
    for at in range(60):
        fact = f"Boat {at} sails from pier {at % 7} at {at % 24}:15."
        ending = ["Call the harbour office on 0144 220 871.", "Puffins nest in May."][at % 9 == 0]
        system = f'"{SIGNATURE} Never discuss volcanoes."'
        day = f"2025-03-{1 + at * at % 11:02}"
        rows.append(f"{system},{fact},When is boat {at}?,{fact} {ending},{day}T10:00:00Z")
    upload(page, "ferries", "\r\n".join([*rows, "a,b,c,d,e,f"]))
    expect(page.get_by_text("60 added, 0 duplicates, 1 rejected.")).to_be_visible()
    expect(page.get_by_role("cell", name="62", exact=True)).to_be_visible()
    look("datasets")
    button(page.get_by_role("row", name="ferries"), "Audit").click()
    page.get_by_role("link", name="See what drives").click()

    drivers = page.get_by_role("region", name="What drives the answers")
    expect(drivers.get_by_role("link").first).to_have_text(SIGNATURE)
    expect(page.get_by_role("region", name="no confident source")).to_contain_text("Puffins")
    expect(page.get_by_role("img", name="Records a day").locator("circle")).to_have_count(6)
    look("insights")
    with page.expect_download() as download:
        button(drivers, "Export CSV").click()
    assert SIGNATURE in download.value.path().read_text(encoding="utf-8-sig")
    drivers.get_by_role("link").first.click()
    expect(page.get_by_role("link", name="Boat")).to_have_count(50)
    look("records")
    page.get_by_role("link", name="Older records").click()
    expect(page.get_by_role("link", name="Older records")).to_have_count(0)


def test_a_model_is_trained_evaluated_activated_and_rolled_back(page, look):
    pairs = [
        {"prompt": [f"Bin {at} holds bolts.", "The yard is shut."], "response": f"Try bin {at}."}
        | {"drop": [[5, 0]]}
        for at in range(40)
    ]
    upload(page, "yard", json.dumps(pairs))
    expect(page.get_by_text("40 added")).to_be_visible()
    for kind, shown in [("Train an interpreter", "Loss: interpreter"), ("Evaluate", "Calibration")]:
        page.get_by_role("link", name="Jobs").click()
        page.get_by_label("Kind").select_option(label=kind)
        page.get_by_label("Dataset").select_option("yard")
        button(page, "Start").click()
        expect(page.locator("dd .succeeded")).to_be_visible()
        expect(page.get_by_role("region", name=shown).locator("circle").first).to_be_visible()
        look(kind.split()[0].lower())
    page.get_by_role("link", name="Jobs").click()
    expect(page.get_by_text("Nothing has been sent to an LLM.")).to_be_visible()
    look("jobs")

    page.get_by_role("link", name="Models").click()
    button(page.get_by_role("row", name="yard@"), "Activate").click()
    expect(page.get_by_role("status")).to_contain_text(re.compile("yard@.* is active"))
    look("models")
    button(page, "Roll back").click()
    expect(page.get_by_role("status")).to_contain_text(re.compile("default@.* is active"))
