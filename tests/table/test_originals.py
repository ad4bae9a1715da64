"""Which rows count as one."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

from hybridbayes.table.distinct import count_distinct
from hybridbayes.table.originals import equal_by_chance, find_originals


def visits(people=100, each=5, width=6, noise=0.0):
    rng, who = np.random.default_rng(0), np.repeat(np.arange(people), each)
    cells = rng.normal(size=(people, width))[who] + noise * rng.normal(size=(len(who), width))
    return pd.DataFrame(cells), who


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"width": 1},
        {"each": 60, "people": 20},
        {"noise": 0.05},
        {"noise": 0.2, "width": 20},
        {"noise": 0.003, "width": 2},
        {"noise": 0.02, "each": 20},
        {"noise": 0.01, "people": 2000},
    ],
)
def test_visits_share_a_code_whatever_their_notes_and_dates(options):
    table, who = visits(**options)
    table["note"] = [f"seen for the {i}th time" for i in range(len(who))]
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(len(who)) % 97, "D")
    table["row"], table["visit"] = np.arange(len(who)), np.arange(len(who)) % 5
    assert adjusted_rand_score(who, find_originals(table)) > 0.93


def test_one_patient_among_strangers_is_found():
    table, _ = visits(people=300, each=1)
    table.iloc[:8] = table.iloc[0].to_numpy() + 0.01 * table.iloc[8:16].to_numpy()
    originals = find_originals(table)
    assert (originals == originals[0]).tolist() == [True] * 8 + [False] * 292


@pytest.mark.parametrize(("name", "noise"), [("patient_id", 3.0), ("who", 0.35)])
def test_a_column_of_people_ties_their_rows(name, noise):
    table, who = visits(noise=noise)
    table[name] = [f"p{i}" for i in who]
    assert adjusted_rand_score(who, find_originals(table)) > 0.93


def ordinary_tables():
    rng = np.random.default_rng(0)
    yield datasets.load_iris().data
    yield datasets.load_breast_cancer().data
    yield datasets.load_digits().data
    yield datasets.make_moons(3000, noise=0.05, random_state=0)[0]
    yield datasets.make_blobs(300, cluster_std=0.01, random_state=0)[0]
    yield rng.integers(0, 4, (500, 5))
    yield rng.integers(20, 80, (3000, 2))
    yield rng.random((500, 16)) < rng.choice([0.1, 0.9], (500, 1))
    yield rng.poisson(0.1, (500, 30))
    yield np.where(rng.random((500, 4)) < 0.4, np.nan, rng.normal(size=(500, 4)))
    yield {"x": rng.normal(size=500), "town": [f"t{i}" for i in rng.integers(0, 60, 500)]}


@pytest.mark.parametrize("cells", list(ordinary_tables()))
def test_ordinary_rows_are_distinct(cells):
    originals = find_originals(pd.DataFrame(cells))
    assert len(set(originals)) > 0.95 * len(originals)


def test_the_order_of_rows_and_columns_does_not_matter():
    table, _ = visits(noise=0.15, width=4)
    assert (
        adjusted_rand_score(find_originals(table), find_originals(table.iloc[::-1, ::-1])[::-1])
        == 1
    )


def test_equal_cells_are_chance_only_on_a_coarse_table():
    table, _ = visits()
    assert not equal_by_chance(table).any()
    assert equal_by_chance(table.round().clip(-1, 1)).all()
    assert not equal_by_chance(
        pd.DataFrame([f"note {i} on a long stay" for i in range(50)] * 2)
    ).any()


def test_copies_count_once():
    counts = count_distinct(np.array([0, 0, 0, 2, -1]), np.array([7, 7, 8, 7, 9]), 3)
    assert counts.tolist() == [2, 0, 1]
