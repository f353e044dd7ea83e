"""Fits from files, which are read in chunks."""

from contextlib import suppress
from functools import partial

import numpy as np

from ._library import public
from ._problems import labels, normal
from ._timing import Call, Timed, warmed

_ROWS, _WIDTH, _CHUNK_ROWS = 200_000, 50, 20_000
_ARGUMENTS = {"npy": ("X.npy", "y.npy"), "parquet": ("rows.parquet", "y")}


def _fit(kind: str) -> Call:
    source = public(f"data.from_{kind}")(*_ARGUMENTS[kind], chunk_rows=_CHUNK_ROWS)
    return partial(public("LogisticRegression")().fit, source)


class Files(Timed):
    params = (list(_ARGUMENTS),)
    param_names = ("format",)

    def setup_cache(self) -> None:
        """asv runs it in a process of its own, and the benchmarks in its folder."""
        import pyarrow as pa
        from pyarrow import parquet

        X = normal(_ROWS, _WIDTH)
        y = labels(X)
        np.save("X.npy", X)
        np.save("y.npy", y)
        table = pa.table([*X.T.copy(), y], names=[*map(str, range(_WIDTH)), "y"])
        parquet.write_table(table, "rows.parquet", row_group_size=_CHUNK_ROWS)
        # Compiled here, so that the compiler's memory counts in no peak.
        for kind in _ARGUMENTS:
            with suppress(NotImplementedError):
                _fit(kind)()

    def setup(self, kind: str) -> None:
        self.call = warmed(_fit, kind)

    def time_fit(self, kind: str) -> None:
        self.call()

    def peakmem_fit(self, kind: str) -> None:
        """Of the whole process, since Arrow's buffers and mapped pages cannot be traced."""
        self.call()
