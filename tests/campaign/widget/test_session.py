"""The widget's behavior, through the requests that a browser would send."""

import json
import subprocess
import sys

import pandas as pd
import pytest

import hybridbayes as hb
from hybridbayes.campaign.learner import Learner
from hybridbayes.campaign.ledger.database import Database
from hybridbayes.warn import warn

from ..jobs import TRUTH, X, run, start

pytestmark = pytest.mark.usefixtures("no_fits")
CLASSES = ["no", "yes"]


def send(widget, do, **request):
    widget._receive(widget, {"do": do, **request}, [])
    return widget.screen


def say(widget, label, note="", ticket=None):
    return send(widget, "answer", ticket=ticket or widget.screen["ticket"], label=label, note=note)


def row(widget):
    return widget.screen["row"]["name"]


def work(widget, n=None):
    """Answer rightly while there are rows, and return their screens."""
    screens = []
    while widget.screen["phase"] == "row" and len(screens) != n:
        screens.append(widget.screen)
        assert not say(widget, TRUTH[row(widget)])["error"]
    return screens


def fail(*_, **__):
    raise OSError("No room.")


def test_it_asks_what_the_loop_would_to_the_end():
    looped, campaign = start(classes=CLASSES), start(classes=CLASSES)
    run(looped, TRUTH)
    widget = campaign.label()
    screens = work(widget)
    assert widget.screen["phase"] == "done"
    assert [screen["row"]["name"] for screen in screens] == looped.answers_["row"].tolist()
    pd.testing.assert_frame_equal(campaign.finish(), looped.finish())
    assert {"label more", "audit"} <= {screen["stage"] for screen in screens}
    left = [screen["left"] for screen in screens if screen["stage"] == "audit"]
    assert left[1] == left[0] - 1
    assert screens[-1]["left"] == 1


def test_the_model_is_not_asked_while_there_are_rows(monkeypatch, tmp_path):
    widget = start(path=tmp_path / "job", classes=CLASSES).label("a")
    work(widget, 11)
    for name in "predict", "pick":
        monkeypatch.setattr(Learner, name, fail)
    work(widget, 3)
    reopened = start(path=tmp_path / "job").label("A")
    assert row(reopened) == row(widget)
    assert len(work(reopened, 5)) == 5
    assert say(reopened, "no")["phase"] == "failed"  # at the batch's end


def test_a_failed_fit_is_shown_and_can_be_tried_again(monkeypatch):
    campaign = start(classes=CLASSES)
    widget, phases = campaign.label(), []
    work(widget, 9)
    widget.observe(lambda change: phases.append(change.new["phase"]), "screen")
    with monkeypatch.context() as patch:
        patch.setattr(Learner, "pick", fail)
        assert "No room." in say(widget, "yes")["error"]
    assert len(campaign.answers_) == 10
    send(widget, "go on")
    assert phases == ["learning", "failed", "learning", "row"]


def test_a_fits_warning_is_shown(monkeypatch):
    pick = Learner.pick
    monkeypatch.setattr(Learner, "pick", lambda *given: warn("A doubt.") or pick(*given))
    assert start().label().screen["notice"] == "A doubt."


def test_a_failure_to_save_stays_on_the_row(monkeypatch, tmp_path):
    campaign = start(path=tmp_path / "job", classes=CLASSES)
    widget = campaign.label()
    first = row(widget)
    with monkeypatch.context() as patch:
        patch.setattr(Database, "add", fail)
        screen = say(widget, "yes")
    assert screen["error"] == "The answer was not saved. No room."
    assert (row(widget), screen["may_undo"], len(campaign.answers_)) == (first, False, 0)
    say(widget, "no")
    assert hb.Campaign.read_labels(tmp_path / "job").dropna().to_dict() == {first: "no"}


def test_an_answer_counts_only_for_the_row_that_it_names():
    campaign = start(classes=CLASSES)
    widget, stale = campaign.label(), campaign.label()
    first, ticket = row(widget), widget.screen["ticket"]
    say(widget, "yes")
    assert "not taken" in say(widget, "no", ticket=ticket)["error"]
    assert "not taken" in say(stale, "no")["error"]
    assert campaign.answers_[["row", "label"]].to_numpy().tolist() == [[first, "yes"]]
    assert row(stale) == row(widget) != first


