"""A pipeline's transformers as plain data, and back. Each must take as many columns as the one before it makes."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

from fastclf._pipelines import is_skipped
from fastclf._stored import StoredState, checked_array, input_columns, require
from fastclf.storage._transformers import TRANSFORMERS

_SIDE_BY_SIDE = "ColumnTransformer"
_PARTS = ("transformers", "remainder")  # the arguments that its fitted parts stand for
_OUTPUTS = (None, "default", "pandas", "polars")
_MOST_COLUMNS = 1 << 24


class Restored(NamedTuple):
    """The widths are None for a step that passes on whatever it gets."""

    step: Any
    takes: int | None = None
    makes: int | None = None


def plain_steps(steps: list[tuple[str, Any]]) -> list[Any]:
    return [[name, _plain(step)] for name, step in steps]


def _plain(step: Any) -> Any:
    kind = type(step)
    if is_skipped(step) or (kind is FunctionTransformer and step.func is None):
        return "passthrough"
    if kind is Pipeline:
        return plain_steps(step.steps)
    name, entry = kind.__name__, TRANSFORMERS.get(kind.__name__)
    if not (kind is ColumnTransformer or (entry and kind is type(entry.blank(name)))):
        known = ", ".join([_SIDE_BY_SIDE, *TRANSFORMERS])
        raise TypeError(f"A model file cannot hold the step {name}. It holds {known}. Use pickle for this pipeline.")
    check_is_fitted(step, "n_features_in_")
    # Only those that were set, since a later scikit-learn may drop an argument.
    defaults = (entry.blank(name) if entry else ColumnTransformer([])).get_params(deep=False)
    given = {key: value for key, value in step.get_params(deep=False).items() if key not in _PARTS}
    arguments = {key: value for key, value in given.items() if repr(value) != repr(defaults[key])}
    if "dtype" in arguments:
        arguments["dtype"] = np.dtype(arguments["dtype"]).name
    fitted = entry.attributes(step) if entry else {"parts": _plain_parts(step), "is_sparse": bool(step.sparse_output_)}
    fitted |= {key: vars(step)[key] for key in ("n_features_in_", "feature_names_in_") if key in vars(step)}
    output = getattr(step, "_sklearn_output_config", {}).get("transform")
    return {"kind": name, "arguments": arguments, "fitted": fitted, "output": output}


def _plain_parts(transformer: Any) -> list[Any]:
    """Each part's name, step and columns, and whether it chose them by name."""
    parts = []
    for name, step, columns in transformer.transformers_:
        chosen = np.array(transformer._transformer_to_input_indices[name], np.int64)
        keys = [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns).tolist()
        plain = _plain(step) if len(chosen) and step != "drop" else "drop"
        parts.append([name, plain, chosen, any(isinstance(key, str) for key in keys)])
    return parts


def restored_steps(plain: Any) -> Restored:
    """Its `step` is a list of names and steps."""
    sound = type(plain) is list and all(
        type(each) is list and len(each) == 2 and type(each[0]) is str for each in plain
    )
    require(sound and len(dict(plain)) == len(plain), "the steps are not a list with distinct names")
    steps, takes, makes = [], None, None
    for name, node in plain:
        step = _restored(node)
        require(
            None in (makes, step.takes) or makes == step.takes, f"{name!r:.80} takes {step.takes} of {makes} columns"
        )
        steps.append((name, step.step))
        takes, makes = step.takes if takes is None else takes, makes if step.makes is None else step.makes
    return Restored(steps, takes, makes)


def _restored(plain: Any) -> Restored:
    if type(plain) is str and plain == "passthrough":
        return Restored(plain)
    if type(plain) is list:
        inner = restored_steps(plain)
        require(inner.step, "a pipeline has no steps")
        return inner._replace(step=Pipeline(inner.step))
    require(type(plain) is dict and plain.keys() == {"kind", "arguments", "fitted", "output"}, "a step is malformed")
    name, arguments, output = plain["kind"], plain["arguments"], plain["output"]
    require(type(name) is str and name in (_SIDE_BY_SIDE, *TRANSFORMERS), f"the step {name!r:.80} is unknown here")
    require(type(arguments) is dict and type(plain["fitted"]) is dict, f"a {name} is malformed")
    require((output is None or type(output) is str) and output in _OUTPUTS, "a step has an unknown kind of output")
    entry, state = TRANSFORMERS.get(name), StoredState(plain["fitted"])
    step = entry.blank(name) if entry else ColumnTransformer([])
    require(arguments.keys() <= step.get_params(deep=False).keys() - {*_PARTS}, f"a {name} has an unknown argument")
    step.set_params(**arguments | ({"dtype": np.dtype(arguments["dtype"]).type} if "dtype" in arguments else {}))
    step._validate_params()
    input_columns.restore(state)
    require(state.width <= _MOST_COLUMNS, f"a step has over {_MOST_COLUMNS:,} columns")
    makes = entry.restore(step, state) if entry else _restore_parts(step, state)
    require(not state.unread, f"a {name} has attributes that do not belong to it")
    vars(step).update({key: state[key] for key in ("n_features_in_", "feature_names_in_") if key in state})
    if output:
        step._sklearn_output_config = {"transform": output}
    columns = step.state_.columns if name == "ColumnEncoder" else None  # with those that it leaves out
    return Restored(step, len(columns) if columns else state.width, makes)


def _restore_parts(transformer: Any, state: StoredState) -> int:
    names: Any = state.attributes.get("feature_names_in_")
    parts = state["parts"]
    sound = type(parts) is list and all(
        type(part) is list and len(part) == 4 and type(part[0]) is str for part in parts
    )
    require(sound and len({part[0] for part in parts}) == len(parts), "the parts are not a list with distinct names")
    fitted, given, inputs, outputs, made = [], {}, dict[str, list[int]](remainder=[]), {"remainder": slice(0, 0)}, 0
    for name, plain, chosen, by_name in parts:
        chosen = inputs[name] = checked_array("a part's columns", chosen, (np.int64,), (None,)).tolist()
        require(all(0 <= k < state.width for k in chosen), f"{name!r:.80} has a column out of range")
        require(by_name is False or (by_name is True and names is not None), f"{name!r:.80} lacks its columns' names")
        step, takes, makes = Restored(plain, None, 0) if type(plain) is str and plain == "drop" else _restored(plain)
        require(takes in (None, len(chosen)), f"{name!r:.80} takes {takes} of {len(chosen)} columns")
        columns, width = names[chosen].tolist() if by_name else chosen, len(chosen) if makes is None else makes
        given[name] = name, step if type(step) is str else clone(step), columns
        if step == "passthrough":
            step = FunctionTransformer(accept_sparse=True, check_inverse=False, feature_names_out="one-to-one")
            vars(step).update({} if names is None else {"feature_names_in_": names[chosen]}, n_features_in_=len(chosen))
        fitted.append((name, step, columns))
        outputs[name], made = slice(made, made + width) if width else slice(0, 0), made + width
    remainder = given.pop("remainder", ("remainder", "drop", []))
    transformer.set_params(transformers=list(given.values()), remainder=remainder[1])
    vars(transformer).update(transformers_=fitted, sparse_output_=state.flag("is_sparse"), output_indices_=outputs)
    # No fit can set these without a frame, and so without pandas.
    columns = [columns for *_, columns in given.values()]
    vars(transformer).update(_columns=columns, _remainder=remainder, _transformer_to_input_indices=inputs)
    return made
