"""The transformer from a table's raw columns to features."""

from collections.abc import Mapping
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from fastclf._compat import Interval, cached_property
from fastclf._features import checked_matrix
from fastclf._readers.columns import ColumnKey, listed_keys
from fastclf._readers.frames import Frame, Partitions, is_stream
from fastclf._readers.raw import ColumnTable, RawTable
from fastclf._readers.streams import from_arrow
from fastclf._sources.errors import Faults
from fastclf._sources.given import is_dask
from fastclf._sources.table import Table
from fastclf._typing import Array, Features
from fastclf.encoding._coder import Coder, Unseen
from fastclf.encoding._holdout import Holdout
from fastclf.encoding._matching import frame_positions
from fastclf.encoding._new_rows import EncodedTable
from fastclf.encoding._parsed_file import TrainingTable
from fastclf.encoding._plain import State, plain_of, state_of
from fastclf.encoding._training import Choices, TrainingData, Watcher, learn


def _as_source(X: Any) -> ColumnTable | None:
    X = from_arrow(X) if is_stream(X) and not is_dask(X) else X
    if isinstance(X, Table) and not isinstance(X, ColumnTable):
        raise TypeError(f"{X!r} holds only numbers, and needs no ColumnEncoder. Pass it straight to the model.")
    return X if isinstance(X, ColumnTable) else None


def _encoded(coder: Coder, X: Any) -> Features:
    frame, unseen = Frame(X), Unseen()
    with Faults() as faults:
        numbers, codes = coder.parsed(list(map(frame.cells, frame_positions(coder.state, frame))), unseen, faults)
    unseen.warn()
    return coder.encode(numbers, codes)