def test_notes_and_cannot_say_are_saved():
    campaign = start(classes=CLASSES)
    widget = campaign.label("a")
    first = row(widget)
    say(widget, None, note=" <b>torn</b> ")
    assert campaign.answers_.loc[0, ["by", "note"]].tolist() == ["a", "<b>torn</b>"]
    assert campaign.status().cannot_say.tolist() == [first]


def test_undo_takes_back_only_answers_of_this_widget():
    campaign = start(classes=CLASSES)
    ours, theirs = campaign.label("a"), campaign.label("b")
    screens = work(ours, 10)  # to the end of a batch
    work(theirs, 1)
    for screen in reversed(screens):
        assert send(ours, "undo")["row"] == screen["row"]
    assert "Nothing was undone" in send(ours, "undo")["error"]
    assert campaign.answers_["by"].tolist() == ["b"]


def test_undo_leaves_a_row_that_a_colleague_has_read_since():
    campaign = start(classes=CLASSES)
    widget = campaign.label("a")
    first = row(widget)
    say(widget, "yes")
    campaign.tell({first: "no"}, by="b")
    assert "Somebody else" in send(widget, "undo")["error"]
    assert len(campaign.answers_) == 2


def test_it_waits_for_rows_that_others_have():
    campaign = start(X[:10], classes=CLASSES)
    batch = campaign.next(by="b")
    widget = campaign.label("a")
    assert (widget.screen["phase"], widget.screen["holders"]) == ("waiting", ["b"])
    campaign.tell(TRUTH[batch.index])
    assert send(widget, "go on")["phase"] == "done"


def test_a_search_shows_its_price_before_the_audit_is_drawn():
    campaign = hb.Campaign(X, classes=CLASSES, find="yes", random_state=0)
    widget = campaign.label()
    work(widget)
    assert widget.screen["phase"] == "price"
    assert not len(campaign.pending())
    while widget.screen["phase"] == "price":  # rechecks may come first, and change it
        price = widget.screen["audit_size"]
        if send(widget, "go on")["stage"] == "recheck":
            work(widget)
    assert (widget.screen["stage"], widget.screen["in_batch"]) == ("audit", price)


def test_the_browser_gets_no_guess_and_no_earlier_answer():
    table = X.assign(llm=TRUTH)
    campaign = start(table, classes=CLASSES, columns={"llm": hb.Guess()})
    campaign.tell({"0007": "yes"}, by="first reader")
    campaign.tell({"0007": "no"}, by="second reader")
    widget = campaign.label("c")
    assert (row(widget), widget.screen["stage"]) == ("0007", "recheck")
    for screen in work(widget, 3):
        sent = json.dumps(screen | {"classes": []})
        assert not [word for word in ['"yes"', '"no"', "llm", "guess", "reader"] if word in sent]


def test_classes_can_be_added_and_keep_their_keys():
    campaign = start(y=pd.Series({"0000": 2, "0001": 1}).reindex(X.index))
    widget = campaign.label()
    assert send(widget, "add", name=" 3 ")["classes"] == ["2", "1", "3"]
    assert "a class already" in send(widget, "add", name="3.0")["error"]
    assert "needs a name" in send(widget, "add", name="?")["error"]
    say(widget, "3")
    assert campaign.answers_["label"].tolist() == [2, 1, 3]
    fixed = start(classes=CLASSES).label()
    assert not fixed.screen["may_add"]
    assert send(fixed, "add", name="other")["classes"] == CLASSES


def test_texts_stand_apart_from_the_other_cells():
    texts = [f"<i>Ticket {i}</i> costs $5, and $6 more\nby post" for i in range(30)]
    table = pd.DataFrame({"text": texts, "n": range(30), "size": [None, *range(29)]})
    screen = start(table).label().screen
    assert not screen["has_file"]
    assert screen["row"] == {
        "name": "0",
        "texts": [["text", texts[0]]],
        "fields": [["n", "0"], ["size", ""]],
    }


def test_only_the_widget_needs_the_extra():
    code = """
import sys
sys.modules["anywidget"] = sys.modules["ipywidgets"] = None
import hybridbayes as hb
hb.Campaign([[0.5], [1.5], [4.0]]).label()
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "ImportError: campaign.label() needs anywidget, from the widget extra" in result.stderr
