"""A model as the commands use it, whether `train` or Python saved it."""

from typing import Any, NamedTuple

from sklearn.base import is_classifier, is_regressor

from fastclf._sources.table import existing
from fastclf.cli._models import CLASSIFICATION, REGRESSION
from fastclf.encoding._encoder import ColumnEncoder
from fastclf.encoding._plain import NUMBER, Column, State
from fastclf.storage import load


class Trained(NamedTuple):
    encoder: ColumnEncoder
    estimator: Any  # takes the encoder's arrays
    steps_between: bool = False  # whether it does so only through a pipeline's other steps

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    @property
    def task(self) -> str | None:
        return CLASSIFICATION if is_classifier(self.estimator) else REGRESSION if is_regressor(self.estimator) else None

    @property
    def labels(self) -> list[str] | None:
        """The classes as the training file spelt them. None for regression, or for several outputs."""
        classes = getattr(self.estimator, "classes_", None)
        if classes is None or isinstance(classes, list):
            return None
        spellings = self.encoder.state_.labels or []  # of no use if the encoder was taken for another model
        return spellings if len(spellings) == len(classes) else list(map(str, classes.tolist()))


def loaded(path: str) -> Trained:
    model = load(existing(path))
    *front, model = [step for _, step in model.steps] if hasattr(model, "steps") else [model]
    if len(front) == 1 and isinstance(front[0], ColumnEncoder):
        return Trained(front[0], model)
    # A bare estimator: the encoder finds its columns, and changes nothing.
    names = vars(model).pop("feature_names_in_", None)
    columns = None if names is None else [Column(str(name), NUMBER) for name in names]
    state = State(model.n_features_in_, columns, first_index=vars(model).get("_first_index"))
    return Trained(ColumnEncoder.of(state), model, bool(front))
