"""`Encoder`, which turns one of the user's columns into one or more of the model's."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from ..cells import has_number_dtype
from ..column import Column
from ..distinct import blurred_quantiles, enough_rows
from ..quality.surprises import Surprises
from ..scaling import Scaler

ENCODERS: dict[str, type["Encoder"]] = {}  # by kind
# The key in `Encoder.memo` of the training rows' outputs, where labels make them unlike new rows'.
TRAINING_OUTPUTS = "training outputs"
_MOST_VALUES_COMPARED = 10  # of one column, each of which gets a line in a summary


class Reading(NamedTuple):
    """How the user asked for one column to be read. `option` is its entry in `columns=`.

    `originals` has a code for each training row, which copies of one row share. What an encoder
    keeps must rest on enough different codes, by the rule in `distinct`.
    """

    scaling: str = "standardize"
    keep_outliers: bool = False
    option: Any = None
    originals: np.ndarray | None = None

    def originals_of(self, cells: pd.Series | np.ndarray) -> np.ndarray:
        """`originals`, or a code for each cell where no copies are known."""
        return np.arange(len(cells)) if self.originals is None else self.originals


class Supervision(NamedTuple):
    """What an encoder may know of the labels, once there are some.

    It says which rows are `labeled`, their (row, class) `votes`, and whether features are modelled.
    `classes` has each row's class by the majority of its votes, and −1 where there is none.
    `names` are the classes', and `guesses` has each column of guesses as positions among them.
    """

    labeled: np.ndarray
    votes: np.ndarray
    classes: np.ndarray
    generative: bool = True
    counts: np.ndarray | None = None  # how many times each row counts, if not once
    names: tuple[Any, ...] = ()
    guesses: tuple[tuple[Hashable, np.ndarray], ...] = ()


class Part(NamedTuple):
    """A run of `own` outputs that share one amplitude, whose prior mean is `size`.

    They have a total variance of 1 and a weight each, unless they are a `rival` feature model's
    logits, one for each class.
    """

    name: str
    width: int
    size: float
    rival: bool = False


class Clue(NamedTuple):
    """A run of `own` outputs, after those of the parts, about the column `guess`'s guess.

    It is the guessed "class" as a position, the rank of its "confidence", or what a text's "words"
    say of it, as a logit for each class.
    """

    kind: Literal["class", "confidence", "words"]
    guess: Hashable
    width: int


class Guessed(NamedTuple):
    """Each row's guess as a position in `values`, which start with the classes, or −1 for none."""

    values: list[Any]
    codes: np.ndarray
    sureness: np.ndarray | None = None  # higher where the guess is surer


