"""What each known transformer makes of its columns."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.utils.validation import check_is_fitted

from fastclf._features import unnamed
from fastclf._pipelines import is_skipped
from fastclf._serving.features import Mixed
from fastclf._serving.inputs import Expanded, Lookup, Raw, Texts
from fastclf._serving.lanes import Lane
from fastclf._targets import is_missing
from fastclf._typing import Array
from fastclf.encoding._plain import NUMBER, TEXT, Column

Columns = list[Raw | Lane]
_NORMS = {"l1": 1, "l2": 2, "max": np.inf}
_TINY = 10 * np.finfo(np.float64).eps  # scikit-learn leaves a row of a smaller norm as it is


def through(step: Any, columns: Columns) -> Columns:
    kind = type(step)
    if is_skipped(step) or (kind.__name__ == "FunctionTransformer" and step.func is None):
        return columns
    if kind.__name__ not in _STEPS or kind.__module__.partition(".")[0] not in ("sklearn", "fastclf"):
        raise TypeError(f"Predictor does not know the step {kind.__name__}. It knows {', '.join(_STEPS)}.")
    if kind.__name__ != "Pipeline":
        check_is_fitted(step, "n_features_in_")
    return _STEPS[kind.__name__](step, columns)


def _refusal(step: Any, what: str) -> TypeError:
    return TypeError(f"Predictor does not know {type(step).__name__} {what}.")


def _raws(step: Any, columns: Columns) -> list[Raw]:
    if len(raws := [column for column in columns if isinstance(column, Raw)]) < len(columns):
        raise _refusal(step, "on columns that another step has scaled or encoded")
    return raws


def _pipeline(pipeline: Any, columns: Columns) -> Columns:
    for _, step in pipeline.steps:
        columns = through(step, columns)
    return columns


def _side_by_side(transformer: Any, columns: Columns) -> Columns:
    made: Columns = []
    for name, step, _ in transformer.transformers_:
        if (chosen := transformer._transformer_to_input_indices[name]) and step != "drop":
            part, weight = (
                through(step, [columns[k] for k in chosen]),
                (transformer.transformer_weights or {}).get(name),
            )
            made += part if weight is None else [Lane.of(column).scaled(factor=float(weight)) for column in part]
    return made


def _scaled(columns: Columns, shift: Any = None, scale: Any = None, offset: Any = None) -> list[Lane]:
    """(x − shift) / scale + offset, where None leaves a term out."""
    given = [(shift, 0), (scale, 1), (offset, 0)]
    terms = [np.broadcast_to(neutral if each is None else each, len(columns)).tolist() for each, neutral in given]
    return [Lane.of(column).scaled(a, 1 / b, c) for column, a, b, c in zip(columns, *terms, strict=True)]


def _min_max(scaler: Any, columns: Columns) -> list[Lane]:
    lanes = _scaled(columns, scaler.data_min_, 1 / scaler.scale_, scaler.feature_range[0])
    return [lane.clipped(*scaler.feature_range) for lane in lanes] if scaler.clip else lanes


def _max_abs(scaler: Any, columns: Columns) -> list[Lane]:
    lanes = _scaled(columns, scale=scaler.scale_)
    return [lane.clipped(-1, 1) for lane in lanes] if getattr(scaler, "clip", False) else lanes


def _imputed(imputer: Any, columns: Columns) -> Columns:
    marker = None if is_missing(imputer.missing_values) else imputer.missing_values
    if marker is not None:
        columns = [raw._replace(marker=marker) for raw in _raws(imputer, columns) if is_missing(raw.fill)]
    if len(columns) < len(imputer.statistics_):
        raise _refusal(imputer, f"with missing_values={marker!r} after another imputer")
    made: Columns = []
    fills = imputer.statistics_.astype(np.float32) if imputer._fit_dtype == np.float32 else imputer.statistics_
    for column, fill in zip(columns, fills.tolist(), strict=True):
        if isinstance(column, Raw) and not is_missing(fill):
            made.append(column._replace(fill=fill) if is_missing(column.fill) else column)
        elif not is_missing(fill):  # else the column was empty, and is dropped
            made.append(Lane.of(column).filled(float(fill)))
    if imputer.add_indicator and imputer.statistics_.dtype == object:
        raise _refusal(imputer, "with add_indicator=True on text")
    for k in imputer.indicator_.features_ if imputer.add_indicator else ():
        lane = Lane.of(columns[k])
        made.append(Lane(*lane[:3], factor=0.0, missing=float(math.isnan(lane.missing))))
    return made


def _categories(encoder: Any) -> list[Array]:
    """As Python's objects, which dates in nanoseconds would not become."""
    return [(each.astype("M8[us]") if each.dtype.kind == "M" else each).astype(object) for each in encoder.categories_]


