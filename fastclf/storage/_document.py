"""From a model to the JSON that describes it, and back."""

from typing import Any, NamedTuple

from sklearn.utils.validation import check_is_fitted

from fastclf._estimator import PackedEstimator
from fastclf._registry import ESTIMATORS
from fastclf._stored import AttributeGroup, StoredState, require
from fastclf._typing import Array
from fastclf.storage import _searches
from fastclf.storage._values import NotData, ValueReader, ValueWriter

_SEARCH_ARGUMENTS = ("cv", "scoring")
_STEPS = ["columns", "model"]


class CheckedModel(NamedTuple):
    """All that makes a model. No kernel has seen it yet."""

    kind: type
    state: dict[str, Any]
    encoder: Any


def _stored_names(groups: tuple[AttributeGroup, ...]) -> dict[str, str]:
    return {name: attribute for group in groups for name, attribute in group.attributes.items()}


def _is_registered(kind: type) -> bool:
    return any(kind is entry.kind for entry in ESTIMATORS.values())


def _encoder_class() -> Any:
    from fastclf.encoding._encoder import ColumnEncoder  # late: `import fastclf` should not pay for transformers

    return ColumnEncoder


def _steps(model: Any) -> tuple[Any, Any]:
    """The column encoder, if any, and the estimator."""
    from sklearn.pipeline import Pipeline

    encoder = None
    if isinstance(model, Pipeline):
        named = type(model) is Pipeline and [name for name, _ in model.steps] == _STEPS
        if not (named and type(model["columns"]) is _encoder_class()):
            raise TypeError(
                "A model file holds no Pipeline but the one that `fastclf train` makes. "
                "Save the last step alone, or pickle the whole."
            )
        encoder, model = model["columns"], model["model"]
    kind = type(model)
    if not _is_registered(kind):
        base = next((each.__name__ for each in kind.__mro__ if _is_registered(each)), None)
        reason = f"a subclass of {base}, whose code a file cannot hold" if base else "not one of fastclf's estimators"
        hint = " Save its best_estimator_." if _is_registered(type(getattr(model, "best_estimator_", None))) else ""
        raise TypeError(f"{kind.__module__}.{kind.__qualname__} cannot be saved: it is {reason}.{hint}")
    return encoder, model


def document_of(model: Any) -> tuple[dict[str, Any], list[Array], list[str]]:
    """The JSON, its arrays, and a sentence on each thing that they leave out."""
    encoder, estimator = _steps(model)
    check_is_fitted(estimator)
    name, writer = type(estimator).__name__, ValueWriter()
    omissions: list[str] = []

    def node(label: str, value: Any) -> Any:
        try:
            return _search_node(label, value, writer, omissions) if label in _SEARCH_ARGUMENTS else writer.node(value)
        except NotData as error:
            raise ValueError(
                f"This {name} cannot be saved: {label} holds {error}, and a model file holds only data. "
                "Use pickle for this model."
            ) from None

    arguments = {label: node(label, value) for label, value in estimator.get_params(deep=False).items()}
    groups, attributes = ESTIMATORS[name].stored, dict(estimator.__getstate__())
    for group in groups:
        if group.prepare:
            group.prepare(attributes)
    stored = _stored_names(groups)
    fitted = {key: node(label, attributes[label]) for key, label in stored.items() if label in attributes}
    document = {"estimator": name, "arguments": arguments, "fitted": fitted}
    if encoder is not None:
        document["columns"] = node("the column encoder", encoder.to_plain())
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
    sections = document.keys() - {"columns"} if type(document) is dict else None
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
    encoder = _encoder(reader.value(document["columns"]), state) if "columns" in document else None
    require(not reader.unused, "an array belongs to nothing")
    return CheckedModel(kind, {**blank.__getstate__(), **state.attributes}, encoder)


def _encoder(plain: Any, state: StoredState) -> Any:
    encoder = _encoder_class().from_plain(plain)
    made, spellings = encoder.n_features_out_, plain.get("labels")
    require(made == state.width, f"the column encoder makes {made} features, but the model takes {state.width}")
    if spellings is not None:
        classes = state.attributes.get("classes_")
        matching = type(classes) is Array and len(classes) == len(spellings)
        require(matching, "the column encoder does not have one label for each class of the model")
    return encoder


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
    if checked.encoder is None:
        return estimator
    from sklearn.pipeline import Pipeline

    return Pipeline(list(zip(_STEPS, (checked.encoder, estimator), strict=True)))