@dataclass(frozen=True, eq=False)
class Encoder:
    """A subclass names its `kind` and writes `encode`, and `learn` if it needs a `state`.

    The state is saved with a fit, so it must be plain values and arrays that give no row away.

    Answers, plots and descriptions ask an encoder what it is like, and never which class it has.
    With the defaults, its outputs count as numbers, and a few of the column's values are compared.
    """

    name: Hashable
    columns: tuple[Column, ...] = ()
    state: Mapping[str, Any] = field(default_factory=dict)
    memo: dict[str, Any] = field(default_factory=dict)  # work on the training cells; never saved

    kind: ClassVar[str]  # its name in `columns=` and in files
    clusters: ClassVar[bool] = True  # whether its outputs suit the default Gaussian block
    heading: ClassVar[str] = ""  # under which `print(model)` lists it, if not its kind
    method: ClassVar[str] = ""  # a sentence for a report's methods
    is_number: ClassVar[bool] = False  # its one output is the user's number, and so has a slope
    is_text: ClassVar[bool] = False  # it compares words, which are too many to show them all
    is_guess: ClassVar[bool] = False  # its cells are guesses at the class
    is_group: ClassVar[bool] = False  # it only says which rows belong together
    is_pooled: ClassVar[bool] = False  # its levels' intercepts are pulled towards no effect

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            ENCODERS[cls.kind] = cls

    @classmethod
    def takes(cls, option: Any) -> bool:
        """Whether this entry in `columns=`, other than a kind's name, asks for this encoder."""
        return False

    @classmethod
    def learn(cls, cells: pd.Series) -> dict[str, Any]:
        """The state, from all training rows."""
        return {}

    def encode(self, cells: pd.Series) -> np.ndarray:
        """The raw (row, output) values, NaN where missing."""
        raise NotImplementedError

    @classmethod
    def fit(cls, name: Hashable, cells: pd.Series, reading: Reading) -> "Encoder | str":
        """The encoder of a training column, or why that carries nothing."""
        common = typical_values(cells, reading.originals_of(cells))
        draft = cls(name, (), {"values": common} | cls.learn(cells))
        outputs = enumerate(draft.encode(cells).T)
        columns = (Column.of_numbers(f"{name}[{j}]", x, reading.scaling) for j, x in outputs)
        return replace(draft, columns=tuple(columns))

    def with_labels(
        self, cells: pd.Series, supervision: Supervision, reading: Reading
    ) -> "Encoder":
        """Itself or, if labels change how the column is read, another."""
        return self

    def errors(self, cells: pd.Series, supervision: Supervision) -> np.ndarray:
        """Which training cells are wild, and go against their row's label."""
        return np.zeros(len(cells), dtype=bool)

    @property
    def parts(self) -> list[Part]:
        """How its outputs enter the logits, if they are its `own` and go to no block."""
        return []

    @property
    def clues(self) -> list[Clue]:
        """Its outputs that are about a guess at the class. No label enters them."""
        return []

    @property
    def confidence(self) -> Hashable | None:
        """The name of the column that says how sure its guesses are."""
        return None

    def guess(self, cells: pd.Series, classes: Sequence[Any]) -> Guessed | None:
        """What the cells guess, if they do, where these classes are known."""
        return None

    def with_parts(self, locating: np.ndarray | None = None) -> Self:
        """A copy with a column for each output of its parts and clues that has none yet.

        `locating` has the training values of the first few, if those say which rows are alike.
        """
        columns = list(self.columns)
        width = sum(part.width for part in self.parts) + sum(clue.width for clue in self.clues)
        for j in range(len(columns), width):
            columns.append(Column(f"{self.name}[{j}]", np.nan, 0, 0.0, own=True))
        if locating is not None:
            for j, x in enumerate(locating.T):
                if np.nanstd(x) > 1e-6:
                    scaler = Scaler.fit(x[~np.isnan(x)], power=False)
                    columns[j] = replace(columns[j], scaler=scaler)
        return replace(self, columns=tuple(columns))

    @property
    def has_rare(self) -> bool:
        """Whether some training values were not kept, so that an unknown one is no surprise."""
        return False

    @property
    def sparse_width(self) -> int | None:
        """How many columns X has, if it is a sparse matrix for which this column stands."""
        return None

    def describe(self) -> str:
        """What `print(model)` says of the column."""
        return str(self.name)

    def read(self, cells: pd.Series, surprises: Surprises) -> np.ndarray:
        """`encode`, with what is amiss made missing and noted."""
        return self.encode(cells)

    def is_novel(self, cells: pd.Series) -> np.ndarray:
        """Which cells are beyond anything in training."""
        return np.zeros(len(cells), dtype=bool)

    @property
    def values(self) -> list[Any]:
        """Values of the user's column that are worth comparing, in the order to show them in."""
        values = list(self.state.get("values", ()))
        return sorted(values) if all(map(pd.api.types.is_number, values)) else values

    @property
    def reference(self) -> Any:
        """The one that the others are compared with."""
        return next(iter(self.state.get("values", ())), None)

    def comparisons(self) -> tuple[list[Any], np.ndarray]:
        """What `summary` compares with the reference, and the outputs of that and of each."""
        others = [value for value in self.values if value != self.reference]
        return others, self.settings([self.reference, *others])

    @property
    def word_shares(self) -> np.ndarray:
        """For each word among a text's `comparisons`, the share of rows that have it."""
        return np.zeros(0)

    def settings(self, values: list[Any]) -> np.ndarray:
        """`encode` for values that a user names, where one that is amiss is a mistake."""
        return self.encode(pd.Series(values))


def typical_values(cells: pd.Series, originals: np.ndarray) -> list[Any]:
    """A few values to compare, the most typical first. Each rests on several distinct rows."""
    filled = cells.notna().to_numpy()
    cells = cells[filled]
    originals = originals[filled]
    if has_number_dtype(cells) and cells.nunique() > _MOST_VALUES_COMPARED:
        quartiles = blurred_quantiles(cells.to_numpy(float), originals, [0.5, 0.25, 0.75])
        return [float(f"{value:.3g}") for value in quartiles]
    rows = pd.DataFrame({"cell": cells.array, "original": originals}).drop_duplicates()
    counts = rows["cell"].value_counts()
    return counts.index[enough_rows(counts)][:_MOST_VALUES_COMPARED].tolist()
