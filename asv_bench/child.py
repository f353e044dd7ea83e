"""One contender on one workload, in a process of its own: `python -m asv_bench.child FOLDER`."""

import importlib.util
import json
import logging
import pickle
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .contenders import Contender
from .data import Data
from .tasks import Task
from .timing import repeat

JOB, ANSWER, RECORD = "job.pickle", "answer.npy", "record.json"
WARM_UP_ROWS = 1000


class Job(NamedTuple):
    task: type[Task]
    arguments: dict[str, Any]
    contender: Contender
    limit: float


class FallbackWatch(logging.Handler):
    """sklearnex runs scikit-learn's code for what it does not support, and only its log says so."""

    def __init__(self) -> None:
        super().__init__()
        self.accelerated = False
        self.fallen: set[str] = set()
        logger = logging.getLogger("sklearnex")
        logger.handlers = [self]
        logger.propagate = False
        logger.setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        call, _, message = record.getMessage().partition(": ")
        self.accelerated |= "accelerated" in message
        if "fallback" in message or "failed" in message:
            self.fallen.add(call)

    def note(self) -> str:
        if self.fallen:
            return f"fell back to scikit-learn in {', '.join(sorted(self.fallen))}"
        return "ran its own code" if self.accelerated else "no sign that it ran its own code"


def main(folder: Path) -> dict[str, Any]:
    job = pickle.loads((folder / JOB).read_bytes())
    library = job.contender.library
    if importlib.util.find_spec(library) is None:
        return {"status": "missing", "note": f"{library} is not installed"}
    entry = job.contender.bind(job.arguments)
    data = Data.load(folder)

    # So small a call may not compile every kernel that the full size needs. The first full run
    # then pays for the rest, and taking the least of the runs leaves that one out.
    job.task(entry, data.sample(WARM_UP_ROWS)).run()

    watch = FallbackWatch() if library == "sklearnex" else None
    task = job.task(entry, data)
    times, result = repeat(task.run, job.limit)
    note = watch.note() if watch else ""
    np.save(folder / ANSWER, task.answer(result))
    return {"status": "finished", "times": [time / task.calls for time in times], "note": note}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    (folder / RECORD).write_text(json.dumps(main(folder)))
