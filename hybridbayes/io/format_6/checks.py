"""From format 6: checks."""

from typing import Any


def upgrade(state: dict[str, Any]) -> None:
    """Change the JSON state in place."""
