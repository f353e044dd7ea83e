"""From --model, --task, --tune and --set to an estimator."""

import argparse
import ast
import math
from typing import Any

from sklearn.base import ClassifierMixin

from fastclf._registry import ESTIMATORS
from fastclf.encoding._target import Target

CLASSIFICATION, REGRESSION = TASKS = "classification", "regression"
_MOST_WHOLE_CLASSES = 20
_WORDS = {"true": True, "false": False, "none": None, "inf": math.inf}


def _models() -> dict[str, dict[str, dict[bool, Any]]]:
    """The estimator classes, by --model, then by task, then by whether they are for --tune."""
    models: dict[str, Any] = {}
    for name, (kind, _, command, _) in ESTIMATORS.items():
        if command:
            task = CLASSIFICATION if issubclass(kind, ClassifierMixin) else REGRESSION
            models.setdefault(command, {}).setdefault(task, {})[name.endswith("CV")] = kind
    return {command: dict(sorted(tasks.items())) for command, tasks in sorted(models.items())}


MODELS = _models()
_DEFAULTS = {CLASSIFICATION: "logistic", REGRESSION: "ridge"}


def setting(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not (equals and name.strip() and value.strip()):
        raise argparse.ArgumentTypeError(f"must be NAME=VALUE, such as C=10, not {text!r}")
    return name.strip().replace("-", "_"), _value(value.strip())


def _value(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return [_value(part.strip()) for part in text.strip("[]").split(",")] if "," in text else text


def candidates(flags: argparse.Namespace) -> list[Any]:
    """The estimators that the flags allow before the target is known. A wrong flag should not wait for the reading."""
    found, errors = [], []
    for task in [flags.task] if flags.task else MODELS[flags.model] if flags.model else TASKS:
        try:
            found.append(estimator_for(flags, task))
        except ValueError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return found


def estimator_for(flags: argparse.Namespace, task: str) -> Any:
    name = flags.model or _DEFAULTS[task]
    if task not in MODELS[name]:
        raise ValueError(f"--model {name} is not for {task}. These are: {_names(task)}.")
    kind = MODELS[name][task].get(flags.tune)
    if kind is None:
        raise ValueError(f"--model {name} has no --tune for {task}. These have: {_names(task, tuned=True)}.")
    estimator, settings = kind(), dict(flags.set)
    known = estimator.get_params()
    if unknown := [key for key in settings if key not in known]:
        raise ValueError(f"{kind.__name__} has no argument {unknown[0]!r} for --set. It has {', '.join(known)}.")
    if "random_state" in known:
        settings.setdefault("random_state", flags.seed)
    estimator.set_params(**settings)._validate_params()
    return estimator


def task_for(flags: argparse.Namespace, target: Target) -> tuple[str, str]:
    """The task, and the reason for it."""
    count, tasks = len(target.spellings), list(MODELS[flags.model]) if flags.model else TASKS
    if target.is_text:
        if CLASSIFICATION not in tasks or flags.task == REGRESSION:
            raise ValueError(f"{target.name} holds text, but regression needs numbers. Try {_names(CLASSIFICATION)}.")
        return CLASSIFICATION, "the target is text"
    if flags.task:
        return flags.task, "as --task says"
    if REGRESSION not in tasks and not target.whole:
        raise ValueError(
            f"{target.name} has fractions, but --model {flags.model} is a classifier. "
            f"Take one of {_names(REGRESSION)}, or pass --task classification if they are classes."
        )
    if len(tasks) == 1:
        return tasks[0], f"as --model {flags.model} says"
    # Ridge is a regression by name, so only two values make it a classifier.
    most = 2 if flags.model == "ridge" else _MOST_WHOLE_CLASSES
    if target.whole and count <= most:
        return CLASSIFICATION, f"the target has {count} whole values; --task regression overrides"
    reason = f"more than {most} values" if target.whole else "fractions"
    return REGRESSION, f"the target has {reason}; --task classification overrides"


def _names(task: str, tuned: bool = False) -> str:
    return ", ".join(name for name, tasks in MODELS.items() if tuned in tasks.get(task, ()))
