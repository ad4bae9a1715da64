"""Audits that grow."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hybridbayes as hb
from hybridbayes.campaign import bound
from hybridbayes.campaign.stages import GrowingAudit, Stage, plan_stages

from .jobs import answer, run, without_fits

X = pd.DataFrame({"x": np.linspace(0, 1, 2000)})
ALL_RIGHT = pd.Series("yes", X.index)


@pytest.fixture(autouse=True)
def sure_of_every_row(monkeypatch):
    without_fits(monkeypatch, lambda frame: 1 - 1e-6 * (1 + frame.x))


def with_one_mistake(rows):
    """On the surest row, so that it leaves nothing before the cut."""
    return ALL_RIGHT.mask(X.index == rows.index.min(), "no")


def test_a_stage_fails_no_more_often_than_its_risk_by_counting():
    """Up to a row, 21 mistakes may be left unread among 21 + m, of which m were corrected."""
    rng = np.random.default_rng(0)
    for m in 0, 3:
        n = bound.size_to_tolerate(m, 400, 20, 0.05)
        drawn = rng.permuted(np.tile(np.arange(400) < n, (20_000, 1)), axis=1)
        assert 0.04 < (drawn[:, : 21 + m].sum(axis=1) <= m).mean() < 0.054
        assert [bound.tolerated(400, k, 20, 0.05, corrected=True) for k in (n - 1, n)] == [m - 1, m]


@pytest.mark.parametrize("hidden", [0, 0.1])
def test_looking_at_every_size_keeps_the_guarantee_at_the_edge(hidden):
    """The first rows are all wrong, so any cut past the allowance has too many."""
    rng, stages = np.random.default_rng(0), plan_stages(np.full(1000, 0.01), 50, 0.05)
    assert len(stages) == 2
    sizes = {n + extra for n, _ in stages for extra in (0, n // 8)}
    failures = 0
    for _ in range(300):
        order = rng.permutation(1000)
        seen = (order < 200) & (rng.random(1000) >= hidden)
        for n in sizes:
            cut = GrowingAudit(stages, 1000, 50, 0.05, order[:n], seen[:n], hidden).cut
            if min(cut, 200) - (order[:n] < min(cut, 200)).sum() > 50:
                failures += 1
                break
    assert 0 < failures <= stats.binom(300, 0.05).ppf(0.99)


def test_a_slip_costs_a_few_more_rows_and_no_new_stage():
    n = bound.size_to_tolerate(0, 2000, 100, 0.04)
    stages = [Stage(n, 0.8), Stage(300, 0.2)]

    def audit(size):
        places = np.arange(size) * 20
        return GrowingAudit(stages, 2000, 100, 0.05, places, np.zeros(size, bool), 0.05)

    assert audit(n).cut == 100
    size = audit(n).best_size(np.full(2000, 0.001), np.ones(2000, bool))
    assert size == np.ceil(n / 0.95)
    assert audit(size).cut == 2000


def test_an_audit_that_falls_short_grows_and_spends_no_new_risk(tmp_path):
    campaign = hb.Campaign(X, random_state=0, path=tmp_path / "job")
    first = campaign.audit()
    truth = with_one_mistake(first)
    answer(campaign, first, truth)
    answer(campaign, campaign.recheck(), truth)
    status = campaign.status()
    assert status.advice == "audit"
    assert (campaign.finish().source == "todo").sum() > 1500
    more = campaign.next()
    assert len(first) + len(more) == status.audit_size < 3 * len(first)
    reopened = hb.Campaign(X, path=tmp_path / "job")
    assert reopened.audit().index.equals(more.index)
    assert run(reopened, truth) == len(more)
    assert set(campaign.asked_) == {"audit"}
    assert len(campaign.course_.audits) == 1
    assert campaign.finish().label.equals(truth.astype(campaign.finish().label.dtype))


def test_an_audit_of_a_given_size_never_grows():
    campaign = hb.Campaign(X, random_state=0)
    first = campaign.audit(62)
    truth = with_one_mistake(first)
    answer(campaign, first, truth)
    answer(campaign, campaign.recheck(), truth)
    assert campaign.status().advice == "label the rest"


def test_two_copies_that_grew_alike_merge_into_one_audit(tmp_path):
    copies = [hb.Campaign(X, random_state=0) for _ in range(2)]
    truth = with_one_mistake(copies[0].audit())
    copies[1].audit()
    for campaign in copies:
        run(campaign, truth)
    alone = copies[0].finish()
    for campaign in copies:
        campaign.save(tmp_path / "job")
    assert copies[1].finish().equals(alone)


def test_an_audited_row_that_nobody_could_label_is_not_the_models():
    campaign = hb.Campaign(X, random_state=0)
    row = campaign.audit().index.min()
    campaign.tell({row: "?"})
    run(campaign, ALL_RIGHT)
    table = campaign.finish()
    assert list(table.index[table.source == "todo"]) == [row]
    assert (table.source == "model").sum() > 1700


def test_an_audit_that_is_drawn_again_for_a_smaller_error_is_larger():
    again, fresh = (hb.Campaign(X, random_state=0) for _ in range(2))
    assert len(again.audit(error=0.2)) < len(again.audit(error=0.02))
    assert again.pending().index.equals(fresh.audit(error=0.02).index)


def test_an_audit_changes_the_goal_of_an_earlier_one_only_once_it_has_answers():
    campaign = hb.Campaign(X, random_state=0, error=0.01)
    answer(campaign, campaign.audit(), ALL_RIGHT)
    second = campaign.audit(error=0.2)
    assert campaign.status().goal.error == 0.01
    answer(campaign, second, ALL_RIGHT)
    assert campaign.status().goal.error == 0.2
