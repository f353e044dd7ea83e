"""A queue of task numbers that a kernel's workers share, so that a slow thread holds nobody up."""

from typing import Any

import numpy as np
from numba import types
from numba.core.imputils import RefType, iternext_impl
from numba.extending import intrinsic, lower_builtin, models, register_model

# A queue's fields: the tasks that are left; who works on them; and what the workers report.
NEXT, STOP, WORKERS, LAUNCHER, SAVED_NANOSECONDS, FAILURES = range(6)


def new_queue(first: int, stop: int) -> np.ndarray:
    """The tasks first..stop, for one worker."""
    return np.array([first, stop, 1, 0, 0, 0], np.int64)


class _Claims(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("Claims", types.int64)


@register_model(_Claims)
class _ClaimsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, claims: _Claims) -> None:
        super().__init__(manager, claims, manager.lookup(types.int64).get_value_type().as_pointer())


@intrinsic
def claimed(_: Any, queue: Any) -> Any:
    """An iterator over the tasks that this worker takes from the queue before another does."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(queue)(context, builder, args[0]).data

    return _Claims()(queue), emit


@lower_builtin("iternext", _Claims)
@iternext_impl(RefType.UNTRACKED)
def _claim(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    one = context.get_constant(types.int64, 1)
    task = builder.atomic_rmw("add", args[0], one, "monotonic")
    result.set_valid(builder.icmp_signed("<", task, builder.load(builder.gep(args[0], [one]))))
    result.yield_(task)
