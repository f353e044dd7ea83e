"""How a fit approached its optimum."""

from typing import Any

import numpy as np

from fastclf._pipelines import unwrapped
from fastclf._typing import Array
from fastclf.linear._lasso import ElasticNet
from fastclf.linear._least_squares import LeastSquaresModel
from fastclf.linear._ridge_cv import RidgeCV
from fastclf.neighbors._search import NeighborSearch
from fastclf.plot._canvas import INK, add_grid, axes, colours, legend, legend_handle, mpl
from fastclf.svm._classifier import KernelClassifier
from fastclf.svm._machine import KernelMachine
from fastclf.svm._model import class_pairs

_MOST_MARKED = 40  # points of a curve


def convergence(model: Any, *, ax: Any = None) -> Any:
    """Draw the gap that `tol` bounds against the iterations of the last fit; for `solver="gd"`, the loss.

    Of many pairs, classes or targets it shows the six that took longest. Returns the axes: `ax`, or those of a new
    figure.
    """
    _, model = unwrapped(model)
    if hasattr(model, "loss_curve_"):
        ax, losses = axes(ax), np.asarray(model.loss_curve_)
        _draw_curve(ax, np.arange(len(losses)), losses, colours(1)[0])
        ax.set_ylabel("loss")
    elif hasattr(model, "_history"):
        ax = axes(ax)
        _draw_gaps(ax, model, model._history)
    else:
        raise ValueError(f"This {type(model).__name__} has no convergence to draw: {_reason(model)}")
    ax.set_xlabel("SMO step" if isinstance(model, KernelMachine) else "iteration")
    ax.xaxis.set_major_locator(mpl("ticker").MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    add_grid(ax)
    return ax


def _reason(model: Any) -> str:
    if not type(model).__module__.startswith("fastclf."):
        return "only fastclf's own estimators record it."
    if isinstance(model, NeighborSearch):
        return "nearest neighbours have no iterations."
    if getattr(model, "refit", True) is False:
        return "with refit=False there is no final fit."
    if hasattr(model, "solver_"):
        return 'it was solved directly, or saved without a history. solver="gd" iterates.'
    if isinstance(model, RidgeCV) or (isinstance(model, ElasticNet) and not model.alpha * model.l1_ratio):
        return "it was solved directly, or saved without a history."
    return "it was saved without a history, or stopped before its first iteration. Fit it again."


def _draw_curve(ax: Any, iterations: Array, values: Array, colour: Array) -> Any:
    marker = "o" if len(values) <= _MOST_MARKED else ""
    return ax.plot(iterations, values, color=colour, marker=marker, markersize=3.5, linewidth=1.4)[0]


def _draw_gaps(ax: Any, model: Any, history: Array) -> None:
    problems, iterations, gaps = history.T
    # The active-set method ends when the KKT conditions hold, whatever tol is.
    tol = 0 if getattr(model, "solver_", None) == "active_set" else getattr(model, "tol", 0)
    # A logarithmic axis has no zero, so that is marked below all else.
    floor = min(gaps[gaps > 0].min(initial=1), tol or 1) / 10
    numbers, (kind, names) = np.unique(problems).astype(int), _problems(model)
    entries = []
    for number, colour in zip(numbers, colours(len(numbers)), strict=True):
        own = problems == number
        line = _draw_curve(ax, iterations[own], np.where(gaps > 0, gaps, floor)[own], colour)
        if (closed := iterations[own & (gaps <= 0)]).size:
            ax.scatter(closed, np.full(len(closed), floor), color=colour, marker="v", zorder=3)
        if len(names) > 1:
            entries.append((line, names[number]))
    if (gaps <= 0).any():
        entries.append((legend_handle(marker="v", linestyle="", color=INK), "gap of 0"))
    if tol:
        entries.append((ax.axhline(tol, color=INK, linewidth=0.8, linestyle="--"), f"tol = {tol:g}"))
    ax.set(yscale="log", ylabel="optimality gap")
    if entries:
        legend(
            ax, entries, title=f"slowest {len(numbers)} of {len(names):,} {kind}" if len(numbers) < len(names) else None
        )


def _problems(model: Any) -> tuple[str, list[str]]:
    """What the fit's separate problems are, and their names in the order of their numbers."""
    if isinstance(model, KernelClassifier):
        # A class without weight is in no pair, and has no support vector.
        present = model.classes_[model.n_support_ > 0] if model.n_support_.any() else model.classes_
        names = [str(name) for name in present]
        return "pairs", [f"{names[a]} vs {names[b]}" for a, b in zip(*class_pairs(len(names)), strict=True)]
    if len(getattr(model, "classes_", ())) > 2 and getattr(model, "_one_against_all", True):
        return "classes", [f"{name} vs rest" for name in model.classes_]
    return "targets", [f"target {k}" for k in range(len(model._theta()) if isinstance(model, LeastSquaresModel) else 1)]
