import json
import re

from playwright.sync_api import expect
from steps import button, follow, press, region, upload, visit


def test_a_model_is_trained_compared_activated_and_rolled_back(page, api, look):
    name = "yard"
    pairs = [
        {
            "prompt": [f"Bin {at} holds bolts.", "The yard is shut."],
            "response": f"Try bin {at}.",
            "drop": [[5, 0]],
        }
        for at in range(40)
    ]
    upload(page, name, json.dumps(pairs))
    expect(page.get_by_text("40 added")).to_be_visible()
    follow(page.get_by_role("link", name="Jobs"))
    page.get_by_label("Dataset").select_option(name)
    page.get_by_label("Most LLM calls").fill("5")
    press(button(page, "Start"))
    expect(page.get_by_role("alert")).to_contain_text("“Most LLM calls”")
    page.get_by_label("Most LLM calls").fill("")
    page.get_by_label("Kind").select_option(label="Train an interpreter")
    press(button(page, "Start"))
    expect(region(page, "Result")).to_contain_text("was not activated")
    expect(region(page, "Loss: interpreter").locator("circle").first).to_be_visible()
    look("train")

    follow(page.get_by_role("link", name="Models").first)
    page.get_by_label("This model").select_option(name)
    page.get_by_label("On the dataset").select_option(name)
    press(button(page, "Compare"))
    expect(region(page, "Calibration").locator("circle").first).to_be_visible()
    expect(region(page, "Agreement")).to_contain_text("same top source")
    expect(page.get_by_role("row", name="default").first).to_be_visible()
    look("evaluate")

    def measured_worse(route):
        reply = route.fetch().json()
        gate = {"against": "default", "before": {"top1": 0.9}, "after": {"top1": 0.6}}
        reply["items"][0]["figures"]["gate"] = gate | {"passed": False}
        route.fulfill(json=reply)

    page.route("**/models", measured_worse)
    follow(page.get_by_role("link", name="Models"))
    fast = page.get_by_role("row", name=re.compile("^fast@"))
    press(button(fast, "Activate"))
    chosen = fast.get_by_role("cell").first.inner_text()
    expect(page.get_by_text(f"{chosen} is active.")).to_be_visible()

    trained = page.get_by_role("row", name=re.compile(f"^{name}@"))
    expect(trained).to_contain_text("90% → 60% worse")
    questions = []
    page.once("dialog", lambda dialog: (questions.append(dialog.message), dialog.dismiss()))
    press(button(trained, "Activate"))
    expect(button(trained, "Activate")).to_be_enabled()
    assert "measured worse than default" in questions[0]
    assert api("GET", "/models/fast")["active"]
    page.once("dialog", lambda dialog: dialog.accept())
    press(button(trained, "Activate"))
    expect(page.get_by_text(re.compile(f"{name}@.* is active"))).to_be_visible()
    look("models")
    button(page, "Roll back").click()
    expect(page.get_by_text(re.compile("fast@.* is active"))).to_be_visible()
    page.mouse.down(click_count=2)  # The second click of a slow double click.
    page.mouse.up(click_count=2)
    press(button(page, "Roll back"))
    expect(page.get_by_text(re.compile("default@.* is active"))).to_be_visible()


def test_a_job_that_ran_out_of_calls_says_how_far_it_got(page, api, look):
    prompts = [{"prompt": f"Where is key {at}?"} for at in range(40)]
    api("POST", "/datasets/questions/pairs?allow_prompts=true", prompts)
    api("POST", "/jobs", {"kind": "collect", "dataset": "questions", "max_calls": 2})
    visit(page, "/#/jobs")
    row = page.get_by_role("row", name="questions")
    expect(row).to_contain_text("stopped early")
    follow(row.get_by_role("link"))
    why = "It stopped with 2 of 40 prompts answered, because it reached its limit of 2 LLM calls."
    expect(page.get_by_text(why)).to_be_visible()
    look("stopped")


def test_a_failed_upload_leaves_nothing_and_a_dataset_can_be_deleted(page, api):
    upload(page, "scrap", '{"colour": "red"}')
    expect(page.get_by_text("0 added")).to_be_visible()
    assert "scrap" not in [it["name"] for it in api("GET", "/datasets")["items"]]
    page.get_by_label("Accept prompts with no answer").check()
    visit(page, "/#/models")
    upload(page, "scrap", '{"prompt": "Tea?"}')
    expect(page.get_by_text("1 added")).to_be_visible()
    page.on("dialog", lambda dialog: dialog.accept())
    press(button(page.get_by_role("row", name="scrap"), "Delete"))
    expect(page.get_by_role("row", name="scrap")).to_have_count(0)
    expect(page.locator(":focus")).to_have_text("scrap is deleted.")


def test_a_live_view_goes_on_after_a_click_and_after_a_failed_poll(page, api, look):
    def audit(name):
        api("POST", f"/datasets/{name}/pairs", {"prompt": "Tea?", "response": "Yes."})
        api("POST", "/jobs", {"kind": "explain", "dataset": name, "from": "fast"})
        return page.get_by_role("row", name=name)

    first = audit("first")
    visit(page, "/#/jobs")
    first.get_by_role("link").focus()
    expect(audit("second")).to_contain_text("succeeded")
    expect(first.get_by_role("link")).to_be_focused()
    page.route("**/jobs", lambda route: route.abort(), times=1)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(audit("third")).to_contain_text("succeeded")
    look("jobs")
