"""Adds a model of `models.py` to the kept files: python -m tests.fastclf.storage.recording NAME..."""

import json
import sys
from pathlib import Path

import numpy as np
from scipy import sparse

import fastclf as f
from tests.fastclf.storage import models

FOLDER = Path(__file__).parent / "format_1"


def plain(answer):
    if isinstance(answer, list | tuple | np.ndarray):
        return list(map(plain, answer))
    if sparse.issparse(answer):
        return plain(answer.toarray())
    return answer.item() if isinstance(answer, np.generic) else answer


def record(name, model):
    """The answers are those of the model before it was saved. A kept file is never replaced."""
    answers = {method: plain(answer) for method, answer in models.answers(model).items()}
    with open(FOLDER / f"{name}.json", "x", encoding="utf-8") as file:
        print(json.dumps({"queries": models.QUERIES.tolist(), "answers": answers}), file=file)
    f.save(model, FOLDER / f"{name}.fclf")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        record(name, models.fitted(name))
