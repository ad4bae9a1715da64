"""Dates and times."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ..cells import Cells
from .base import Encoder, Part, Reading

_DAY = 86400.0
_CYCLES = {"year": 365.2425 * _DAY, "week": 7 * _DAY, "day": _DAY}
_SPANNED = 0.9  # of a cycle
_HARMONICS, _BENDS = np.arange(1, 4), np.arange(2, 7)
_DAY_OR_MONTH_FIRST = r"\d\d?[-/.]\d\d?[-/.]\d\d"
_ZONE = r"(?<=:\d\d)(\.\d+)?\s*(Z|UTC|[-+]\d\d(:?\d\d)?)$"


class Date(Encoder):
    """A trend, which stays level outside the training dates, and the cycles that those span."""

    kind = "date"

    @classmethod
    def fit(cls, name: Hashable, cells: pd.Series, reading: Reading) -> Encoder | str:
        zone = getattr(getattr(cells.dtype, "tz", None), "key", None)
        seconds = cls(name, (), {"zone": zone})._seconds(cells)
        seen = seconds[~np.isnan(seconds)]
        if not len(seen) or not np.ptp(seen):
            return "constant" if len(seen) else "empty"
        cycles = [
            cycle
            for cycle, length in _CYCLES.items()
            if np.ptp(seen) >= _SPANNED * length and _varies_within(seen, length)
        ]
        # Whole days or hours, so that a saved fit does not quote a row's time.
        step = _DAY if np.ptp(seen) > 10 * _DAY else 3600 if np.ptp(seen) > 36_000 else 1
        marks = np.floor(np.quantile(seen, [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]) / step) * step
        state = {"zone": zone, "cycles": cycles, "marks": marks, "end": marks[-1] + step}
        bare = cls(name, (), state)
        return bare.with_parts(bare.encode(cells)[:, :1])

    def _seconds(self, cells: pd.Series) -> np.ndarray:
        """Since 1970 on the local clock, which is what daily and weekly cycles follow."""
        if isinstance(cells.dtype, pd.DatetimeTZDtype) and self.state["zone"]:
            cells = cells.dt.tz_convert(self.state["zone"])
        if isinstance(cells.dtype, pd.PeriodDtype):
            cells = cells.dt.to_timestamp()
        is_time = cells.dtype.kind == "M" and hasattr(cells.dtype, "unit")
        times = cells.dt.tz_localize(None) if is_time else cells
        if not (isinstance(times.dtype, np.dtype) and times.dtype.kind == "M"):
            times = self._parsed(cells)
        return (times.to_numpy("M8[ms]") - np.datetime64(0, "ms")) / np.timedelta64(1, "s")

    def _parsed(self, series: pd.Series) -> pd.Series:
        cells = Cells.read(self.name, series, dates=True)
        texts = pd.Series(list(map(str, cells.values)), dtype=object).str.replace(
            _ZONE, "", regex=True
        )
        texts = texts.mask(texts.str.match(r"\d\d?:\d\d"), "2000-01-01 " + texts)
        times = pd.to_datetime(texts, format="ISO8601", errors="coerce")
        if (
            rest := times.isna()
            & ~texts.str.match(_DAY_OR_MONTH_FIRST)
            & texts.str.contains(r"\d{4}")
        ).any():
            times[rest] = pd.to_datetime(texts[rest], format="mixed", errors="coerce")
        for text in texts[times.isna()][:1]:
            why = (
                "may put the day or the month first"
                if re.match(_DAY_OR_MONTH_FIRST, text)
                else "is no whole date"
            )
            raise ValueError(
                f"Column {self.name!r} holds dates or times, but {text!r} {why}. Convert it with "
                "pd.to_datetime, which takes dayfirst=, format= and errors='coerce'."
            )
        return times.reindex(cells.codes)

    def encode(self, cells: pd.Series) -> np.ndarray:
        seconds, start = self._seconds(cells)[:, None], self.state["marks"][0]
        along = ((seconds - start) / (self.state["end"] - start)).clip(0, 1)
        parts = [12**0.5 * (along - 0.5) * 0.7, np.cos(np.pi * _BENDS * along) * 1.4 / _BENDS]
        for cycle in self.state["cycles"]:
            angles = 2 * np.pi * _HARMONICS * (seconds / _CYCLES[cycle] % 1)
            parts += [0.86 * wave(angles) / _HARMONICS for wave in (np.cos, np.sin)]
        return np.hstack(parts)

    @property
    def parts(self) -> list[Part]:
        cycles = [Part(cycle, 2 * len(_HARMONICS), 1.0) for cycle in self.state["cycles"]]
        return [Part("trend", 1 + len(_BENDS), 1.5), *cycles]

    @property
    def values(self) -> list[Any]:
        return list(pd.to_datetime(np.unique(self.state["marks"][1:-1]), unit="s"))

    @property
    def reference(self) -> Any:
        return pd.to_datetime(self.state["marks"][3], unit="s")

    def describe(self) -> str:
        return f"{self.name} ({', '.join(part.name for part in self.parts)})"


def _varies_within(seconds: np.ndarray, length: float) -> bool:
    """Whether the times fall on several points of a cycle, as midnights do not on a day."""
    phases = np.exp(2j * np.pi * (seconds / length % 1))
    return bool(abs(phases.mean()) < 0.99)
