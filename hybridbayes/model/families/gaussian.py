"""The Gaussian block, which picks one of four families by its covariance."""

from collections.abc import Hashable, Iterable

from .base import Block
from .diagonal import Diagonal
from .elliptical import Shared
from .family import Family
from .low_rank import LowRank
from .per_class import PerClass

_FAMILIES: dict[str, type[Family]] = {
    "shared": Shared,
    "per_class": PerClass,
    "diagonal": Diagonal,
    "low_rank": LowRank,
}


class Gaussian(Block):
    """Numbers that are jointly normal within each class.

    Parameters
    ----------
    columns : list, optional
        Names or positions. By default, every continuous column that no other block names.
    covariance_type : {"shared", "per_class", "diagonal", "low_rank"}, default "shared"
        One full covariance (LDA), one for each class (QDA), independent columns with a variance
        for each class (naive Bayes), or one covariance made of a few factors, for wide tables.
    name : str, optional
        The prefix of the block's variables and priors.
    screen : bool, default True
        Whether JoDiG may test the columns.

    Examples
    --------
    >>> Gaussian(["height", "weight"], covariance_type="per_class")
    Gaussian(['height', 'weight'], covariance_type='per_class')
    """

    def __init__(
        self,
        columns: Iterable[Hashable] | None = None,
        *,
        covariance_type: str = "shared",
        name: str | None = None,
        screen: bool = True,
    ) -> None:
        if covariance_type not in tuple(_FAMILIES):
            raise ValueError(
                f"covariance_type must be one of {tuple(_FAMILIES)}, not {covariance_type!r}."
            )
        super().__init__(columns, name=name, screen=screen)
        self.covariance_type = covariance_type

    def family_class(self) -> type[Family]:
        return _FAMILIES[self.covariance_type]
