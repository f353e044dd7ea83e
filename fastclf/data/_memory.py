"""Whether rows fit in memory."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from scipy import sparse

_COPIES = 2  # the rows, and what a method makes of them
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def size_of(array: Any) -> int:
    """The bytes of a dense array, of a CSR matrix, or of None."""
    if sparse.issparse(array):
        return array.data.nbytes + array.indices.nbytes + array.indptr.nbytes
    return 0 if array is None else array.nbytes


def available_memory() -> int:
    available = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # no container, or one without a limit
        return min(available, int(_CONTAINER_LIMIT.read_text()) - psutil.Process().memory_info().rss)
    return available


def check_room(size: float, needer: str) -> None:
    """Refuse to load rows of so many bytes, unless they fit."""
    if _COPIES * size > (available := available_memory()):
        raise MemoryError(
            f"{needer} needs all rows in memory: about {_COPIES * size / 1e9:.3g} GB, and {available / 1e9:.3g} GB "
            "is available. Take fewer rows, or a linear model or NystroemSVC that reads them chunk by chunk."
        )
