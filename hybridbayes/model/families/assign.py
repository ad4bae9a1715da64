"""From the blocks that a user wrote down to blocks that cover every column once."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ...table.column import Column
from .base import Block, columns_of
from .discriminative import Discriminative
from .gaussian import Gaussian
from .group import Group
from .low_rank import WIDEST_FULL

# The model's own variables start with these, so no block may.
_RESERVED_NAMES = ("discriminative", "weight", "class")


def check_blocks(blocks: Any) -> list[Block]:
    """The `blocks=` option as a list."""
    if blocks is None:
        return []
    if isinstance(blocks, Block):
        return [blocks]
    if not isinstance(blocks, list | tuple) or not all(isinstance(b, Block) for b in blocks):
        raise ValueError(f"blocks must be a list of blocks such as hb.Gaussian(), not {blocks!r}.")
    if sum(block.columns is None for block in blocks) > 1:
        raise ValueError("Only one of the blocks may leave out its columns.")
    return list(blocks)


def named_columns(blocks: Sequence[Block]) -> dict[Hashable, str | None]:
    """The columns that the blocks name, with the kind that each must be."""
    wanted: dict[Hashable, str | None] = {}
    for block in blocks:
        for name in columns_of(block):
            if name in wanted:
                raise ValueError(f"Column {name!r} is named twice in the blocks.")
            wanted[name] = block.column_kind
    return wanted


def assign(
    blocks: Sequence[Block], columns: Sequence[Column], suits_gaussian: Callable[[Column], bool]
) -> list[Block]:
    """Fill in the columns and the names. Columns that nobody wants go to x_D."""
    named = named_columns(blocks)
    in_use = [column.name for column in columns]
    blocks = [block for block in blocks if not isinstance(block, Group)]
    free = [column for column in columns if column.name not in named and column.continuous]
    if all(block.columns is not None for block in blocks):
        free = [column for column in free if suits_gaussian(column)]
        covariance_type = "low_rank" if len(free) > WIDEST_FULL else "shared"
        blocks = [*blocks, Gaussian(covariance_type=covariance_type)]
    names = tuple(column.name for column in free)
    blocks = [block._replace(columns=names) if block.columns is None else block for block in blocks]
    return keep_generative(_with_names(blocks), in_use, in_use)


def keep_generative(
    blocks: Sequence[Block], in_use: Sequence[Hashable], kept: Sequence[Hashable]
) -> list[Block]:
    """The generative blocks cut down to the `kept` columns, after one x_D with all the others."""
    generative = [
        block._replace(columns=tuple(name for name in columns_of(block) if name in kept))
        for block in blocks
        if not isinstance(block, Discriminative)
    ]
    modelled = {name for block in generative for name in columns_of(block)}
    rest = Discriminative([name for name in in_use if name not in modelled], name="discriminative")
    return [block for block in [rest, *generative] if block.columns]


def _with_names(blocks: Sequence[Block]) -> list[Block]:
    """A block without a name gets its class's, with a number if that is taken."""
    taken = list(_RESERVED_NAMES)
    for block in blocks:
        if block.name is not None and not isinstance(block, Discriminative):
            if block.name in taken:
                raise ValueError(f"The block name {block.name!r} is taken. Choose another.")
            taken.append(block.name)
    result = []
    for block in blocks:
        if block.name is None:
            stem = type(block).__name__.lower().strip("_")
            candidates = [stem, *(f"{stem}_{i}" for i in range(2, len(blocks) + 2))]
            name = next(name for name in candidates if name not in taken)
            taken.append(name)
            block = block._replace(name=name)
        result.append(block)
    return result
