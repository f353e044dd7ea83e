"""The disk cache of machine code.

Numba's own watches one source file for each function, trusts what it reads, and keeps an index that two
processes can scramble. Here an entry is one checksummed file, named by everything that shaped its code.

A wheel's entries are the same files without the part of the name that stands for the CPU, in a folder for each target.
"""

import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, compiler, runtime, serialize

from kernels_jit.runtime.cpu import FEATURES, fitting_target
from kernels_jit.runtime.fallback import attempt, require

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_EXTENSION = "compile cache"
SHIPPED_FOLDER = "machine_code"
# Compiled code uses only the parts of Python's and NumPy's binary interfaces that such a series keeps.
_TOOLS = (
    sys.implementation.cache_tag,
    getattr(sys, "abiflags", ""),
    sys.platform,
    numba.__version__,
    llvmlite.__version__.split(".")[:2],
    np.__version__.split(".")[0],
)

unsaved_kernels: set[str] = set()  # those that this process compiled and found no place for


@cache
def _tell_terminal() -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        print("fastclf is compiling for this CPU, which takes some seconds and is cached.", file=sys.stderr, flush=True)


_listener: ContextVar[Callable[[], None]] = ContextVar("listener", default=_tell_terminal)
may_compile: ContextVar[bool] = ContextVar("may_compile", default=True)


def announce() -> None:
    _listener.get()()


class NotCached(BaseException):
    """Its arguments are a kernel's module, name and argument types. No handler of errors takes it for one."""


@contextmanager
def refusing_to_compile() -> Iterator[None]:
    """Raise `NotCached` for a kernel that would have to be compiled."""
    token = may_compile.set(False)
    try:
        yield
    finally:
        may_compile.reset(token)


@contextmanager
def before_compiling(listener: Callable[[], None]) -> Iterator[None]:
    """Call `listener` whenever a kernel is not in the cache and is about to be compiled.

    It stands in for the announcement, which is made once, and only to a terminal.
    """
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def _sources_in(folder: Traversable) -> Iterator[bytes]:
    """The folder may lie in a zip, and may hold only bytecode."""
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith((".py", ".pyc")):
            yield entry.read_bytes()
        elif entry.name not in ("__pycache__", SHIPPED_FOLDER) and entry.is_dir():
            yield from _sources_in(entry)


def _sources_digest() -> str:
    """A hash of every kernel source, since a kernel's code includes all that it calls. Empty if none can be read."""
    with suppress(OSError):
        if sources := b"".join(_sources_in(files("kernels_jit"))):
            return hashlib.sha256(sources).hexdigest()[:16]
    return ""


# Taken at import: after a later edit or upgrade, this process would file its old code under the new sources.
_SOURCES = _sources_digest()


def _digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def shipped_name(name: str) -> str:
    """An entry's name without its CPU."""
    return name.rpartition("-")[0] + ".jit"


@cache
def _shipped_folder() -> Traversable | None:
    target = fitting_target(FEATURES)
    return target and files("kernels_jit") / SHIPPED_FOLDER / target.name


def _folders(function: Callable[..., Any]) -> list[Path]:
    """Numba's folders for a function. Numba itself would not read one that it cannot write to."""
    usual = [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
    locators = [caching.UserProvidedCacheLocator] if numba.config.CACHE_DIR else usual
    return [Path(locator(function, function.__code__.co_filename).get_cache_path()) for locator in locators]


def can_save() -> bool:
    for folder in _folders(can_save):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            return True
    return False


def cache_on_disk(dispatcher: Any) -> None:
    """Failing that, nothing is cached: Numba's own cache would serve old code after an upgrade of a callee."""
    entries = DiskCache(dispatcher.py_func)
    with attempt(_EXTENSION):
        require(_SOURCES, "the kernels' sources cannot be read")
        require(isinstance(dispatcher._cache, caching.NullCache), "Numba keeps its cache elsewhere")
        dispatcher._cache = entries
        return
    unsaved_kernels.add(entries._name)


class DiskCache(caching.NullCache):
    """The entries of one function. A cache that cannot be read or written only costs a compile."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._name = f"{function.__module__}.{function.__qualname__}"

    def _file_name(self, arguments: Any, codegen: Any) -> str:
        key = _digest(tuple(map(str, arguments)), _TOOLS, numba.config.BOUNDSCHECK or 0, int(numba.config.OPT))
        return f"{self._name}-{_SOURCES}-{key}-{_digest(codegen.magic_tuple())}.jit"

    def load_overload(self, arguments: Any, context: Any) -> Any:
        with attempt(_EXTENSION):
            if (compiled := self._load(arguments, context)) is not None:
                return compiled
        if not may_compile.get():
            raise NotCached(self._function.__module__, self._function.__qualname__, tuple(arguments))
        announce()
        return None

    def save_overload(self, arguments: Any, compiled: Any) -> None:
        with attempt(_EXTENSION):
            require(not compiled.library.has_dynamic_globals, f"{self._name} holds an address in this process")
            payload = serialize.dumps(compiled._reduce())
            name = self._file_name(arguments, compiled.codegen)
            for folder in _folders(self._function):
                with suppress(OSError):
                    self._write(folder / name, hashlib.sha256(payload).digest() + payload)
                    return
        unsaved_kernels.add(self._name)

    def _load(self, arguments: Any, context: Any) -> Any:
        name = self._file_name(arguments, context.codegen())
        paths: list[Traversable] = [folder / name for folder in _folders(self._function)]
        if shipped := _shipped_folder():
            paths.append(shipped / shipped_name(name))
        for path in paths:
            with suppress(OSError):
                entry = path.read_bytes()
                checksum, payload = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
                if checksum == hashlib.sha256(payload).digest():
                    # Numba's own cache refreshes the whole compiler here, which takes longer than all else.
                    runtime.rtsys.initialize(context)
                    return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def _write(self, path: Path, entry: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            draft.write_bytes(entry)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        for other in path.parent.glob(f"{self._name}-*"):
            if _SOURCES not in other.name:
                other.unlink(missing_ok=True)
