"""Audits, and what they certify."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hybridbayes as hb
from hybridbayes.campaign.bound import cut, plan, risk, smallest_audit, tolerated
from hybridbayes.campaign.learner import Learner

from .jobs import TRUTH, X, answer, by_the_sum, run, start, without_fits

pytestmark = pytest.mark.usefixtures("no_fits")
GUESSES = (by_the_sum(X) > 0.5).map({False: "no", True: "yes"})
FLIPPED = TRUTH.map({"no": "yes", "yes": "no"})


def begun(table=X, **options):
    return start(table, TRUTH[:20].reindex(table.index), **options)


def finished(table=X, **options):
    campaign = begun(table, **options)
    run(campaign, TRUTH)
    return campaign


def test_59_rows_without_a_mistake_certify_a_large_pool():
    assert [tolerated(10**6, n, 50_000, risk(0.95, 0)) for n in (58, 59)] == [-1, 0]
    assert smallest_audit(10**6, 50_000, risk(0.95, 0)) == 59
    assert sum(risk(0.95, earlier) for earlier in range(40)) == pytest.approx(0.05)
    assert plan(np.zeros(10**6), 50_000, 0.05)[0] in range(59, 64)


@pytest.mark.parametrize(
    "wrong", [np.linspace(0, 0.3, 1000), np.linspace(0.9, 0, 1000), np.full(1000, 0.06)]
)
def test_the_guarantee_holds_whatever_the_model(wrong):
    rng, failures, cuts = np.random.default_rng(0), 0, []
    truth = rng.random(1000) < wrong
    for _ in range(400):
        drawn = rng.permutation(1000)[:200]
        cuts.append(cut(1000, 200, drawn[truth[drawn]], 50, risk(0.95, 0)))
        failures += truth[: cuts[-1]].sum() > 50
    assert failures <= stats.binom(400, 0.05).ppf(0.95)
    assert np.median([truth[:end].sum() for end in cuts]) > 20  # and it does not give up at once


def test_slips_that_hide_mistakes_shrink_the_allowance():
    """A tenth of the mistakes go unseen, and the pool has one more than is allowed."""
    seen = stats.hypergeom(4000, round(0.9 * 201), 1500)
    chances = {
        n_slips: sum(
            seen.pmf(m) * (cut(4000, 1500, np.arange(m), 200, risk(0.95, 0), n_slips) == 4000)
            for m in range(40, 90)
        )
        for n_slips in (0, 150)
    }
    assert chances[150] < 0.05 < 0.15 < chances[0]


def test_an_audits_shares_and_quality_cover_though_the_model_is_biased(monkeypatch):
    without_fits(monkeypatch, lambda frame: (frame.x0 > 0) * 0.98 + 0.01)
    rng, covered = np.random.default_rng(0), []
    for seed in range(60):
        table = pd.DataFrame({"x0": rng.normal(size=500)})
        truth = pd.Series(np.where((table.x0 > 0) & (rng.random(500) > 0.3), "yes", "no"))
        campaign = hb.Campaign(table, random_state=seed, error=0.3)
        answer(campaign, campaign.audit(100), truth)
        labels = campaign.finish().label.fillna(truth)
        actual = (truth == "yes").mean(), (truth[labels == "yes"] == "yes").mean()
        found = campaign.prevalence().loc["yes"], campaign.quality().loc["yes", "precision"]
        covered.append([f.lower <= a <= f.upper for f, a in zip(found, actual, strict=True)])
    assert np.mean(covered, axis=0).min() > stats.binom(60, 0.89).ppf(0.001) / 60


@pytest.mark.parametrize("error", [0.02, 0.15])
def test_precision_is_not_biased_where_each_of_many_classes_has_few_audited_rows(
    error, monkeypatch
):
    rng, guess = np.random.default_rng(0), np.arange(3000) % 50
    truth = pd.Series(np.where(rng.random(3000) < error, rng.integers(50, size=3000), guess))
    p = 0.99 * np.eye(50)[guess] + 0.01 / 50
    monkeypatch.setattr(Learner, "predict", lambda _, __, rows, quick: (list(range(50)), p[rows]))
    table = pd.DataFrame({"x": np.linspace(0, 1, 3000)})
    campaign = hb.Campaign(table, random_state=0, error=0.3)
    answer(campaign, campaign.audit(150), truth)
    actual = (campaign.finish().label.fillna(truth) == truth).mean()
    standard_error = np.sqrt(error * (1 - error) / 150)
    assert campaign.quality()["precision", "mean"].mean() == pytest.approx(
        actual, abs=2 * standard_error
    )


def test_once_every_row_has_a_label_the_figures_are_exact():
    campaign = begun()
    answer(campaign, campaign.audit())
    campaign.tell(TRUTH)
    np.testing.assert_allclose(campaign.prevalence(), 0.5)
    np.testing.assert_allclose(campaign.quality(), 1)
    assert campaign.status().advice == "done"
    assert campaign.next().empty


def test_a_half_told_audit_goes_on_and_an_untold_one_stays():
    campaign = begun()
    rows = campaign.audit(100).index
    assert campaign.audit().index.equals(rows)
    campaign.tell(TRUTH[rows[:5]])
    assert campaign.audit().index.equals(rows[5:])
    assert campaign.pending().index.equals(rows[5:])
    assert campaign.next(7, by="a").index.equals(rows[5:12])


@pytest.mark.parametrize("way", ["undo", "erase", "merge"])
def test_risk_is_never_given_back(way, tmp_path):
    campaign, other = begun(), begun()
    rows = answer(campaign, campaign.audit(60))
    if way == "merge":
        campaign.save(tmp_path / "job")
        other.save(tmp_path / "job")
        campaign = other
    else:
        campaign.undo() if way == "undo" else campaign.erase(rows)
        answer(campaign, campaign.audit())
    with pytest.warns(UserWarning, match="too small"):
        campaign.audit(60)


def test_two_copies_that_each_drew_an_audit_have_spent_two(tmp_path):
    one, other = begun(), begun()
    rows = one.audit(60)
    second = answer(other, other.audit(70))
    answer(one, rows)
    alone = (other.finish().source == "model").sum()
    one.save(tmp_path / "job")
    other.save(tmp_path / "job")
    assert alone > 100
    assert (other.finish().source == "model").sum() <= 30
    assert other.labels_[second].notna().all()


def test_a_slip_in_the_audit_is_read_again_among_decoys_and_costs_little():
    campaign = begun()
    rows = campaign.audit(200).index
    slips = by_the_sum(X.loc[rows]).nlargest(6).index
    campaign.tell(TRUTH[rows].mask(rows.isin(slips), "no"))
    before = (campaign.finish().source == "todo").sum()
    assert campaign.status().advice == "recheck"
    again = campaign.next()
    assert list(again.columns) == list(X.columns)
    assert set(slips) < set(again.index)
    assert (TRUTH == GUESSES)[again.index.difference(slips)].sum() >= 3
    answer(campaign, again)
    assert set(answer(campaign, campaign.next())) == set(slips)
    assert (campaign.finish().source == "todo").sum() < before / 4


def test_a_disputed_row_counts_as_wrong():
    campaign = begun()
    rows = answer(campaign, campaign.audit(53), GUESSES)
    assert "todo" not in set(campaign.finish().source)
    row = (by_the_sum(X.loc[rows]) - 0.5).abs().idxmax()
    campaign.tell({row: FLIPPED[row]}, by="a")
    campaign.tell({row: "other"}, by="b")
    assert campaign.finish().source[row] == "disputed"
    assert (campaign.finish().source == "model").sum() <= 30


def test_the_goal_is_the_campaigns_or_its_audits(tmp_path):
    campaign = hb.Campaign(X, TRUTH[:20].reindex(X.index), path=tmp_path / "job", error=0.2)
    assert len(campaign.audit()) < 50
    answer(campaign, campaign.audit(error=0.01))
    reopened = hb.Campaign(X, path=tmp_path / "job", error=0.2)
    assert reopened.finish().equals(campaign.finish(error=0.01))
    assert not reopened.finish().equals(campaign.finish(error=0.2))


@pytest.mark.parametrize("form", ["frame", "column", "file"])
def test_a_finished_table_that_comes_back_gives_only_what_was_filled_in(form, tmp_path):
    campaign = begun()
    answer(campaign, campaign.audit(error=0.01), by="a")
    table, before = campaign.finish(), len(campaign.answers_)
    todo, changed = table.source == "todo", table.source.eq("model").idxmax()
    table["label"] = table.label.mask(todo, TRUTH).mask(table.index == changed, FLIPPED)
    table.to_csv(tmp_path / "table.csv")
    campaign.tell({"frame": table, "column": table.label, "file": tmp_path / "table.csv"}[form])
    assert todo.any()
    assert set(campaign.answers_.row[before:]) == {changed, *X.index[todo]}


def test_new_rows_get_an_audit_of_their_own(tmp_path):
    before = finished(X[:300], path=tmp_path / "job").finish()
    grown = start(X.assign(ward="north")[::-1], path=tmp_path / "job")
    assert grown.finish().loc[before.index].equals(before)
    assert set(grown.finish().source[X.index[300:]]) == {"todo"}
    assert grown.status().advice == "audit"
    assert grown.audit().index.isin(X.index[300:]).all()
    run(grown, TRUTH)
    table = grown.finish()
    assert table.loc[before.index].equals(before)
    assert 30 < (table.source[X.index[300:]] == "model").sum() < 300


def test_a_corrected_row_loses_the_models_label_and_a_cut_table_some_allowance(tmp_path):
    before = finished(path=tmp_path / "job").finish()
    row = before.source.eq("model").idxmax()
    corrected = start(X.assign(x0=X.x0.mask(X.index == row, 9.0)), path=tmp_path / "job")
    assert list(corrected.next().index) == [row]
    guessed = start(X[:100], path=tmp_path / "job").finish().source == "model"
    assert guessed.sum() < (before.source[:100] == "model").sum()


def test_copies_are_read_once():
    table, truth = (pd.concat([part[:200]] * 3, ignore_index=True) for part in (X, TRUTH))
    campaign = hb.Campaign(table, random_state=0, error=0.01)
    run(campaign, truth)
    done = campaign.finish()
    given = done.index[done.source == "given"] % 200
    assert given.is_unique
    assert (done.source == "copy").sum() == 2 * len(given)
    assert (done.label == truth)[done.source == "copy"].all()


def test_equal_cells_settle_nothing_by_chance_or_against_peoples_labels():
    few = hb.Campaign(X.round().clip(0, 1).astype(str) + "x", TRUTH[:300].reindex(X.index))
    assert len(few.ask(300)) == 300
    campaign = hb.Campaign(pd.concat([X[:50]] * 3, ignore_index=True))
    campaign.tell(TRUTH[:50].reset_index(drop=True))
    assert campaign.status().advice == "done"
    campaign.tell({50: "yes"})
    assert len(campaign.ask(200)) == 99
    assert set(campaign.recheck().index) == {0, 50}
