"""The course of a job, and its plot."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import hybridbayes as hb

from .jobs import TRUTH, X, answer, by_the_sum, read, run, start

pytestmark = pytest.mark.usefixtures("no_fits")

STAGES = {"label more": "learning", "recheck": "rechecks", "label the rest": "the rest"}
NOISE = pd.Series(np.random.default_rng(0).permutation(TRUTH), X.index)


def plot(campaign):
    figure = Figure(layout="constrained")
    ax = figure.subplots()
    assert hb.plot_campaign(campaign, ax=ax) is ax
    figure.draw_without_rendering()
    return ax


def height_of(ax, **style):
    (line,) = [line for line in ax.lines if style.items() <= line.properties().items()]
    return line.get_ydata()[0]


def test_each_reading_has_the_stage_that_was_advised_for_it():
    campaign, advised, rng = start(), [], np.random.default_rng(0)
    while (advice := campaign.status().advice) != "done":
        batch = campaign.next()
        campaign.tell(read(NOISE, batch.index, 0.03, rng))
        advised += [STAGES.get(advice, advice)] * len(batch)
    assert len(set(advised)) == 4
    assert campaign.course_.stages == advised
    assert len(advised) == len(campaign.answers_)
    bands = plot(campaign).patches
    assert sum(band.get_width() for band in bands) == len(advised)


def test_rows_that_were_not_asked_for_get_their_stage_and_undone_ones_none():
    campaign = start(y=TRUTH.where(np.arange(600) < 25))
    audited = answer(campaign, campaign.audit(70), NOISE)
    todo = campaign.finish().query("source == 'todo'")
    answer(campaign, todo[:9])
    answer(campaign, todo[9:20])
    campaign.undo()
    assert Counter(campaign.course_.stages) == {"learning": 25, "audit": 70, "the rest": 9}
    (audit,) = campaign.course_.audits
    guesses = np.where(by_the_sum(X.loc[audited]) > 0.5, "yes", "no")
    assert (audit.start, audit.end, audit.n_labels, audit.n_pool) == (25, 95, 25, 575)
    assert audit.n_mistakes == (guesses != NOISE[audited]).sum()


def test_heights_are_shares_of_all_rows_as_the_guarantee_is():
    campaign = hb.Campaign(X, TRUTH.where(np.arange(600) < 300), error=0.1, random_state=0)
    campaign._learner.opinions[300] = 0.2  # of the unlabeled half
    audited = answer(campaign, campaign.audit(100), NOISE)
    p = by_the_sum(X)
    wrong = (np.where(p > 0.5, "yes", "no") != NOISE)[audited]
    unread = campaign.labels_.isna()
    ax = plot(campaign)
    assert height_of(ax, marker="o") == pytest.approx(0.1)
    assert height_of(ax, marker="s") == pytest.approx(wrong.mean() * unread.mean())
    assert height_of(ax, linestyle="--") == 0.1
    expected = campaign.course_.audits[0].expected
    assert expected[-1] == pytest.approx(np.minimum(p, 1 - p)[unread].sum(), rel=1e-4)


def test_an_opinion_stands_at_its_reading_and_not_at_its_number_of_labels():
    campaign = start()
    first = answer(campaign, campaign.ask(10), by="one")
    campaign.tell(TRUTH[first], by="two")
    answer(campaign, campaign.ask(10))
    campaign._learner.opinions.update({10: 0.3, 20: 0.2, 40: 0.1})
    assert list(campaign.course_.opinions) == [10, 30]


def test_a_search_shows_its_finds_and_the_recall():
    campaign = hb.Campaign(X, find="yes", recall=0.8, random_state=0)
    run(campaign, TRUTH)
    campaign.rename({"yes": r"$\bad{$"})
    answers = campaign.answers_
    is_new_find = (answers["label"] != "no") & ~answers["row"].duplicated()
    ax = plot(campaign)
    assert ax.lines[0].get_ydata().tolist() == [0, *is_new_find.cumsum()]
    assert height_of(ax, linestyle="--") == pytest.approx(is_new_find.sum() / 0.8)
    assert r"$\bad{$" in ax.get_ylabel()


def test_there_is_no_plot_before_the_first_answer():
    with pytest.raises(ValueError, match="until a row has been read"):
        hb.plot_campaign(start())
