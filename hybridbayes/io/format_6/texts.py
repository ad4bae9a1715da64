"""From format 6: texts."""

from typing import Any


def upgrade(state: dict[str, Any]) -> None:
    """The words of HTML's tags counted like any others."""
    for encoder in state["spec"]["value"]["schema"]["value"]["encoders"]["value"]:
        kind, _, _, own = encoder["value"]
        if kind in ("text", "pretrained"):
            own["value"].append(["strip_markup", False])
