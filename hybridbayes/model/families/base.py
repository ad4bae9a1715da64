"""`Block`, the immutable value that users write down and subclass."""

import copy
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from pytensor.tensor import TensorVariable

from ...table.cells import plain
from .custom import CustomFamily
from .family import Family


class Block:
    """Columns that are modelled together, independently of the others given the class.

    Subclass it for a family of your own: write `parameter_shapes` and `log_density`, and
    `random` if you want predictive draws.

    Parameters
    ----------
    columns : list, optional
        Names for frames, positions for arrays. By default, every continuous column that no
        other block names.
    name : str, optional
        The prefix of the block's variables and priors. By default, the class name in lower case.
    screen : bool, default True
        Whether JoDiG may test the columns and move those that fail to the discriminative part.
    """

    column_kind: ClassVar[str | None] = "number"  # how its columns are read; None for any way

    def __init__(
        self,
        columns: Iterable[Hashable] | Hashable | None = None,
        *,
        name: str | None = None,
        screen: bool = True,
    ) -> None:
        if name is not None and not (isinstance(name, str) and name.isidentifier()):
            raise ValueError(f"A block's name must be letters, digits and _, not {name!r}.")
        if not isinstance(screen, bool | np.bool_):
            raise ValueError(f"screen must be True or False, not {screen!r}.")
        if columns is not None:
            several = isinstance(columns, Iterable) and not isinstance(columns, str)
            given: Any = columns if several else [columns]
            columns = tuple(str(c) if isinstance(c, str) else plain(c) for c in given)
        self.columns: tuple[Hashable, ...] | None = columns
        self.name = name
        self.screen = bool(screen)

    def parameter_shapes(self, n_classes: int) -> Mapping[str, tuple[int, ...]]:
        """Name the unconstrained parameters, which get Normal(0, 1) priors.

        Parameters
        ----------
        n_classes : int
            The number of classes. ``self.columns`` is filled in by now.

        Returns
        -------
        dict of str to tuple
            Each parameter's shape.
        """
        raise ValueError(f"{type(self).__name__} must define parameter_shapes(n_classes).")

    def log_density(
        self, x: TensorVariable, params: Mapping[str, TensorVariable]
    ) -> TensorVariable:
        """Give the log density of each cell under each class.

        Parameters
        ----------
        x : pytensor matrix of shape (row, column)
            Raw values. Missing cells hold a stand-in, and their result is ignored.
        params : dict of str to pytensor tensor
            The parameters that `parameter_shapes` named.

        Returns
        -------
        pytensor tensor of shape (row, class, column)
        """
        raise ValueError(f"{type(self).__name__} must define log_density(x, params).")

    def random(
        self, classes: np.ndarray, params: Mapping[str, np.ndarray], rng: np.random.Generator
    ) -> np.ndarray:
        """Draw raw values. Optional: without it, predictive draws leave these columns out.

        Parameters
        ----------
        classes : ndarray of int, shape (row,)
            Each row's position among the classes.
        params : dict of str to ndarray
            One draw of the parameters.
        rng : numpy.random.Generator
            The source of randomness.

        Returns
        -------
        ndarray of shape (row, column)
        """
        raise NotImplementedError(f"{type(self).__name__} does not define random().")

    def family_class(self) -> type[Family]:
        """Give the class that holds this block's mathematics. Your own block need not write it.

        Returns
        -------
        type
        """
        return CustomFamily

    def _replace(self, **changes: Any) -> Self:
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self):
            raise AttributeError(f"Blocks are immutable: make a new one to change {name}.")
        super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"Blocks are immutable: {name} cannot be deleted.")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((type(self), self.columns, self.name))

    def __repr__(self) -> str:
        defaults = {"name": None, "screen": True}
        parts = [] if self.columns is None else [repr(list(self.columns))]
        parts += [
            f"{key}={value!r}"
            for key, value in vars(self).items()
            if key != "columns" and (key not in defaults or value != defaults[key])
        ]
        return f"{type(self).__name__}({', '.join(parts)})"


class NamedColumns(Block):
    """A block that never takes columns by default."""

    def __init__(
        self, columns: Iterable[Hashable], *, name: str | None = None, screen: bool = True
    ) -> None:
        super().__init__(columns, name=name, screen=screen)


def columns_of(block: Block) -> tuple[Hashable, ...]:
    """The columns that a block names, which are none until the default ones are filled in."""
    return () if block.columns is None else block.columns
