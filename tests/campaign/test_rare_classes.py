"""No class is lost within the allowance, and a search guarantees one class's recall."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import roc_auc_score

import hybridbayes as hb
from hybridbayes.campaign.margins import Margins
from hybridbayes.campaign.recall import Expectation

from ..helpers import QUICK
from ..table.columns import notes
from .jobs import answer, run, without_fits

RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.normal(size=2000)})


def chance(frame):
    """The right model, of a class of about 3% that is hardly ever the likelier."""
    return special.expit(2.5 * frame.x - 6)


TRUTH = pd.Series(np.where(RNG.random(2000) < chance(X), "yes", "no"))
FIRST = TRUTH.groupby(TRUTH).head(3).reindex(X.index)


@pytest.fixture
def right_model(monkeypatch):
    without_fits(monkeypatch, chance)


def recall(table):
    return (table.label[TRUTH == "yes"] == "yes").mean()


def test_the_expected_recall_and_the_rows_that_mend_it_by_hand():
    p = np.array([0.9, 0.4, 0.3, 0.2, 0.1, 0.1])
    expectation = Expectation(["a", "b"], np.c_[1 - p, p], np.array(["b", "a", None], object))
    every = np.ones(6, bool)
    np.testing.assert_allclose(expectation.recall(every), [1 - 0.1 / 5, 1 - 1.1 / 3])
    assert expectation.rows_to_read(every, every).tolist() == [1, 2]  # which leaves 0.4 of 3
    assert expectation.rows_to_read(every, np.arange(6) != 1).tolist() == [2, 3]


@pytest.mark.usefixtures("right_model")
@pytest.mark.parametrize("audit_at_once", [False, True])
def test_a_default_campaign_does_not_lose_a_rare_class(audit_at_once):
    campaign = hb.Campaign(X, FIRST, random_state=0)
    assert campaign.status().expected_recall["yes"] < 0.5
    assert "recall of yes" in str(campaign.status())
    if audit_at_once:
        answer(campaign, campaign.audit(400), TRUTH)
        assert campaign.status().advice != "done"
    assert run(campaign, TRUTH) < 600
    assert campaign.status().expected_recall["yes"] >= 0.8
    assert campaign.quality().loc["yes", ("model's opinion", "recall")] >= 0.8
    assert recall(campaign.finish()) > 0.7


@pytest.mark.usefixtures("right_model")
def test_a_search_reads_the_likeliest_first_and_says_its_price(tmp_path):
    campaign = hb.Campaign(X, FIRST, random_state=0, find="YES", path=tmp_path / "job")
    rows = answer(campaign, campaign.next(), TRUTH)
    assert list(rows) == list(X.x[FIRST.isna()].nlargest(10).index)
    campaign = hb.Campaign(X, path=tmp_path / "job")
    while (status := campaign.status()).advice != "audit":
        answer(campaign, campaign.next(), TRUTH)
    assert f"{status.audit_size} random rows" in str(status)
    assert "a recall of 0.9 for 'yes'" in str(status)
    again = answer(campaign, campaign.next(), TRUTH)
    assert set(TRUTH[again]) == {"no", "yes"}
    assert len(campaign.next()) == status.audit_size
    run(campaign, TRUTH)
    table = campaign.finish()
    assert recall(table) >= 0.9
    assert (table.source == "model").sum() > 600
    assert (campaign.answers_.query("label == 'yes'").row.value_counts() == 2).all()


@pytest.mark.usefixtures("right_model")
def test_a_find_counts_only_once_it_is_confirmed():
    campaign = hb.Campaign(X, TRUTH.where(X.x > 0.5), random_state=0, find="yes")
    answer(campaign, campaign.audit(), TRUTH)
    assert (campaign.finish().source == "model").sum() == 0
    answer(campaign, campaign.recheck(), TRUTH)
    assert (campaign.finish().source == "model").sum() > 500


def test_the_recall_holds_though_the_model_hides_a_part_of_the_class(monkeypatch):
    """Of 50, it takes six for the least likely rows, so to miss them all is a failure."""
    table = pd.DataFrame({"x": np.linspace(0, 1, 300)})
    without_fits(monkeypatch, lambda frame: 1e-6 * (1 + frame.x))
    truth = pd.Series(np.where((table.index < 6) | (table.index >= 256), "yes", "no"))
    recalls = []
    for seed in range(60):
        campaign = hb.Campaign(table, truth.where(table.x > 0.8), random_state=seed, find="yes")
        run(campaign, truth)
        recalls.append((campaign.finish().label[truth == "yes"] == "yes").mean())
    assert (np.array(recalls) < 0.9).sum() <= stats.binom(60, 0.05).ppf(0.99)
    assert campaign.asked_.value_counts()["audit"] < 150


@pytest.mark.usefixtures("right_model")
def test_the_class_to_find_follows_a_rename_and_an_error_ends_the_search(tmp_path):
    path = tmp_path / "job"
    hb.Campaign(X, FIRST, path=path, find="yes", recall=0.8).rename({"yes": "fraud"})
    goal = hb.Campaign(X, path=path, find="yes").status().goal
    assert (goal.find, goal.recall) == ("fraud", 0.8)
    with pytest.raises(ValueError, match="takes no error"):
        hb.Campaign(X, path=path).audit(error=0.1)
    assert hb.Campaign(X, path=path, error=0.1).status().goal.find is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"recall": 0.9}, "Name it with find="),
        ({"find": "yes", "recall": 90}, "between 0 and 1"),
        ({"find": "yes", "error": 0.1}, "either an error or"),
        ({"find": "yess"}, "not one of the classes"),
        ({"find": 1}, "not one of the classes"),
        ({"find": ["yes"]}, "needs a name"),
        ({"find": "maybe", "classes": ["no", "yes"]}, "not one of the classes"),
    ],
)
def test_a_search_that_makes_no_sense_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        hb.Campaign(X, FIRST, **options)


@pytest.mark.filterwarnings("ignore::hybridbayes.SamplingWarning")
def test_a_real_search_starts_before_any_find_and_class_zero_is_a_class():
    rng = np.random.default_rng(0)
    truth = pd.Series((np.arange(500) >= 25).astype(int))
    table = pd.DataFrame(rng.normal(size=(500, 2)) + 4 * np.c_[truth == 0], columns=["u", "v"])
    campaign = hb.Campaign(table, None, hb.HybridClassifier(**QUICK), 0, find=0)
    while campaign.labels_.count() < 70:
        answer(campaign, campaign.next(), truth)
    assert (campaign.labels_ == 0).sum() >= 23
    assert {"spread", "likely"} <= set(campaign.asked_)


@pytest.mark.usefixtures("right_model")
def test_likely_rows_of_which_nobody_can_say_do_not_hold_a_search_up():
    campaign = hb.Campaign(X, FIRST, random_state=0, find="yes", recall=0.7)
    campaign.tell(dict.fromkeys(campaign.ask(20).index, "?"))
    run(campaign, TRUTH)
    sources = campaign.finish().source.value_counts()
    assert sources["todo"] == 20
    assert sources["model"] > 500


@pytest.mark.usefixtures("right_model")
def test_a_finished_job_can_become_a_search_and_keeps_its_own_audit(tmp_path):
    campaign = hb.Campaign(X, FIRST, random_state=0, path=tmp_path / "job")
    run(campaign, TRUTH)
    before = campaign.finish()
    search = hb.Campaign(X, path=tmp_path / "job", find="yes")
    assert search.status().advice == "label more"
    assert search._now().next_audit(search.status().goal).risk == pytest.approx(0.05 * 0.02)
    assert hb.Campaign(X, path=tmp_path / "job", error=0.05).finish().equals(before)


def test_figures_without_any_label_are_refused():
    campaign = hb.Campaign(X[:8])
    campaign.tell(dict.fromkeys(campaign.next().index, "?"))
    with pytest.raises(ValueError, match="No row has a label"):
        campaign.quality()


@pytest.mark.parametrize("kind", ["text", "sparse", "mixed", "guess"])
def test_margins_rank_any_table_and_learn_nothing_from_shuffled_labels(kind):
    truth = np.array(["no", "yes"] * 200, dtype=object)
    texts = notes(truth)
    x = np.where(np.arange(400) % 7, np.random.default_rng(0).normal(3 * (truth == "yes")), np.nan)
    table = {
        "text": texts,
        "sparse": CountVectorizer().fit_transform(texts),
        "mixed": pd.DataFrame({"x": x, "site": np.resize(list("abc"), 400), "note": texts}),
        "guess": pd.DataFrame({"llm": truth}),
    }[kind]
    columns = {"llm": hb.Guess()} if kind == "guess" else None
    margins = Margins(hb.Campaign(table, None, hb.HybridClassifier(columns=columns))._learner.table)

    def auc(classes):
        labels = np.where(np.arange(400) < 100, classes, None)
        scores = margins.of(np.arange(100, 400), labels, labels == "yes")
        return roc_auc_score(classes[100:] == "yes", scores)

    assert auc(truth) > 0.8
    assert auc(np.random.default_rng(0).permutation(truth)) == pytest.approx(0.5, abs=0.1)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Do not trust")
def test_a_class_that_only_the_audit_turns_up_is_learned_and_audited_again():
    rng = np.random.default_rng(0)
    codes = np.where(np.arange(1000) >= 970, 2, np.arange(1000) % 2)
    table = pd.DataFrame(rng.normal(size=(1000, 2)) + np.array([[0, 0], [6, 0], [0, 5]])[codes])
    truth = pd.Series(np.array(["a", "b", "c"])[codes])
    campaign = hb.Campaign(table, truth.where(table.index < 40), hb.HybridClassifier(**QUICK), 0)
    answer(campaign, campaign.audit(300), truth)
    answer(campaign, campaign.next(), truth)
    assert campaign.quality()["model's opinion", "recall"].isna().tolist() == [False, False, True]
    assert campaign.status().advice in ("label more", "audit")
    assert "Labeling report" in campaign.report().html
    assert run(campaign, truth) < 250
    assert (campaign.finish().label[truth == "c"] == "c").mean() >= 0.8
    assert "95% confidence" in campaign.report().html
