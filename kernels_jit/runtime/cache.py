"""The disk cache of machine code.

Numba's own watches one source file for each function, trusts what it reads, and keeps an index that two
processes can scramble. Here an entry is one checksummed file, named by everything that shaped its code.
"""

import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cached_property
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, serialize

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_listener: ContextVar[Callable[[], None] | None] = ContextVar("listener", default=None)


@contextmanager
def before_compiling(listener: Callable[[], None]) -> Iterator[None]:
    """Call `listener` whenever a kernel is not in the cache and is about to be compiled."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def _sources_digest() -> str:
    """A hash of every kernel source, since a kernel's code includes all that it calls."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


# Taken at import: after a later edit or upgrade, this process would file its old code under the new sources.
_SOURCES = _sources_digest()


class DiskCache(caching.NullCache):
    """The entries of one function. A cache that cannot be read or written only costs a compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._name = f"{function.__module__}.{function.__qualname__}"

    @cached_property
    def _codec(self) -> Any:
        """Numba's serialiser, which also finds a writable folder; None where there is none."""
        try:
            return caching.CompileResultCacheImpl(self._function)
        except RuntimeError:
            return None

    def _path(self, arguments: Any, codegen: Any) -> Path:
        tools = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        options = numba.config.BOUNDSCHECK, int(numba.config.OPT)
        key = repr((tuple(map(str, arguments)), codegen.magic_tuple(), tools, options))
        variant = hashlib.sha256(key.encode()).hexdigest()[:16]
        return Path(self._codec.locator.get_cache_path(), f"{self._name}-{_SOURCES}-{variant}.jit")

    def load_overload(self, arguments: Any, context: Any) -> Any:
        context.refresh()
        if self._codec:
            with suppress(OSError):
                entry = self._path(arguments, context.codegen()).read_bytes()
                checksum, payload = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
                if checksum == hashlib.sha256(payload).digest():
                    return self._codec.rebuild(context, pickle.loads(payload))
        if listener := _listener.get():
            listener()
        return None

    def save_overload(self, arguments: Any, compiled: Any) -> None:
        if not self._codec or not self._codec.check_cachable(compiled):
            return
        payload = serialize.dumps(self._codec.reduce(compiled))
        path = self._path(arguments, compiled.codegen)
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        with suppress(OSError):
            try:
                draft.write_bytes(hashlib.sha256(payload).digest() + payload)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
            for entry in path.parent.glob(f"{self._name}-*"):
                if _SOURCES not in entry.name:
                    entry.unlink()