def _of_each_category(encoder: Any, **arguments: Any) -> Any:
    """Row i is what the encoder makes of each column's category i. That holds for all its options."""
    rows = max(map(len, encoder.categories_))
    probe = np.column_stack([np.resize(categories, rows) for categories in _categories(encoder)])
    plain = unnamed(encoder)
    vars(plain).update(arguments, categories_=_categories(encoder), _sklearn_output_config={})
    with config_context(transform_output="default"):
        return plain.transform(probe)


def _one_hot(encoder: Any, columns: Columns) -> Columns:
    table, made = _of_each_category(encoder, sparse_output=True, dtype=np.float64).tocsc(), list[Raw | Lane]()
    for k, (raw, categories) in enumerate(zip(_raws(encoder, columns), _categories(encoder), strict=True)):
        rare = encoder.infrequent_categories_[k] if hasattr(encoder, "infrequent_categories_") else None
        is_one_dropped = encoder.drop_idx_ is not None and encoder.drop_idx_[k] is not None
        width = len(categories) - (0 if rare is None else len(rare) - 1) - is_one_dropped
        codes = (table[: len(categories), len(made) : len(made) + width] @ np.arange(1, width + 1) - 1).astype(np.intp)
        unknown = None if encoder.handle_unknown == "error" else -1
        if rare is not None and encoder.handle_unknown in ("infrequent_if_exist", "warn"):
            unknown = codes[[str(each) for each in encoder.categories_[k]].index(str(rare[0]))]
        lookup = Lookup(raw, categories, codes, unknown)
        made += [Lane(lookup, part, is_indicator=True) for part in range(width)]
    return made


def _ordinal(encoder: Any, columns: Columns) -> Columns:
    table = _of_each_category(encoder).astype(np.float64)
    unknown = None if encoder.handle_unknown == "error" else encoder.unknown_value
    inputs = zip(_raws(encoder, columns), _categories(encoder), table.T, strict=True)
    return [Lane(Lookup(raw, categories, codes[: len(categories)], unknown)) for raw, categories, codes in inputs]


def _column_encoder(encoder: Any, columns: Columns) -> Columns:
    state, numbers, indicators = encoder.state_, list[Raw | Lane](), list[Raw | Lane]()
    if any(raw.marker is not None or not is_missing(raw.fill) for raw in _raws(encoder, columns)):
        raise _refusal(encoder, "after an imputer")
    for raw, column in zip(
        _raws(encoder, columns), state.columns or [Column(None, NUMBER)] * len(columns), strict=True
    ):
        if column.role == TEXT:
            texts = Texts(raw, column)
            indicators += [Lane(texts, part, is_indicator=True) for part in range(column.width)]
        elif column.role == NUMBER:
            numbers.append(raw)
        elif column.width:
            expanded = Expanded(raw, column, encoder._coder)
            numbers += [Lane(expanded, part) for part in range(column.width)]
    if state.fill is not None:
        numbers = [Lane.of(column).filled(fill) for column, fill in zip(numbers, state.fill.tolist(), strict=True)]
    return [*_scaled(numbers, state.mean, state.scale), *indicators]


def _mixed(columns: Columns, width: int, function: Callable[[Array], Array]) -> Columns:
    mixed = Mixed(list(map(Lane.of, columns)), function)
    return [Lane(mixed, part) for part in range(width)]


def _normalised(order: float, X: Array) -> Array:
    norms = np.linalg.norm(X, order, axis=-1, keepdims=True)
    return X / np.where(norms < _TINY, 1, norms)


def _projected(mean: Array, axes: Array, X: Array) -> Array:
    return (X - mean) @ axes


def _principal(pca: Any, columns: Columns) -> Columns:
    spreads = np.sqrt(pca.explained_variance_) if pca.whiten else np.ones(1)
    if spreads.min() <= np.sqrt(np.finfo(pca.components_.dtype).eps) * spreads.max() and pca.whiten:
        raise _refusal(pca, "that whitens a component without variance, which is rounding noise. Lower n_components")
    return _mixed(columns, len(pca.components_), partial(_projected, pca.mean_, pca.components_.T / spreads))


_STEPS: dict[str, Callable[[Any, Columns], Any]] = {
    "Pipeline": _pipeline,
    "ColumnEncoder": _column_encoder,
    "ColumnTransformer": _side_by_side,
    "SimpleImputer": _imputed,
    "StandardScaler": lambda step, columns: _scaled(columns, step.mean_ if step.with_mean else None, step.scale_),
    "MinMaxScaler": _min_max,
    "MaxAbsScaler": _max_abs,
    "RobustScaler": lambda step, columns: _scaled(columns, step.center_, step.scale_),
    "Normalizer": lambda step, columns: _mixed(columns, len(columns), partial(_normalised, _NORMS[step.norm])),
    "OneHotEncoder": _one_hot,
    "OrdinalEncoder": _ordinal,
    "PCA": _principal,
}
