"""The widget in JupyterLab, with a real Chromium. No batch is finished, so nothing is fitted."""

from urllib.parse import urlsplit

import pandas as pd
import pytest

import hybridbayes as hb

from . import lab

pytestmark = pytest.mark.browser

MARKUP = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'> $x$ and **y**"
TABLE = pd.DataFrame({"text": [f"Ticket {i}: {MARKUP}" for i in range(40)], "size": range(40)})
THINGS = ["card", "cash", "transfer", "refund", "top_up", "pin", "account"]
TROUBLES = "arrival declined fee limit lost missing pending reverted stolen twice wrong".split()  # noqa: SIM905
MANY = [f"{thing}_{trouble}" for thing in THINGS for trouble in TROUBLES]
OPEN = "import pandas as pd, hybridbayes as hb\nX = pd.read_csv('table.csv')\n"
CELLS = [
    OPEN + "hb.Campaign(X, path='few.campaign').label('a')",
    f"many = {MANY}\nhb.Campaign(X, path='many.campaign', classes=many).label()",
    "",
]


class Person:
    def __init__(self, page, cell):
        from playwright.sync_api import expect

        self.expect = expect
        self.page = page
        lab.run_cell(page, cell)
        self.widget = page.locator(".jp-Cell").nth(cell).locator(".hb-label:focus-within")

    def sees(self, text):
        self.expect(self.widget).to_contain_text(text)
        self.expect(self.widget).to_have_attribute("aria-busy", "false")

    def reads(self, n_left):
        """The row that is shown when so many are left."""
        self.sees(f"{n_left} left in this batch")
        return int(self.widget.locator("dd").first.inner_text())

    def types(self, keys):
        self.page.keyboard.type(keys)


def test_labeling_in_jupyterlab(tmp_path):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    with lab.notebook(tmp_path, CELLS) as page:
        requests = []
        page.on("request", lambda request: requests.append(urlsplit(request.url)))
        few = label_with_a_restart(page)
        many = label_many_classes(page)
        assert page.evaluate("window.ran") is None
        assert {url.hostname for url in requests if url.scheme != "blob"} <= {"127.0.0.1", None}

        # No key has reached the notebook, which gets them again after Escape.
        cells = page.locator(".jp-Cell")
        assert cells.count() == page.locator(".jp-CodeCell").count() == len(CELLS)
        page.keyboard.press("Escape")
        page.wait_for_function("document.activeElement.matches('.jp-Cell')")
        page.keyboard.press("b")
        cells.nth(len(CELLS)).wait_for()

    answers = hb.Campaign.load(tmp_path / "few.campaign", TABLE).answers_
    assert answers[["row", "label", "note"]].fillna("").to_numpy().tolist() == few
    assert set(answers["by"]) == {"a"}
    assert hb.Campaign.read_labels(tmp_path / "many.campaign").dropna().to_dict() == many


def label_with_a_restart(page):
    """The row, label and note of each answer that should stand."""
    person = Person(page, 0)
    person.sees("There are no classes yet")
    for name in "refund", "<b>$y$</b>":
        person.types(f"{name}\n")
        person.sees(name)
    page.keyboard.press("Escape")

    row = person.reads(10)
    assert person.widget.locator(".hb-text").inner_text() == TABLE["text"][row]
    person.widget.get_by_role("button", name="refund").click()
    told = [[row, "refund", ""]]

    told.append([person.reads(9), "<b>$y$</b>", "dd a 1"])
    person.types("/dd a 1\n2")

    row = person.reads(8)
    person.types("2")
    person.reads(7)
    page.keyboard.press("Control+z")
    assert person.reads(8) == row
    person.widget.evaluate(  # a double press, which comes at once however slow the machine is
        """widget => [1, 2].forEach(() => widget.dispatchEvent(
            new KeyboardEvent("keydown", {key: "1", bubbles: true})))"""
    )
    person.sees("That answer was not taken")
    told.append([row, "refund", ""])

    row = person.reads(7)
    person.types("ddb")  # which would delete the cell, and add one
    person.sees("No class has the key “b”")
    lab.restart_kernel(page)
    page.evaluate("jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
    person = Person(page, 0)
    assert person.reads(7) == row
    person.types("?")
    person.reads(6)
    return [*told, [row, "", ""]]


def label_many_classes(page):
    person, told = Person(page, 1), {}
    keys = {"carst\n": "card_stolen", "tuf\n": "top_up_fee", "rev3": "cash_reverted"}
    for n_done, (typed, label) in enumerate(keys.items()):
        told[person.reads(10 - n_done)] = label
        person.types(typed)
    person.reads(7)
    return told
