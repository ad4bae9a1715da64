"""From no labels to a finished table, with real fits."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer

import hybridbayes as hb

from ..helpers import QUICK
from ..table.columns import notes
from .jobs import TRUTH, X, answer, run, start

pytestmark = pytest.mark.filterwarnings("ignore::hybridbayes.SamplingWarning")


@pytest.fixture(scope="module")
def audited():
    campaign = start()
    asked = [answer(campaign, campaign.ask(10)) for _ in range(3)]
    status, fit = campaign.status(), campaign.estimator_
    return campaign, np.concatenate(asked), status, fit, answer(campaign, campaign.audit())


def test_a_whole_campaign(audited):
    campaign, asked, status, fit, audit = audited
    assert len({*asked, *audit}) == 30 + len(audit) == campaign.labels_.count()
    assert set(campaign.asked_) == {"spread", "telling", "random", "audit"}
    assert campaign.estimator_ is fit
    assert "30 of 600 rows" in str(status)
    assert status.expected_error == pytest.approx(1 - fit.score(X, TRUTH), abs=0.04)
    table = campaign.finish()
    assert (table.source == "model").sum() > 300
    assert (table.label != TRUTH)[table.source != "todo"].sum() <= 30
    assert campaign.evaluate()["mean"].accuracy == pytest.approx(
        fit.score(X.loc[audit], TRUTH[audit])
    )
    assert list(campaign.prevalence().index) == ["no", "yes"]
    assert len(hb.plot_campaign(campaign).lines[0].get_xdata()) == 3
    plt.close("all")
    with pytest.raises(ValueError, match="a campaign picked them"):
        fit.evaluate()


@pytest.mark.filterwarnings("error")
def test_chains_that_fail_are_reported_with_the_fit_and_not_in_the_audit():
    campaign = start(y=TRUTH[:20].reindex(X.index))
    campaign.audit()
    with pytest.warns(hb.SamplingWarning):
        fit = campaign.estimator_
    assert campaign.estimator_ is fit


def test_a_saved_campaign_goes_on_as_before(audited, tmp_path):
    campaign, path = audited[0], tmp_path / "campaign.zip"
    campaign.save(path)
    loaded = hb.Campaign.load(
        path, pd.read_csv(io.StringIO(X.to_csv()), index_col=0, dtype={0: str})
    )
    pd.testing.assert_frame_equal(loaded.finish(), campaign.finish())
    np.testing.assert_allclose(
        loaded.estimator_.predict_proba(X), campaign.estimator_.predict_proba(X)
    )
    todo = loaded.finish(error=0.02).query("source == 'todo'")
    assert len(todo) and todo.label.isna().all()
    answer(loaded, todo)
    assert set(loaded.finish(error=0.02).source) == {"given", "model"}


def test_the_next_batch_is_the_same_after_loading(tmp_path):
    campaign = start()
    for _ in range(2):
        answer(campaign, campaign.ask(6))
    campaign.save(tmp_path / "campaign.zip")
    assert hb.Campaign.load(tmp_path / "campaign.zip", X).ask(6).equals(campaign.ask(6))


def test_no_row_or_near_copy_is_asked_for_twice_and_a_rare_cluster_is_found():
    table = X[:200].reset_index(drop=True)
    table.loc[:3, "x2"] += 9
    campaign = start(pd.concat([table, table + 0.01, table], ignore_index=True))
    asked = np.concatenate([campaign.ask(10).index for _ in range(3)]) % 200
    assert len(set(asked)) == 30
    assert asked.min() < 4
    with pytest.raises(ValueError, match="repeats"):
        start(pd.concat([table, table]))


def test_a_fit_that_fails_loses_no_label(monkeypatch, tmp_path):
    campaign = start()
    answer(campaign, campaign.ask(6))
    monkeypatch.setattr("nutpie.sample", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        campaign.ask(6)
    campaign.save(tmp_path / "campaign.zip")
    assert (
        hb.Campaign.load(tmp_path / "campaign.zip", X).labels_.count() == len(campaign.asked_) == 6
    )


def test_an_audit_that_is_too_small_says_so_and_can_be_replaced():
    campaign = start(y=TRUTH[:20].reindex(X.index), coupling=0)
    with pytest.raises(ValueError, match="needs an audit"):
        campaign.finish()
    with pytest.warns(UserWarning, match="too small.*It takes 53"):
        campaign.audit(20)
    answer(campaign, campaign.audit(53)[:-5])
    with pytest.warns(UserWarning, match="5 of the 53 audited rows have no label"):
        campaign.finish()
    answer(campaign, campaign.audit())
    with pytest.warns(UserWarning, match="too small"):  # the second has less risk to spend
        campaign.audit(53)


def test_text_gaps_groups_and_jodig_in_one_campaign():
    table = X.mask(np.eye(600, 3, dtype=bool)).assign(site=np.arange(600) % 7, notes=notes(TRUTH))
    estimator = hb.JoDiGClassifier(blocks=[hb.Group("site")], **QUICK)
    campaign = hb.Campaign(table, estimator=estimator, random_state=0)
    for _ in range(2):
        answer(campaign, campaign.ask(8))
    answer(campaign, campaign.audit())
    assert (campaign.finish().label == TRUTH).mean() > 0.95


def test_the_loop_finishes_a_job_with_slips(tmp_path):
    campaign = start(path=tmp_path / "job")
    # One job's readings turn on the luck of its audit, and range from about 150 to 500.
    jobs = campaign, start(), start()
    assert np.median([run(job, TRUTH, 0.04, seed) for seed, job in enumerate(jobs)]) < 300
    table = start(path=tmp_path / "job").finish()
    assert campaign.status().advice == "done"
    assert set(table.source) == {"given", "model"}
    assert (table.label != TRUTH)[table.source == "model"].sum() <= 30


def test_a_label_that_the_others_speak_against_is_read_again():
    y = TRUTH[:40].reindex(X.index)
    slip = X[:40].sum(axis=1).idxmax()
    y[slip] = "no"
    campaign = start(y=y)
    assert slip in campaign.recheck().index
    assert len(campaign.pending()) < 5


def test_half_steps_keep_their_order():
    stars = pd.CategoricalDtype([2, 1.5, 1], ordered=True)
    campaign = start(y=pd.Series([1, 2] * 3, X.index[:6]).reindex(X.index).astype(stars))
    campaign.tell({"0010": 1.5})
    assert "2.0 < 1.5 < 1.0" in str(campaign.estimator_.model_)


@pytest.mark.parametrize("kind", ["list", "sparse"])
def test_texts_alone_go_through_a_sheet_and_a_file(kind, tmp_path):
    texts = notes(TRUTH[:200])
    texts = CountVectorizer().fit_transform(texts) if kind == "sparse" else texts
    campaign = start(texts, path=tmp_path / "job")
    rows = campaign.next(path=tmp_path / "batch.csv").index
    sheet = pd.read_csv(tmp_path / "batch.csv").assign(label=TRUTH.to_numpy()[rows])
    sheet.to_csv(tmp_path / "batch.csv", index=False)
    campaign.tell(tmp_path / "batch.csv")
    labels = start(texts[::-1], path=tmp_path / "job").labels_.dropna()
    assert labels.to_dict() == {199 - row: TRUTH.iloc[row] for row in rows}
