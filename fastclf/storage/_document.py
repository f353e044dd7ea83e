"""From a model to the JSON that describes it, and back."""

from typing import Any, NamedTuple

from sklearn.utils.validation import check_is_fitted

from fastclf._conversion import as_ours
from fastclf._estimator import PackedEstimator
from fastclf._registry import ESTIMATORS
from fastclf._stored import AttributeGroup, StoredState, require
from fastclf._typing import Array
from fastclf.encoding._encoder import ColumnEncoder
from fastclf.storage import _searches
from fastclf.storage._values import NotData, ValueReader, ValueWriter

_SEARCH_ARGUMENTS = ("cv", "scoring")
_STEPS = ["columns", "model"]


class CheckedModel(NamedTuple):
    """All that makes a model. No kernel has seen it yet."""

    kind: type
    state: dict[str, Any]
    front: list[tuple[str, Any]]  # the steps before it
    name: str | None  # as a pipeline's last step


def _stored_names(groups: tuple[AttributeGroup, ...]) -> dict[str, str]:
    return {name: attribute for group in groups for name, attribute in group.attributes.items()}


def _is_registered(kind: type) -> bool:
    return any(kind is entry.kind for entry in ESTIMATORS.values())


def _split(model: Any) -> tuple[dict[str, Any], Any]:
    """The section for a pipeline's other steps, if any, and the estimator."""
    section: dict[str, Any] = {}
    if type(model).__name__ == "Pipeline" and type(model).__module__ == "sklearn.pipeline":
        *front, (name, last) = model.steps
        while type(last) is type(model):  # a pipeline at the end joins this one
            *more, (name, last) = [(f"{name}-{inner}", step) for inner, step in last.steps]
            front += more
        if [*dict(front), name] == _STEPS and type(front[0][1]) is ColumnEncoder and front[0][1]._stays:
            section = {"columns": front[0][1].to_plain()}
        else:
            from fastclf.storage._steps import plain_steps  # late: `import fastclf` should not pay for transformers

            section = {"pipeline": [plain_steps(front), name]}
        model = as_ours(last)
    kind = type(model)
    if not _is_registered(kind):
        base = next((each.__name__ for each in kind.__mro__ if _is_registered(each)), None)
        reason = f"a subclass of {base}, whose code a file cannot hold" if base else "not one of fastclf's estimators"
        hint = " Save its best_estimator_." if _is_registered(type(getattr(model, "best_estimator_", None))) else ""
        raise TypeError(f"{kind.__module__}.{kind.__qualname__} cannot be saved: it is {reason}.{hint}")
    return section, model


def document_of(model: Any) -> tuple[dict[str, Any], list[Array], list[str]]:
    """The JSON, its arrays, and a sentence on each thing that they leave out."""
    section, estimator = _split(model)
    check_is_fitted(estimator)
    name, writer = type(estimator).__name__, ValueWriter()
    omissions: list[str] = []

    def node(label: str, value: Any) -> Any:
        try:
            return _search_node(label, value, writer, omissions) if label in _SEARCH_ARGUMENTS else writer.node(value)
        except NotData as error:
            raise ValueError(
                f"This {type(model).__name__} cannot be saved: {label} holds {error}, and a model file holds only "
                "data. Use pickle for this model."
            ) from None

    arguments = {label: node(label, value) for label, value in estimator.get_params(deep=False).items()}
    groups, attributes = ESTIMATORS[name].stored, dict(estimator.__getstate__())
    for group in groups:
        if group.prepare:
            group.prepare(attributes)
    stored = _stored_names(groups)
    fitted = {key: node(label, attributes[label]) for key, label in stored.items() if label in attributes}
    document = {"estimator": name, "arguments": arguments, "fitted": fitted}
    document |= {key: node("a transformer", plain) for key, plain in section.items()}
    known = {*stored.values(), *vars(type(estimator)()), *(label for group in groups for label in group.derived)}
    if others := sorted(attributes.keys() - known):
        omissions.append(f"A model file does not keep these attributes of {name}: {others}.")
    return document, writer.arrays, omissions


