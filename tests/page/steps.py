"""What a person does. Every button and link is reached by the keyboard."""

import csv
import io
from contextlib import contextmanager

from playwright.sync_api import expect

LAPTOP = {"width": 1200, "height": 700}
PHONE = {"width": 375, "height": 700}
MOST_TABS = 300
KEY_TOWARDS = """it => {
  if (it === document.activeElement) return null;
  return document.activeElement.compareDocumentPosition(it) & 4 ? "Tab" : "Shift+Tab";
}"""


def button(scope, name):
    return scope.get_by_role("button", name=name)


def region(page, name):
    return page.get_by_role("region", name=name)


def sources(page):
    return page.locator(".source bdi")


def causes(page):
    return page.locator(".causes")


def press(control, key="Enter"):
    expect(control).to_be_enabled()
    for _ in range(MOST_TABS):
        tab = control.evaluate(KEY_TOWARDS)
        control.page.keyboard.press(tab or key)
        if not tab:
            return
    raise AssertionError(f"the keyboard cannot reach {control}")


@contextmanager
def leaving(page):
    """The address changes before the view does, and the old view may hold what is sought next."""
    title = page.locator("h1").element_handle()
    yield
    title.wait_for_element_state("hidden")


def follow(link):
    with leaving(link.page):
        press(link)


def visit(page, address):
    if page.url == "about:blank":
        page.goto(address)
    elif not page.url.endswith(address):
        with leaving(page):
            page.goto(address)


def exported(scope):
    with scope.page.expect_download() as download:
        press(button(scope, "Export CSV"))
    return list(csv.DictReader(io.StringIO(download.value.path().read_text(encoding="utf-8-sig"))))


def paste(page, conversation, answer=None):
    page.get_by_role("textbox", name="Conversation").fill(conversation)
    if answer is not None:
        page.get_by_role("textbox", name="Answer").fill(answer)


def explain(page, conversation, answer=None):
    paste(page, conversation, answer)
    press(button(page, "Explain"))


def upload(page, dataset, text):
    visit(page, "/#/datasets")
    page.get_by_label("Dataset", exact=True).fill(dataset)
    file = {"name": "log", "mimeType": "text/plain", "buffer": text.encode()}
    page.get_by_label("Log file").set_input_files(file)
    press(button(page, "Import"))