class ColumnEncoder(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """From a table with numbers, text, dates, lists and missing cells to features, as `fastclf train` makes them.

    X is a pandas or polars frame, an Arrow table or stream, a Dask frame, a source over CSV or Parquet, an array, or
    records as dicts. New rows' columns are found by name. The encoder in a model from `fastclf train` stays as it is
    through `fit` and `clone`.

    Parameters
    ----------
    text : list of str or int, optional
        Columns whose values are categories, whatever they look like. Only an empty cell in them is missing.
    drop : list of str or int, optional
        Columns to leave out.
    scale : bool
        Whether numbers are standardised.
    date_format : str, optional
        As for `strptime`, for dates such as 31/12/2024 whose spelling does not tell day from month.
    random_state : int
        It picks the rows that give the medians, if there are over 100,000.

    Attributes
    ----------
    n_features_out_ : int
        The number of features.
    state_ : object
        All that it has learnt. `to_plain` gives it as plain data.
    """

    state_: State
    # For pickles from before it could be fitted.
    text, drop, scale, date_format, random_state, _is_frozen = None, None, True, None, 0, True
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "text": [None, str, Integral, "array-like"],
        "drop": [None, str, Integral, "array-like"],
        "scale": ["boolean"],
        "date_format": [None, str],
        "random_state": [Interval(Integral, 0, None, closed="left")],
    }

    def __init__(
        self,
        *,
        text: Any = None,
        drop: Any = None,
        scale: bool = True,
        date_format: Any = None,
        random_state: int = 0,
    ) -> None:
        self.text = text
        self.drop = drop
        self.scale = scale
        self.date_format = date_format
        self.random_state = random_state

    @classmethod
    def of(cls, state: State) -> Self:
        """A frozen one."""
        return cls()._with(state)

    @classmethod
    def from_plain(cls, data: Any) -> Self:
        """The inverse of `to_plain`, which no fit changes. Anything else is a `ValueError`."""
        return cls.of(state_of(data))

    def to_plain(self) -> dict[str, Any]:
        """JSON's values and NumPy's arrays."""
        return plain_of(self.state_)

    def _with(self, state: State) -> Self:
        self.state_ = state
        self.__dict__.pop("_coder", None)
        self.n_features_in_, self.n_features_out_ = len(state.inputs) or state.n_numbers, self._coder.width
        return self

    @property
    def feature_names_in_(self) -> Array:
        """The names of the columns that give features, if the table had any."""
        if not (names := [column.name for column in self.state_.inputs if column.name is not None]):
            raise AttributeError("The encoder was fitted without column names.")
        return np.array(names, object)

    @cached_property
    def _coder(self) -> Coder:
        return Coder(self.state_)

    def __getstate__(self) -> dict[str, Any]:
        """As plain data, so that a pickle names no private class."""
        attributes = {name: value for name, value in super().__getstate__().items() if name != "_coder"}
        return attributes | ({"state_": self.to_plain()} if "state_" in attributes else {})

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        is_plain = isinstance(attributes.get("state_"), dict)
        super().__setstate__(attributes | ({"state_": state_of(attributes["state_"])} if is_plain else {}))

    @property
    def _stays(self) -> bool:
        return self._is_frozen and "state_" in vars(self)

    def __sklearn_clone__(self) -> Self:
        return self if self._stays else super().__sklearn_clone__()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _keys(self, option: str) -> list[ColumnKey]:
        given = getattr(self, option)
        return listed_keys(given if np.size(given) else None, option)

    def _learn(
        self,
        table: RawTable,
        target: ColumnKey | None = None,
        reads_target: bool = False,
        features: Any = (),
        holdout: float = 0.0,
        watch: Watcher = lambda parsed, done: None,
    ) -> TrainingData:
        self._validate_params()
        options = self._keys("text"), self._keys("drop"), self.date_format, bool(self.scale)
        choices = Choices(target, reads_target, features, *options, Holdout(holdout, int(self.random_state)))
        training = learn(table, choices, watch)
        self._with(training.state)._is_frozen = False
        return training

    def _fit(self, X: Any, reads_target: bool) -> TrainingData:
        if sparse.issparse(X):
            raise TypeError("Sparse rows hold only numbers, and need no ColumnEncoder. MaxAbsScaler scales them.")
        if isinstance(X, Mapping):
            raise TypeError("A dict is one row. To fit on a dict of columns, make a frame of it.")
        if not (source := _as_source(X)):
            return self._learn(Partitions(X) if is_dask(X) else Frame(X))
        request = source.request
        if len(request.targets) > 1:
            raise ValueError("A ColumnEncoder reads one target. For several, pass them as y and name them in drop.")
        names = [key for key in self._keys("text") + self._keys("drop") if isinstance(key, str)]
        return self._learn(source.raw(names, {}), next(iter(request.targets), None), reads_target, request.columns)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn each column's kind, and its categories or its median and scale. A source's target is no feature."""
        if not self._stays:
            self._fit(X, reads_target=y is None).parsed.close()
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """`fit` and `transform`, but a source is read only once. Without y, rows that lack a target are left out."""
        if self._stays or not _as_source(X):
            return self.fit(X, y).transform(X)
        parsed, _, read = self._fit(X, reads_target=y is None)
        return TrainingTable(parsed, self._coder, read, parsed.target.labels_of if parsed.target else np.asarray)

    def transform(self, X: Any) -> Any:
        """The features: an array, or CSR rows if there are many categories.

        For a source or a stream they are a source, which fastclf's models read chunk by chunk. For Dask they are lazy.
        """
        check_is_fitted(self)
        if sparse.issparse(X):
            return self._coder.encode_sparse(checked_matrix(X, "X"))
        if source := _as_source(X):
            return EncodedTable(source, self._coder, self._keys("text"))
        if is_dask(X):
            from fastclf._sources.dask_input import mapped_rows

            return mapped_rows(X, partial(_encoded, self._coder), self.n_features_out_)
        return _encoded(self._coder, X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Such as `mass`, `day:sin(week)`, `embedding[0]` and `island=Dream`. Unnamed columns are x0, x1 and so on."""
        check_is_fitted(self)
        return np.array(self._coder.feature_names(), object)


ColumnEncoder.__module__ = "fastclf"