def _search_node(argument: str, value: Any, writer: ValueWriter, omissions: list[str]) -> Any:
    count = len(writer.arrays)
    try:
        recipe = _searches.recipe(value)
        return {recipe[0]: writer.node(recipe[1])} if recipe else writer.node(value)
    except NotData:
        del writer.arrays[count:]
    name = _searches.name_of(value)
    omissions.append(
        f"A model file cannot hold this {argument} ({name}). The loaded model predicts the same and has the search's "
        f"results, but needs set_params({argument}=...) before it can use {argument} again."
    )
    return {"omitted": name}


def checked_document(document: Any, arrays: list[Array]) -> CheckedModel:
    try:
        return _checked(document, ValueReader(arrays))
    except (TypeError, OverflowError) as error:  # the libraries' checks raise these for values of odd types
        raise ValueError(f"a value has a type or size that does not belong there ({error}).") from error


def _checked(document: Any, reader: ValueReader) -> CheckedModel:
    front = "pipeline" if type(document) is dict and "pipeline" in document else "columns"
    sections = document.keys() - {front} if type(document) is dict else None
    require(sections == {"estimator", "arguments", "fitted"}, "it is not an estimator with arguments and attributes")
    name = document["estimator"]
    _check_known("estimator", {name: None}, ESTIMATORS)
    kind, groups, *_ = ESTIMATORS[name]
    blank = _constructed(kind, document["arguments"], reader)
    stored = _stored_names(groups)
    _check_known("attribute", document["fitted"], stored)
    state = StoredState({stored[key]: reader.value(node) for key, node in document["fitted"].items()})
    for group in groups:
        group.restore(state)
    require(not state.unread, f"{sorted(state.unread)} cannot stand with the other attributes")
    steps, last = _front(front, reader.value(document[front]), state) if front in document else ([], None)
    require(not reader.unused, "an array belongs to nothing")
    return CheckedModel(kind, {**blank.__getstate__(), **state.attributes}, steps, last)


def _front(section: str, plain: Any, state: StoredState) -> tuple[list[tuple[str, Any]], str]:
    """The steps before the estimator, and its own name."""
    made: int | None
    if section == "columns":
        steps, last, made = (
            [(_STEPS[0], encoder := ColumnEncoder.from_plain(plain))],
            _STEPS[1],
            encoder.n_features_out_,
        )
    else:
        from fastclf.storage._steps import restored_steps

        require(type(plain) is list and len(plain) == 2 and type(plain[1]) is str, "the pipeline is malformed")
        (steps, _, made), last = restored_steps(plain[0]), plain[1]
        require(last not in dict(steps), "two steps have one name")
    maker = "the column encoder" if section == "columns" else "the last transformer"
    require(made in (None, state.width), f"{maker} makes {made} features, but the model takes {state.width}")
    spellings = plain.get("labels") if section == "columns" else None
    if spellings is not None:
        classes = state.attributes.get("classes_")
        matching = type(classes) is Array and len(classes) == len(spellings)
        require(matching, "the column encoder does not have one label for each class of the model")
    return steps, last


def _check_known(what: str, given: Any, known: Any) -> None:
    require(type(given) is dict, f"its {what}s are not a table")
    for name in given:
        require(name in known, f"the {what} {name!r:.80} is unknown here. A newer fastclf may know it")


def _constructed(kind: Any, nodes: Any, reader: ValueReader) -> Any:
    """An unfitted estimator. An argument that the file lacks has its default."""
    _check_known("argument", nodes, kind._get_param_names())
    arguments = {
        name: _searches.rebuilt(name, node, reader) if name in _SEARCH_ARGUMENTS else reader.value(node)
        for name, node in nodes.items()
    }
    estimator = kind(**arguments)
    estimator._validate_params()
    return estimator


def model_of(checked: CheckedModel) -> Any:
    estimator: Any = object.__new__(checked.kind)
    estimator.__setstate__(checked.state)
    if isinstance(estimator, PackedEstimator):
        estimator._pack_for_serving()
    if checked.name is None:
        return estimator
    from sklearn.pipeline import Pipeline

    return Pipeline([*checked.front, (checked.name, estimator)])
