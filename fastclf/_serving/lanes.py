"""A feature as a function of one input. Imputers and scalers fold into it, so they cost nothing of their own."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from fastclf._serving.inputs import Numbers, Raw


class Lane(NamedTuple):
    """(x − `shift`) × `factor` + `offset` within its bounds, or `missing` for NaN.

    x is number `part` of what the input gives; or, if it `is_indicator`, whether that is the input's category.
    Several lanes make one whose fields are arrays.
    """

    input: Any
    part: Any = 0
    is_indicator: bool = False
    shift: Any = 0.0
    factor: Any = 1.0
    offset: Any = 0.0
    low: Any = -math.inf
    high: Any = math.inf
    missing: Any = math.nan

    @classmethod
    def of(cls, column: "Raw | Lane") -> "Lane":
        """A raw column is read as numbers."""
        if isinstance(column, Lane):
            return column
        if isinstance(column.fill, str):
            raise TypeError(f"Column {column.key or column.number!r} holds text, but no step encodes it.")
        return cls(Numbers(column), missing=float(column.fill))

    def at(self, x: Any) -> Any:
        scaled = np.minimum(np.maximum((x - self.shift) * self.factor + self.offset, self.low), self.high)
        return np.where(np.isnan(x), self.missing, scaled)

    def scaled(self, shift: float = 0.0, factor: float = 1.0, offset: float = 0.0) -> Self:
        def moved(value: float) -> float:
            return (value - shift) * factor + offset

        low, high = sorted([moved(self.low), moved(self.high)]) if factor else (-math.inf, math.inf)
        lane = self._replace(factor=self.factor * factor, low=low, high=high, missing=moved(self.missing))
        if (self.shift, self.factor, self.offset) == (0, 1, 0):  # a large shift comes off first, and exactly
            return lane._replace(shift=shift, offset=offset)
        return lane._replace(offset=moved(self.offset))

    def clipped(self, low: float, high: float) -> Self:
        new_low, new_high, missing = np.clip([self.low, self.high, self.missing], low, high).tolist()
        return self._replace(low=new_low, high=new_high, missing=missing)

    def filled(self, value: float) -> Self:
        return self._replace(missing=value) if math.isnan(self.missing) else self
