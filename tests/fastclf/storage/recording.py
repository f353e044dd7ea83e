"""Keeps a model of `models.py` or a front of `pipelines.py`: python -m tests.fastclf.storage.recording NAME..."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import fastclf as f
from tests.fastclf import pipelines
from tests.fastclf.storage import models

FOLDER = Path(__file__).parent / f"format_{f.storage.FORMAT_VERSION}"


def plain(answer):
    if isinstance(answer, list | tuple | np.ndarray):
        return list(map(plain, answer))
    if sparse.issparse(answer):
        return plain(answer.toarray())
    return answer.item() if isinstance(answer, np.generic) else answer


def record(name):
    """The answers are those of the model before it was saved. A kept file is never replaced."""
    if name in pipelines.FRONTS:
        model, rows = pipelines.fitted(name), pipelines.table(1, 12)[0]
        given = {"table": json.loads(rows.to_json(orient="records", double_precision=15))}
        answers = {"predict_proba": model.predict_proba(frame_of(given["table"]))}
    else:
        model, given = models.fitted(name), {"queries": models.QUERIES.tolist()}
        answers = models.answers(model)
    path = FOLDER / name.replace(",", "").replace(" ", "-")
    with open(path.with_suffix(".json"), "x", encoding="utf-8") as file:
        print(json.dumps(given | {"answers": {method: plain(each) for method, each in answers.items()}}), file=file)
    f.save(model, path.with_suffix(".fclf"))


def frame_of(records):
    return pd.DataFrame([{key: np.nan if cell is None else cell for key, cell in row.items()} for row in records])


if __name__ == "__main__":
    for name in sys.argv[1:]:
        record(name)
