"""Labels follow their rows, and never land on another."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

import hybridbayes as hb

from ..table.columns import notes
from .jobs import TRUTH, X

pytestmark = pytest.mark.usefixtures("no_fits")
RNG = np.random.default_rng(0)
TABLES = {
    "numbers": X.reset_index(drop=True),
    "text": pd.DataFrame({"text": notes(TRUTH)}),
    "mixed": pd.DataFrame({"text": notes(TRUTH), "site": RNG.choice(list("ab"), 600)}),
    "wide": pd.DataFrame(RNG.normal(size=(600, 70))),
    "categories": pd.DataFrame(RNG.choice(list("abc"), (600, 3)), columns=list("uvw")),
}


def corrected(table):
    cell, table = table.iloc[10, 0], table.copy()
    is_text = isinstance(cell, str) and " " in cell
    table.iloc[10, 0] = f"{cell} sic" if is_text else "z" if isinstance(cell, str) else cell + 1
    return table


CHANGES = {
    "sorted": lambda t: t.sample(frac=1, random_state=0),
    "cut": lambda t: t[100:400],
    "corrected": corrected,
    "a new column": lambda t: t.assign(ward="north"),
    "renamed columns": lambda t: t.rename(columns=lambda name: f"the {name}"),
    "through a file": lambda t: pd.read_csv(io.StringIO(t.to_csv()), index_col=0),
}


def labeled(table, path):
    """Every tenth row, with its position's tens as its class."""
    y = pd.Series(np.arange(len(table)) // 10, table.index)[::10]
    hb.Campaign(table, y.reindex(table.index), path=path)
    return y


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("kind", TABLES)
def test_labels_follow_their_index(kind, change, tmp_path):
    y, later = labeled(TABLES[kind], tmp_path / "job"), CHANGES[change](TABLES[kind])
    labels = hb.Campaign.load(tmp_path / "job", later).labels_.dropna()
    assert labels.to_dict() == y[y.index.isin(later.index)].to_dict()


RENUMBERINGS = {
    "shuffled": RNG.permutation(600),
    "a late row dropped": np.delete(np.arange(600), 555),
    "the first dropped": np.arange(1, 600),
    "every other": np.arange(0, 600, 2),
}


@pytest.mark.parametrize("change", RENUMBERINGS)
@pytest.mark.parametrize("kind", TABLES)
def test_labels_follow_their_cells_past_a_new_index_or_it_is_refused(kind, change, tmp_path):
    y, order = labeled(TABLES[kind], tmp_path / "job"), RENUMBERINGS[change]
    later = TABLES[kind].iloc[order].reset_index(drop=True)
    if kind == "categories":
        with pytest.raises(ValueError, match=r"renumbered.*read_labels"):
            hb.Campaign.load(tmp_path / "job", later)
    else:
        labels = hb.Campaign.load(tmp_path / "job", later).labels_.set_axis(order).dropna()
        assert labels.to_dict() == y[y.index.isin(order)].to_dict()


@pytest.mark.parametrize("kind", ["numbers", "text", "mixed", "wide"])
def test_a_stranger_that_takes_a_rows_name_does_not_get_its_label(kind, tmp_path):
    table = TABLES[kind]
    y = labeled(table[:500], tmp_path / "job")
    later = pd.concat([table[:480], table[500:]], ignore_index=True)
    campaign = hb.Campaign.load(tmp_path / "job", later)
    assert campaign.labels_.dropna().to_dict() == y[:48].to_dict()
    assert campaign.status().changes[:3] == (100, 20, 0)


@pytest.mark.parametrize("kind", TABLES)
def test_another_table_is_refused(kind, tmp_path):
    table = TABLES[kind].assign(country="uk")
    labeled(table[:300], tmp_path / "job")
    other = table[300:].reset_index(drop=True)
    for call in hb.Campaign(other).save, lambda path: hb.Campaign(other, path=path):
        with pytest.raises(ValueError, match="another table"):
            call(tmp_path / "job")


def test_a_column_in_another_unit_keeps_the_labels_and_status_says_what_changed(tmp_path):
    y = labeled(X, tmp_path / "job")
    campaign = hb.Campaign.load(tmp_path / "job", X.assign(x0=X.x0 * 2.54, ward="north")[5:])
    assert campaign.labels_.dropna().to_dict() == y[1:].to_dict()
    assert campaign.status().changes == (0, 5, 595, ("ward",), ())
    assert "corrected rows  595" in str(campaign.status())


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024", periods=600, freq="7h"),
        pd.date_range("2024", periods=600, freq="7h", tz="Europe/Paris"),
        pd.MultiIndex.from_product([list("ab"), range(300)], names=["site", "visit"]),
        pd.Index(np.arange(600) + 0.5, name="depth"),
    ],
)
def test_any_index_comes_back(index, tmp_path):
    y = labeled(X.set_axis(index), tmp_path / "job")
    assert hb.Campaign.read_labels(tmp_path / "job").to_dict() == y.to_dict()
    campaign = hb.Campaign(X.set_axis(index)[::-1], path=tmp_path / "job")
    assert campaign.labels_.dropna().to_dict() == y.to_dict()
    assert campaign.answers_.row.tolist() == y.index.tolist()
    campaign.erase(index[0])
    assert campaign.labels_.count() == 59


