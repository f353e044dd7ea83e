"""What `summary` gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fastclf._typing import Array


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """Each array has an entry for each of `names`. A multinomial model's have a row for each of `classes`."""

    names: list[str]
    coef: Array
    std_err: Array
    statistic: Array
    p_value: Array
    interval: Array  # its last axis has the lower and the upper end
    classes: list[Any] | None  # all but the reference
    title: str

    def _columns(self) -> dict[str, Array]:
        columns = {name: getattr(self, name) for name in ("coef", "std_err", "statistic", "p_value")}
        columns |= {"lower": self.interval[..., 0], "upper": self.interval[..., 1]}
        return {name: values.ravel() for name, values in columns.items()}

    def to_frame(self) -> Any:
        """A pandas frame with a row for each coefficient, indexed by its name, or by its class and name."""
        import pandas as pd

        by_class = pd.MultiIndex.from_product([self.classes or [], self.names], names=["class", "name"])
        return pd.DataFrame(self._columns(), by_class if self.classes else pd.Index(self.names, name="name"))

    def __repr__(self) -> str:
        names = [f"{label}: {name}" for label in self.classes or () for name in self.names] or self.names
        width, columns = max(map(len, names)), self._columns()
        lines = [self.title, " " * width + "".join(f"{heading:>13}" for heading in columns)]
        for name, row in zip(names, np.transpose(list(columns.values())), strict=True):
            lines.append(name.ljust(width) + "".join(f"{value:13.5g}" for value in row))
        return "\n".join(lines)
