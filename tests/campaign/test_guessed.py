"""A campaign on a table that comes with a guess."""

import numpy as np
import pandas as pd
import pytest

import hybridbayes as hb

from .jobs import TRUTH, X, answer, run, start

pytestmark = pytest.mark.filterwarnings("ignore::hybridbayes.SamplingWarning")
RNG = np.random.default_rng(0)
THREE = TRUTH.mask(np.arange(600) % 50 == 7, "odd")  # 2%, which no column of X shows
GUESSED = X.assign(llm=THREE.str.title() + ".", sure=RNG.random(600))
COLUMNS = {"llm": hb.Guess(confidence="sure")}


def test_the_first_batch_finds_each_class_and_its_sheet_shows_no_guess(tmp_path):
    campaign = start(GUESSED, path=tmp_path / "job", columns=COLUMNS)
    batch = campaign.next(path=tmp_path / "batch.csv")
    assert set(THREE[campaign.asked_.index[campaign.asked_ == "guessed"]]) == {"no", "odd", "yes"}
    assert campaign.labels_.isna().all()
    reopened = hb.Campaign(GUESSED, path=tmp_path / "job")
    reopened.next(path=tmp_path / "again.csv")
    for name in "batch.csv", "again.csv":
        assert {"llm", "sure"}.isdisjoint(pd.read_csv(tmp_path / name).columns)
    sheet = pd.read_csv(tmp_path / "batch.csv", dtype=str)
    sheet.assign(label=THREE[batch.index].to_numpy()).to_csv(tmp_path / "batch.csv", index=False)
    campaign.tell(tmp_path / "batch.csv")
    assert campaign.labels_.dropna().to_dict() == THREE[batch.index].to_dict()


def test_a_search_starts_with_the_rows_that_are_guessed_as_its_class():
    campaign = hb.Campaign(GUESSED, None, hb.HybridClassifier(columns=COLUMNS), find="odd")
    assert (THREE[campaign.next().index] == "odd").sum() >= 7


def test_a_guess_that_is_called_label_is_not_taken_for_an_answer(tmp_path):
    campaign = start(X.assign(label=TRUTH).reset_index(drop=True), columns={"label": hb.Guess()})
    batch = campaign.next()
    batch.to_csv(tmp_path / "batch.csv")
    with pytest.raises(ValueError, match="just the guesses"):
        campaign.tell(tmp_path / "batch.csv")
    with pytest.raises(ValueError, match="one column that X lacks"):
        campaign.tell(batch)
    assert campaign.answers_.empty


@pytest.mark.slow
def test_a_good_guess_finishes_a_job_that_the_columns_could_not():
    campaign = start(GUESSED, columns=COLUMNS)
    answer(campaign, campaign.next(), THREE)
    assert run(campaign, THREE) < 200
    assert (campaign.finish().label[THREE == "odd"] == "odd").mean() >= 0.8
