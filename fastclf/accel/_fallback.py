"""One call: on our solvers if they can serve it, and else on scikit-learn's."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any

from sklearn import get_config

from fastclf._sources.opening import is_elsewhere
from fastclf.accel._report import record

Method = Callable[..., Any]

_is_suspended = ContextVar("is_suspended", default=False)


class Unsupported(Exception):
    """Its message is the report's reason."""


@contextmanager
def suspended() -> Iterator[None]:
    """Within it, this thread's calls are scikit-learn's own."""
    token = _is_suspended.set(True)
    try:
        yield
    finally:
        _is_suspended.reset(token)


def accelerated(original: Method, ours: Method, name: str) -> Method:
    """A method that tries `ours(model, original, ...)` first.

    Whatever that refuses goes to the original, so that every error which a user sees is scikit-learn's own.
    """

    @wraps(original)
    def method(model: Any, *args: Any, **keywords: Any) -> Any:
        if _is_suspended.get():
            return original(model, *args, **keywords)
        started, reason = time.perf_counter(), ""
        with suspended():
            try:
                if get_config()["array_api_dispatch"]:
                    raise Unsupported("array API dispatch is on")
                if is_elsewhere(args[0] if args else keywords.get("X")):
                    raise Unsupported("X is not in memory")
                result = ours(model, original, *args, **keywords)
            except Warning:  # the user has made it an error
                raise
            except Exception as error:
                reason = str(error).partition("\n")[0][:120] or type(error).__name__
            if reason:
                result = original(model, *args, **keywords)
        record(f"{type(model).__name__}.{name}", time.perf_counter() - started, reason)
        return result

    return method
