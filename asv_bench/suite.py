"""The asv suite: fastclf's time and quality on every workload, commit by commit."""

from functools import lru_cache
from typing import Any

from .datasets import MissingData
from .tasks import Task
from .timing import BUDGET, MOST_RUNS
from .workloads import WORKLOADS


# asv calls `setup` before every sample.
@lru_cache(maxsize=1)
def _compiled(name: str) -> tuple[Task, Any]:
    workload = WORKLOADS[name]
    task = workload.task(workload.ours.bind(workload.arguments), workload.load())
    # At full size, because `--quick` takes one sample and it must not include any compiling.
    return task, task.answer(task.run())


class Workloads:
    params = (list(WORKLOADS),)
    param_names = ("workload",)
    timeout = 600
    number = 1
    rounds = 1
    repeat = (2, MOST_RUNS, BUDGET)
    warmup_time = 0

    def setup(self, name: str) -> None:
        try:
            self.task, self.answer = _compiled(name)
        except MissingData as error:
            print(f"{name} skipped: {error}")
            raise NotImplementedError(str(error)) from error  # asv's sign for a skip

    def time_call(self, name: str) -> None:
        self.task.run()

    def track_error(self, name: str) -> float:
        """The race's quality measure. Lower is better, as asv assumes."""
        return WORKLOADS[name].quality.measure(self.task.data, self.answer)

    track_error.unit = "error"  # type: ignore[attr-defined]
