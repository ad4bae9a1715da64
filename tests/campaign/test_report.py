"""A campaign's report. Any warning fails these tests."""

import html
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb
from hybridbayes.campaign.learner import Learner

from .jobs import TRUTH, X, answer, by_the_sum, run, start

pytestmark = pytest.mark.usefixtures("no_fits")

FIXTURES = Path(__file__).parents[1] / "fixtures"
NOISE = pd.Series(np.random.default_rng(0).permutation(TRUTH), X.index)
OTHER = TRUTH.map({"yes": "no", "no": "yes"})


def text_of(campaign):
    """As a reader sees it, with one space between cells."""
    page = re.sub(r"<style>.*?</style>", "", campaign.report().html, flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def assert_is_unfinished(campaign, why):
    text = text_of(campaign)
    assert f"This campaign is unfinished, and this report claims no guarantee. {why}" in text
    assert "confidence" not in text
    assert not re.search(r"\b(nan|None)\b", text)
    return text


def test_a_finished_job_has_the_numbers_of_its_table():
    campaign = hb.Campaign(X, error=0.04, prob=0.975, random_state=0)
    n_readings = run(campaign, TRUTH, slips=0.02)
    text, table = text_of(campaign), campaign.finish()
    sources = table["source"].value_counts()
    guarantee = "With 97.5% confidence, the model gave a wrong label to at most 4% of the table's"
    assert f"Labeling report {guarantee} 600 rows, that is to 24 or fewer." in text
    assert (
        f"People labeled {sources['given']} rows, and the model labeled {sources['model']}." in text
    )
    assert f"People gave {n_readings} answers." in text
    audited = campaign.asked_.index[campaign.asked_ == "audit"]
    n_wrong = (np.where(by_the_sum(X) > 0.5, "yes", "no") != campaign.labels_)[audited].sum()
    assert f"Of the {len(audited)} that people labeled, the model had {n_wrong} wrong." in text
    counts = table.value_counts(["label", "source"])["yes"]
    share, quality = campaign.prevalence().loc["yes"], campaign.quality().loc["yes"]
    assert f"yes {counts['given']} {counts['model']} {share['mean']:.1%} (" in text
    opinion = quality["model's opinion", "recall"]
    figures = quality["precision", "mean"], quality["recall", "mean"], opinion
    assert re.search(r"yes {:.1%} \S+ {:.1%} \S+ {:.1%}".format(*figures), text)
    assert "Minka (2005)" in text
    assert "were changed" not in text


def test_no_stage_but_the_last_claims_a_guarantee():
    campaign = start()
    assert "No row has a label yet" in assert_is_unfinished(campaign, "It is still gathering")
    campaign.tell(TRUTH[TRUTH == "yes"][:5])
    assert "labeled 5 of 600 rows" in assert_is_unfinished(campaign, "It is still gathering")
    answer(campaign, campaign.ask(20))
    audit = campaign.audit(80)
    assert_is_unfinished(campaign, "Its audit needs")
    answer(campaign, audit[:30], NOISE)
    assert "by the audit" not in assert_is_unfinished(campaign, "Its audit needs")
    answer(campaign, audit[30:], NOISE)
    assert_is_unfinished(campaign, "Some rows need another")
    answer(campaign, campaign.next(), NOISE)
    assert "still to come" in assert_is_unfinished(campaign, "People have yet")
    run(campaign, NOISE)
    text = text_of(campaign)
    assert "With 95% confidence" in text
    n_wrong = (np.where(by_the_sum(X) > 0.5, "yes", "no") != NOISE)[audit.index].sum()
    assert f"The model was wrong on {n_wrong} of 80 audited rows." in text


def test_a_search_is_about_its_recall():
    estimator = hb.JoDiGClassifier()
    campaign = hb.Campaign(X, None, estimator, random_state=0, find="yes", recall=0.8)
    assert "recall of “yes” is at least 80%" in assert_is_unfinished(campaign, "It is still")
    run(campaign, TRUTH)
    text = text_of(campaign)
    assert "at least 80% of the rows of the class “yes” were put before a person" in text
    assert "wrong label" not in text
    assert "Xue and Titterington (2010)" in text


def test_a_table_that_people_read_has_no_guarantee_and_counts_its_gaps():
    campaign = start()
    campaign.tell(TRUTH[3:], by="one")
    campaign.tell(pd.Series("?", campaign.ask(3).index), by="one")
    campaign.tell(TRUTH[10:16], by="two")
    campaign.tell(OTHER[16:18], by="two")
    assert "waits for another reading 2 " in assert_is_unfinished(campaign, "Some rows need")
    campaign.recheck(by="three")
    campaign.tell(pd.Series(["?", TRUTH.iloc[17]], X.index[16:18]), by="three")
    text = text_of(campaign)
    assert "People read every row. The model labeled none" in text
    assert "4 rows without a label: 1 disputed, and 3 of which nobody could say" in text
    assert "agree on 6 of the 8 rows" in text
    assert "610 answers from 3 labelers" in text
    assert "confidence" not in text
    assert "Minka" not in text


def test_a_table_of_which_nobody_could_say_anything():
    campaign = start(X[:12])
    campaign.tell(pd.Series("?", campaign.ask(12).index))
    assert "nobody could say 12 100.0%" in text_of(campaign)


def test_an_audit_with_gaps_is_noted_on_the_page_and_not_warned_of():
    campaign = start()
    answer(campaign, campaign.ask(20))
    audit = campaign.audit(80)
    answer(campaign, audit[:60])
    campaign.tell(pd.Series("?", audit.index[60:]))
    assert "The audit has 20 rows without a label" in text_of(campaign)


def test_copies_are_counted_apart():
    table = pd.concat([X[:50], X[:20]], ignore_index=True)
    campaign = start(table, TRUTH[:50].reset_index(drop=True).reindex(table.index))
    assert "People 50 71.4% Copies of rows that people labeled 20 28.6%" in text_of(campaign)


def test_a_grown_table_loses_the_guarantee_until_its_second_audit(tmp_path):
    run(start(X[:300], path=tmp_path / "job"), TRUTH)
    campaign = start(path=tmp_path / "job")
    assert "No audit covers 300 newer rows" in assert_is_unfinished(campaign, "Its audit needs")
    run(campaign, TRUTH)
    text = text_of(campaign)
    assert "at most 5% of the table's 600 rows" in text
    assert text.count("drawn at random") == 2


def test_a_guarantee_that_was_changed_after_the_audit_is_flagged(tmp_path):
    run(start(path=tmp_path / "job"), TRUTH)
    assert "were changed after" in text_of(hb.Campaign(X, path=tmp_path / "job", error=0.2))


@pytest.mark.parametrize("name", ["campaign_1.zip", "campaign_2.sqlite", "campaign_3.sqlite"])
def test_old_files_are_reported_and_not_changed(name, tmp_path):
    rows = json.loads((FIXTURES / name).with_suffix(".json").read_text())["rows"]
    table = pd.DataFrame(**rows) if name == "campaign_2.sqlite" else pd.DataFrame(rows)
    path = Path(shutil.copy(FIXTURES / name, tmp_path))
    campaign = hb.Campaign.load(path, table)
    text = text_of(campaign)
    assert f"People {campaign.labels_.count()} " in text
    assert f"has taken {len(campaign.answers_)} readings" in text
    assert ("unfinished" in text) == (campaign.status().advice != "done")
    assert "1970" not in text
    assert path.read_bytes() == (FIXTURES / name).read_bytes()


def test_it_names_no_row_keeps_text_as_text_and_changes_nothing(tmp_path, monkeypatch):
    table = X.assign(town="Cellville").rename(index="patient-{}".format)
    name = "<script>alert(1)</script> $\\bad{$ 病"
    truth = TRUTH.set_axis(table.index)
    campaign = hb.Campaign(table, find="yes", path=tmp_path / "job", random_state=0)
    campaign.tell(pd.DataFrame({"label": truth[:3], "note": "my secret"}), by="<i>me</i>")
    run(campaign, truth)
    campaign.rename({"yes": name})
    before = (tmp_path / "job").read_bytes()
    monkeypatch.delattr(Learner, "predict")  # it takes no fit
    page = campaign.report(tmp_path / "report.html").html
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == page
    assert (tmp_path / "job").read_bytes() == before
    assert not re.search("patient-|Cellville|my secret|<script|<i>", page)
    assert html.escape(name) in page
    assert html.escape("<i>me</i>") in page
