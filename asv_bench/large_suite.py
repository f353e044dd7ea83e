"""The asv suite for large data, at a quarter of the size of `large_costs`."""

from pathlib import Path

import fastclf

from . import large_files
from .costs import read_all

_ROWS = 1_000_000


class LargeData:
    timeout = 600
    number = 1
    rounds = 1
    repeat = 3

    def setup_cache(self) -> Path:
        """asv runs it once, in a temporary folder."""
        folder = Path.cwd()
        large_files.write_npy(folder, _ROWS)
        large_files.write_parquet(folder, _ROWS)
        large_files.write_libsvm(folder, _ROWS // 40, dense=True)
        # Compiled here, so that the compiler's memory counts in no peak.
        for job in self.time_npy, self.time_parquet, self.time_libsvm, self.time_landmarks:
            job(folder)
        return folder

    def time_npy(self, folder: Path) -> None:
        fastclf.LogisticRegression().fit(fastclf.data.from_npy(folder / "X.npy", folder / "y.npy"))

    def time_parquet(self, folder: Path) -> None:
        fastclf.LogisticRegression().fit(fastclf.data.from_parquet(folder / "rows.parquet", "y"))

    def time_libsvm(self, folder: Path) -> None:
        read_all(fastclf.data.from_libsvm(folder / "rows.svm"))

    def time_landmarks(self, folder: Path) -> None:
        fastclf.NystroemSVC().fit(*large_files.rings(_ROWS // 2))

    def peakmem_parquet(self, folder: Path) -> None:
        self.time_parquet(folder)

    def peakmem_landmarks(self, folder: Path) -> None:
        self.time_landmarks(folder)
