"""From format 6: privacy."""

from typing import Any


def upgrade(state: dict[str, Any]) -> None:
    """Change the JSON state in place."""
