"""The verdict's wording, for scores that are given."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hybridbayes.posterior.diagnosis import Diagnosis
from hybridbayes.present.report.scoring import NoScores, Scores
from hybridbayes.present.report.verdict import judge

PASSED = Diagnosis(max_rhat=1.0, min_ess=1000, divergences=0)
GOOD_LOSS = (0.2, 0.1, 0.3)


def scores(loss, accuracy=(0.9, 0.8, 0.998), n_labels=40):
    """The baseline's log loss is 0.5, and its accuracy 0.7."""
    lines = {"log_loss": [*loss, 0.5], "accuracy": [*accuracy, 0.7], "sensitivity": [*accuracy, 0]}
    table = pd.DataFrame(lines, ["mean", "lower", "upper", "baseline"]).T
    truth = np.arange(n_labels) % 2
    return Scores(table, np.eye(2)[truth], truth, np.array(["no", "yes"]), positive=1)


def test_a_good_fit_gets_its_gain_and_its_worst_accuracy():
    (shares, accuracy, trust, step), favourable = judge(scores(GOOD_LOSS), PASSED, False)
    assert favourable
    assert "60% (40% to 80%) lower" in shares
    assert "90% (80% to 99.8%) of rows right, against 70%" in accuracy
    assert "can be trusted" in trust
    assert "if getting 80% right would do" in step


@pytest.mark.parametrize(
    ("loss", "n_labels", "allowed", "cause", "step"),
    [
        ((0.4, 0.3, 0.5), 40, "up to 40% lower", "for lack of labels", "label more"),
        ((0.5, 0.45, 0.55), 400, "up to 10% lower", "for lack of labels", "label more"),
        ((0.6, 0.55, 0.7), 40, "no lower error", "too few to learn from", "label more"),
        ((0.5, 0.49, 0.51), 400, "up to 2% lower", "an unlikely cause", "look for columns"),
    ],
)
def test_an_interval_that_reaches_the_baseline_is_no_better(loss, n_labels, allowed, cause, step):
    sentences, favourable = judge(scores(loss, n_labels=n_labels), PASSED, False)
    assert not favourable
    assert sentences[0].startswith("No better than the class shares")
    assert allowed in sentences[0]
    assert cause in sentences[0]
    assert step in sentences[3]


def test_many_labels_of_few_groups_may_be_too_few():
    grouped = replace(scores((0.5, 0.49, 0.51), n_labels=400), n_groups=20)
    assert "too few to learn from" in judge(grouped, PASSED, False).sentences[0]


def test_better_probabilities_need_not_name_better_classes():
    verdict = judge(scores(GOOD_LOSS, accuracy=(0.72, 0.65, 0.8)), PASSED, False)
    assert verdict.sentences[3].startswith("Use its probabilities")


@pytest.mark.parametrize(
    ("diagnosis", "labels_differ", "said"),
    [
        (replace(PASSED, divergences=5), False, "fails a check"),
        (replace(PASSED, doubts=("repeated labels",)), False, "repeated labels"),
        (PASSED, True, "may not hold for all rows"),
    ],
)
def test_good_scores_do_not_outweigh_a_doubt(diagnosis, labels_differ, said):
    sentences, favourable = judge(scores(GOOD_LOSS), diagnosis, labels_differ)
    assert not favourable
    assert said in sentences[2]
    assert "fit again" in sentences[3]
    assert not sentences[3].startswith("Use")


def test_passed_checks_make_no_claim_for_a_fit_without_scores():
    sentences, favourable = judge(NoScores("of this", "do that", ""), PASSED, False)
    assert not favourable
    assert "do not show that its predictions are right" in sentences[1]
