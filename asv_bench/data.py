"""The arrays of one workload, and their passage from one process to another."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse


class Data(NamedTuple):
    """Rows to fit and rows to query. A part that a workload does not use is None."""

    X: Any
    y: Any = None
    X_test: Any = None
    y_test: Any = None

    def sample(self, rows: int) -> Self:
        """At most so many rows, evenly spread: a file may be sorted by class."""

        def spread(part: Any) -> Any:
            count = part.shape[0]
            return part[np.linspace(0, count - 1, min(rows, count)).astype(np.intp)]

        return type(self)(*(None if part is None else spread(part) for part in self))

    def save(self, folder: Path) -> None:
        for name, part in self._asdict().items():
            if sparse.issparse(part):
                sparse.save_npz(folder / f"{name}.npz", part, compressed=False)
            elif part is not None:
                np.save(folder / f"{name}.npy", part)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read into memory: a mapped file would charge page faults to the first run."""
        parts = {}
        for name in cls._fields:
            if (path := folder / f"{name}.npz").exists():
                parts[name] = sparse.load_npz(path)
            elif (path := folder / f"{name}.npy").exists():
                parts[name] = np.load(path)
        return cls(**parts)
