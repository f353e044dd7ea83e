"""The fitted attributes of each single transformer that a model file holds, and their checks.

A file has only public attributes. Where scikit-learn keeps more, a fit on a few made-up rows sets that anew, so that a
file opens under its later versions too.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from fastclf._stored import FLOATS, StoredState, is_scalar, require
from fastclf._targets import is_missing
from fastclf._typing import Array

_MOST_CELLS = 50_000_000  # of the made-up rows


class Transformer(NamedTuple):
    module: str
    attributes: Callable[[Any], dict[str, Any]]
    restore: Callable[[Any, StoredState], int]  # it gives the number of features that the step makes

    def blank(self, name: str) -> Any:
        return getattr(import_module(self.module), name)()


def _named(*names: str) -> Callable[[Any], dict[str, Any]]:
    return lambda step: {name: getattr(step, name) for name in names}


def _scaler(*vectors: str, counts: bool = True) -> Transformer:
    def restore(scaler: Any, state: StoredState) -> int:
        scales = "with_std" if hasattr(scaler, "with_std") else "with_scaling"
        needed = {"mean_": "with_mean", "center_": "with_centering", "scale_": scales, "var_": scales}  # else None
        for name in vectors:
            if state[name] is not None or getattr(scaler, needed.get(name, ""), True):
                state.diagnostic(name, (state.width,))  # a column without any value has NaN
            setattr(scaler, name, state[name])
        require(getattr(scaler, "scale_", None) is None or scaler.scale_.all(), "scale_ has a zero")
        if counts:
            seen = scaler.n_samples_seen_ = state["n_samples_seen_"]
            require(np.shape(seen) in ((), (state.width,)) and np.asarray(seen).dtype.kind in "iuf", "a count is none")
        return state.width

    return Transformer("sklearn.preprocessing", _named(*vectors, *["n_samples_seen_"] * counts), restore)


_COMPONENTS = ("explained_variance_", "explained_variance_ratio_", "singular_values_")
_PCA = ("components_", "mean_", *_COMPONENTS, "noise_variance_", "n_samples_")


def _restore_pca(pca: Any, state: StoredState) -> int:
    count = len(state.array("components_", FLOATS, (None, state.width)))
    state.array("mean_", FLOATS, (state.width,))
    for name in _COMPONENTS:
        state.diagnostic(name, (count,))
    state.diagnostic("noise_variance_", ())
    state.integer("n_samples_")
    vars(pca).update({name: state[name] for name in _PCA}, n_components_=count)
    return count


def _values(name: str, given: Any) -> Array:
    sound = type(given) is Array and given.ndim == 1 and len(given) > 0
    require(sound and (given.dtype != object or all(map(is_scalar, given))), f"{name} is not a vector of plain values")
    return given


def _fitted_on(step: Any, rows: Array, **arguments: Any) -> None:
    """With other arguments for that fit alone."""
    own = step.get_params(deep=False)
    step.set_params(**arguments).fit(rows).set_params(**own)


def _imputer_attributes(imputer: Any) -> dict[str, Any]:
    indicated = imputer.indicator_.features_ if imputer.add_indicator else np.empty(0, np.int64)
    return {"statistics_": imputer.statistics_, "indicated": indicated, "fitted_on": np.empty(0, imputer._fit_dtype)}


def _restore_imputer(imputer: Any, state: StoredState) -> int:
    fills, indicated = _values("statistics_", state["statistics_"]), state.indices("indicated", (None,), state.width)
    require(len(fills) == state.width and type(state["fitted_on"]) is Array, "statistics_ does not suit the columns")
    rows = np.full((2, state.width), int(imputer.missing_values == 0), state["fitted_on"].dtype)
    if len(indicated):
        rows[0, indicated] = imputer.missing_values
    _fitted_on(imputer, rows)
    imputer.statistics_ = fills
    return sum(not is_missing(fill) for fill in fills) + len(set(indicated.tolist())) * bool(imputer.add_indicator)


def _encoder_attributes(encoder: Any) -> dict[str, Any]:
    return {"categories_": encoder.categories_, "infrequent": getattr(encoder, "infrequent_categories_", None)}


def _restore_encoder(encoder: Any, state: StoredState) -> int:
    categories, rare = state["categories_"], state["infrequent"]
    for name, lists in ("categories_", categories), ("infrequent", categories if rare is None else rare):
        require(type(lists) is list and len(lists) == state.width, f"{name} does not have a list for each column")
    frequent = []
    for known, few in zip(categories, rare or [None] * state.width, strict=True):
        left_out = set() if few is None else set(map(repr, _values("infrequent", few).tolist()))
        frequent.append([each for each in _values("categories_", known).tolist() if repr(each) not in left_out])
    count = max(1, *map(len, frequent)) if rare else 1
    require(count * state.width <= _MOST_CELLS, "an encoder has too many columns and categories")
    # A category that is in no row is infrequent.
    rows = np.full((count, state.width), "\0", object)
    for column, cells in zip(rows.T, frequent, strict=True):
        column[: len(cells)] = cells[:count]
    is_ordinal = hasattr(encoder, "unknown_value")
    lenient = (
        {"handle_unknown": "use_encoded_value", "unknown_value": -1} if is_ordinal else {"handle_unknown": "ignore"}
    )
    grouping = {"min_frequency": 1 if rare else None, "max_categories": None}
    _fitted_on(encoder, rows, categories=[known.astype(object) for known in categories], **grouping, **lenient)
    encoder.categories_ = categories
    return len(encoder.get_feature_names_out())


def _restore_columns(encoder: Any, state: StoredState) -> int:
    plain = type(encoder).from_plain(state["state"]).state_
    encoder._with(plain)._is_frozen = state.flag("is_frozen")
    require(encoder.n_features_in_ == state.width, "the column encoder has another number of columns")
    return encoder.n_features_out_


TRANSFORMERS = {
    "ColumnEncoder": Transformer(
        "fastclf.encoding._encoder", lambda step: {"state": step.to_plain(), "is_frozen": step._stays}, _restore_columns
    ),
    "SimpleImputer": Transformer("sklearn.impute", _imputer_attributes, _restore_imputer),
    "StandardScaler": _scaler("mean_", "var_", "scale_"),
    "MinMaxScaler": _scaler("min_", "scale_", "data_min_", "data_max_", "data_range_"),
    "MaxAbsScaler": _scaler("scale_", "max_abs_"),
    "RobustScaler": _scaler("center_", "scale_", counts=False),
    "Normalizer": _scaler(counts=False),
    "OneHotEncoder": Transformer("sklearn.preprocessing", _encoder_attributes, _restore_encoder),
    "OrdinalEncoder": Transformer("sklearn.preprocessing", _encoder_attributes, _restore_encoder),
    "PCA": Transformer("sklearn.decomposition", _named(*_PCA), _restore_pca),
}