PEOPLE = st.integers(0, 29)


class AgainstADictionary(RuleBasedStateMachine):
    """`labels` is by person, and `table` holds some of the people under changing names."""

    def __init__(self, folder):
        super().__init__()
        self.path = folder / f"job{len(list(folder.iterdir()))}"
        self.cells = X[:30].reset_index(drop=True)
        self.names = pd.Series(range(20), range(20))
        self.labels, self.pending, self.history = {}, set(), []
        self.reopen()

    def change(self, labels, people):
        if labels != self.labels or people & self.pending:
            self.history.append((self.labels, people & self.pending))
        self.labels, self.pending = labels, self.pending - people

    @rule()
    def reopen(self):
        table = self.cells.loc[self.names.index].set_axis(self.names.to_numpy())
        self.campaign = hb.Campaign(table, path=self.path)
        self.campaign.save(self.path)
        self.check()

    @precondition(lambda self: not self.history)
    @rule(n=st.integers(1, 4))
    def ask(self, n):
        people = set(self.names.index[self.names.isin(self.campaign.ask(n).index)])
        assert not people & (self.pending | set(self.labels))
        self.pending |= people
        self.check()

    @rule(told=st.dictionaries(PEOPLE, st.sampled_from(["cat", "dog", "bird"]), max_size=4))
    def tell(self, told):
        told = {person: label for person, label in told.items() if person in self.names.index}
        self.campaign.tell({self.names[person]: label for person, label in told.items()})
        self.change(self.labels | told, set(told))
        self.check()

    @rule(people=st.sets(PEOPLE, max_size=6))
    def erase(self, people):
        people &= set(self.names.index)
        self.campaign.erase(self.names[list(people)].tolist())
        self.change({p: label for p, label in self.labels.items() if p not in people}, people)
        self.check()

    @precondition(lambda self: self.history)
    @rule()
    def undo(self):
        self.campaign.undo()
        self.labels, answered = self.history.pop()
        self.pending |= answered
        self.check()

    @rule(seed=st.integers(0, 9), renumber=st.booleans())
    def shuffle(self, seed, renumber):
        self.names = self.names.sample(frac=1, random_state=seed)
        if renumber:
            self.names[:] = range(len(self.names))
        self.reopen()

    @rule(person=PEOPLE)
    def come_or_go(self, person):
        if person in self.names.index:
            self.names = self.names.drop(person)
        else:
            self.names[person] = self.names.max() + 1
        self.reopen()

    @rule(person=PEOPLE, column=st.sampled_from(list(X)))
    def correct(self, person, column):
        if person in self.names.index:
            self.cells.loc[person, column] += 1
            self.reopen()

    def check(self):
        here = {name: self.labels[p] for p, name in self.names.items() if p in self.labels}
        assert self.campaign.labels_.dropna().to_dict() == here
        assert set(self.campaign.pending().index) == set(
            self.names[self.names.index.isin(self.pending)]
        )


def test_any_history_agrees_with_a_dictionary(tmp_path):
    quick = settings(
        max_examples=20,
        stateful_step_count=25,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: AgainstADictionary(tmp_path), settings=quick)
