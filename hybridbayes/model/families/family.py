"""`Family`, a block's mathematics once its columns and the classes are known."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from ...table.column import Column
from ..priors import Prior, check_prior, declare

type Arrays = dict[str, np.ndarray]
type Tensors = dict[str, TensorVariable]
type Pair = tuple[TensorVariable, TensorVariable]
type Reported = dict[str, tuple[TensorVariable, tuple[str, ...]]]


class Statistic(NamedTuple):
    """One entry of T. `factor` applies after standardising; `is_level` means one of several."""

    name: str
    order: int = 1
    factor: float = 1.0
    is_level: bool = False


class Outcome(NamedTuple):
    """One test of one column. `p_value` is NaN when it could not be run, and `note` says why."""

    test: str
    p_value: float
    note: str = ""


@dataclass(frozen=True)
class Scope:
    """Adds a block's dims and variables, under its name, to the current PyMC model."""

    name: str
    priors: Mapping[str, Prior]

    def dim(self, name: str, values: Iterable[Hashable]) -> str:
        """Add a dim, and return its full name."""
        values = list(values)
        if len({isinstance(value, str) for value in values}) > 1:
            values = list(map(str, values))
        pm.modelcontext(None).add_coord(f"{self.name}_{name}", values)
        return f"{self.name}_{name}"

    def variable(self, key: str, *dims: str, name: str | None = None) -> TensorVariable:
        """Add a variable with the prior `key`. It is named `key` too, unless `name` is given."""
        prior = self.priors[f"{self.name}_{key}"]
        return declare(prior, self.claim(key if name is None else name), dims)

    def claim(self, key: str) -> str:
        """A variable's full name, which must be free."""
        name = f"{self.name}_{key}"
        if name in pm.modelcontext(None).named_vars:
            raise ValueError(
                f"The name {self.name!r} is taken: the model already has a variable {name!r}. "
                "Give the block or group another name."
            )
        return name


class Family:
    """What the model needs from a block. Adding a family means subclassing this in a new file.

    Throughout, `x` is the block's (row, column) matrix with NaN where missing: scaled if
    `scaled`, otherwise raw numbers or level codes. `constants` is all that is kept of the training
    rows, so it must not grow with them. `block` may be of a user's own class.
    """

    scaled: ClassVar[bool] = True
    discrete: ClassVar[bool] = False  # whether draws are whole numbers
    linear: ClassVar[bool] = False  # whether it has `linear_terms`
    max_columns: ClassVar[int | None] = None
    positive: ClassVar[tuple[str, ...]] = ()  # priors that must have positive support

    def __init__(
        self, block: Any, columns: Sequence[Column], n_classes: int, constants: Arrays
    ) -> None:
        self.block = block
        self.name: str = block.name
        self.columns = tuple(columns)
        self.names = [column.name for column in columns]
        self.d = len(columns)
        self.n_classes = n_classes
        self.constants = constants

    @property
    def depth(self) -> int:
        """How many numbers the density works through for each row and class."""
        return 1

    def calibrate(self, x: np.ndarray) -> Arrays:
        """Compute the `constants` from the training rows."""
        return {}

    def check(self, x: np.ndarray) -> None:
        """Raise, naming the column, if a value is outside the support."""

    def statistics(self) -> list[Statistic]:
        """What the columns of `sufficient` are."""
        return [Statistic(str(name)) for name in self.names]

    def sufficient(self, x: np.ndarray) -> np.ndarray:
        """T(x) before standardising, as (row, statistic), NaN where missing."""
        return x

    def default_priors(self, n_rows: int) -> dict[str, Prior]:
        """The priors that users may override, without the block's name in front."""
        return {}

    def check_prior(self, key: str, prior: Prior) -> None:
        """Raise if a user's prior cannot stand in for the default."""
        check_prior(prior, f"{self.name}_{key}", lower=0 if key in self.positive else -np.inf)

    def parameters(self, scope: Scope) -> Tensors:
        """Declare the free variables, and return what the density needs."""
        raise NotImplementedError

    def report(self, params: Tensors, scope: Scope) -> Reported:
        """The parameters as people know them, with their dims."""
        raise NotImplementedError

    def encode(self, x: np.ndarray) -> Arrays:
        """The data that the density needs, free of NaN."""
        raise NotImplementedError

    def log_density(self, params: Tensors, data: Tensors) -> Pair:
        """Log p(x | class) as (class, row) terms, and the sum over rows of the class-free rest."""
        raise NotImplementedError

    def linear_terms(self, params: Tensors) -> Pair:
        """(class, column) slopes and (class, 1) intercepts that give a complete row's terms.

        A family that has them encodes its rows as `x` and its transpose, `x_by_column`.
        """
        raise NotImplementedError

    def start(self, x: np.ndarray, weights: np.ndarray) -> Arrays:
        """Free variables that fit rows with these (row, class) weights."""
        raise NotImplementedError

    def random(
        self, classes: np.ndarray, reported: Arrays, rng: np.random.Generator
    ) -> np.ndarray | None:
        """An `x` for rows of these classes, from one draw of `report`; None if unable."""
        raise NotImplementedError

    def test(self, groups: Mapping[Any, np.ndarray]) -> list[Outcome]:
        """Test one column's assumption on each class's sorted, observed, labeled values."""
        return []


def class_means(
    x: np.ndarray, weights: np.ndarray, towards: np.ndarray | float = 0.0
) -> np.ndarray:
    """Weighted (class, column) means of the observed cells, with one more row at `towards`."""
    return (weights.T @ np.nan_to_num(x) + towards) / (weights.T @ ~np.isnan(x) + 1)
