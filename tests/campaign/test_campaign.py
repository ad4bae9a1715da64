"""From no labels to a finished table."""

import io
import zipfile

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import hybridbayes as hb
from hybridbayes.campaign.audit import Audit, plan, risk, tolerated

from ..data.test_any_column import notes
from ..helpers import QUICK, blobs

pytestmark = pytest.mark.filterwarnings("ignore::hybridbayes.SamplingWarning")

X, _, TRUTH = blobs(600, gap=3.5)
X.index = [f"{i:04d}" for i in range(600)]
TRUTH = pd.Series(TRUTH, X.index)


def start(X=X, y=None, **options):
    return hb.Campaign(X, y, hb.HybridClassifier(**QUICK | options), random_state=0)


def answer(campaign, rows, truth=TRUTH):
    campaign.tell(truth[rows.index])
    return rows.index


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
    for other in X[::-1], X.assign(x0=X.x0 + 0.01):
        with pytest.raises(ValueError, match="another table"):
            hb.Campaign.load(path, other)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ValueError, match="damaged"):
        hb.Campaign.load(path, X)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("campaign.json", '{"format": 2}')
    with pytest.raises(ValueError, match="Upgrade"):
        hb.Campaign.load(path, X)


def test_the_next_batch_is_the_same_after_loading(tmp_path):
    campaign = start()
    for _ in range(2):
        answer(campaign, campaign.ask(6))
    campaign.save(tmp_path / "campaign.zip")
    assert hb.Campaign.load(tmp_path / "campaign.zip", X).ask(6).equals(campaign.ask(6))


def test_a_batch_comes_back_from_a_spreadsheet():
    campaign = start(y=TRUTH.where(X.index == "0001"))
    batch = campaign.ask(4)  # with one class, there is no fit
    sheet = batch.assign(verdict=[" YES", "No", None, "no "]).to_csv()
    campaign.tell(pd.read_csv(io.StringIO(sheet), index_col=0))
    assert list(campaign.labels_[batch.index].fillna("")) == ["yes", "No", "", "No"]
    before = campaign.labels_
    for wrong, message in [({"0003": "no", "9999": "no"}, "9999.* not in X"), (["no"], "Series")]:
        with pytest.raises(ValueError, match=message):
            campaign.tell(wrong)
    assert campaign.labels_.equals(before)
    campaign.tell({"0001": "maybe"})
    assert campaign.status().counts == {"No": 2, "maybe": 1, "yes": 1}


def test_numbers_stay_numbers():
    campaign = start(X.reset_index(drop=True))
    campaign.tell(pd.Series([0.0, 1.0, np.nan]))
    campaign.tell(pd.Series(["1", "2"], ["3", "4"]))
    assert campaign.labels_.dropna().to_dict() == {0: 0, 1: 1, 3: 1, 4: 2}
    with pytest.raises(ValueError, match="mixes text and numbers"):
        campaign.tell({5: "yes"})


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
    with pytest.warns(UserWarning, match="too small"):  # the second has less risk to spend
        campaign.audit(53)


def test_59_rows_without_a_mistake_certify_a_large_pool():
    assert [tolerated(10**6, n, 50_000, risk(0.95, 0)) for n in (58, 59)] == [-1, 0]
    assert sum(risk(0.95, earlier) for earlier in range(40)) == pytest.approx(0.05)
    assert plan(np.zeros(10**6), 50_000, 0.05)[0] in range(59, 64)


@pytest.mark.parametrize(
    "wrong", [np.linspace(0, 0.3, 1000), np.linspace(0.9, 0, 1000), np.full(1000, 0.06)]
)
def test_the_guarantee_holds_whatever_the_model(wrong):
    rng, failures, cuts = np.random.default_rng(0), 0, []
    truth = (rng.random(1000) < wrong).astype(int).astype(object)
    for _ in range(400):
        audit = Audit(
            np.arange(1000), [0, 1], np.tile([0.9, 0.1], (1000, 1)), rng.permutation(1000)[:200], 0
        )
        cuts.append(
            audit.cut(np.where(np.isin(np.arange(1000), audit.rows), truth, None), 0.05, 0.95)
        )
        failures += truth[: cuts[-1]].sum() > 50
    assert failures <= stats.binom(400, 0.05).ppf(0.95)
    assert np.median([truth[:cut].sum() for cut in cuts]) > 20  # and it does not give up at once


def test_an_audits_shares_cover_though_the_model_is_biased():
    rng, guess, covered = np.random.default_rng(0), np.arange(1000) % 2, []
    truth = np.where(rng.random(1000) < 0.3, 0, guess).astype(object)
    for _ in range(200):
        audit = Audit(np.arange(1000), [0, 1], np.eye(2)[guess], rng.permutation(1000)[:150], 0)
        share = audit.prevalence(
            np.where(np.isin(np.arange(1000), audit.rows), truth, None), 0.89
        ).loc[1]
        covered.append(share.lower <= truth.mean() <= share.upper)
    assert np.mean(covered) == pytest.approx(0.89, abs=0.06)


def test_text_gaps_groups_and_jodig_in_one_campaign():
    table = X.mask(np.eye(600, 3, dtype=bool)).assign(site=np.arange(600) % 7, notes=notes(TRUTH))
    estimator = hb.JoDiGClassifier(blocks=[hb.Group("site")], **QUICK)
    campaign = hb.Campaign(table, estimator=estimator, random_state=0)
    for _ in range(2):
        answer(campaign, campaign.ask(8))
    answer(campaign, campaign.audit())
    assert (campaign.finish().label == TRUTH).mean() > 0.95
