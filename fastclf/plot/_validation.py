"""How a search's held-out score depends on what it searched."""

from typing import Any

import numpy as np

from fastclf._pipelines import unwrapped
from fastclf._typing import Array
from fastclf.plot._canvas import INK, LITERAL_TEXT, add_grid, axes, colours, legend, legend_handle, mpl
from fastclf.plot._scores import SearchScores, metric_of, search_of
from fastclf.svm._svc_cv import SVCCV

_MOST_MARKED = 30  # values on a curve
_MOST_TICKS, _MOST_WRITTEN = 10, 8  # along a side of the map
_MOST_LISTED = 10  # curves
_RING: dict[str, Any] = {"marker": "o", "markersize": 11, "fillstyle": "none", "linestyle": "", "color": INK}


def validation(cv_model: Any, *, ax: Any = None) -> Any:
    """Draw the held-out score against k, C or alpha, with its spread over the folds and the choice marked.

    An `SVCCV` that searched both C and gamma gets a map. Returns the axes: `ax`, or those of a new figure.
    """
    _, model = unwrapped(cv_model)
    if isinstance(model, SVCCV) and min(model.scores_.shape[1:]) > 1:
        return _draw_map(axes(ax), model)
    search = search_of(model)
    return _draw_curves(axes(ax), search)


def _draw_curves(ax: Any, search: SearchScores) -> Any:
    values, order = np.unique(search.values.astype(np.float64), return_index=True)
    places, folds = _lay_out(ax, search.parameter, values), len(search.curves[0].scores)
    entries, marker = [], "o" if len(values) <= _MOST_MARKED else ""
    default_name = f"mean of {folds:,} {'rows' if search.by_rows else 'folds'}" if folds > 1 else "held-out rows"
    for (scores, chosen, name), colour in zip(search.curves, colours(len(search.curves)), strict=True):
        # A k that some fold cannot have has no mean, and leaves a hole.
        scores = np.where(np.isfinite(scores), scores, np.nan)[:, order]
        means, spread = scores.mean(axis=0), scores.std(axis=0) / (np.sqrt(folds) if search.by_rows else 1)
        (line,) = ax.plot(places, means, color=colour, marker=marker, markersize=4, linewidth=1.6)
        if folds > 1:
            width = 6 if len(values) == 1 else 0  # a band around one value is all edge
            ax.fill_between(places, means - spread, means + spread, color=colour, alpha=0.16, linewidth=width)
        if len(search.curves) <= _MOST_LISTED:
            entries.append((line, name or default_name))
        if chosen is not None:
            # Without a refit the choice is a mean, which lies between the values and has no score.
            at = np.flatnonzero(values == chosen)
            place = places[at[0]] if len(at) else np.interp(chosen, values, places)
            mark = ax.axvline(place, color=INK, linewidth=0.8, linestyle=":", zorder=1)
            ring = ax.plot(places[at], means[at], **_RING)[0]
            choice = (ring if len(at) else mark), f"chosen: {search.parameter} = {_short(chosen)}"
    if folds > 1:
        shade = colours(1)[0] if len(search.curves) == 1 else INK
        meaning = "± standard error" if search.by_rows else "± standard deviation"
        entries.append((mpl("patches").Patch(color=shade, alpha=0.16, linewidth=0), meaning))
    several = sum(curve.chosen is not None for curve in search.curves) > 1
    legend(ax, [*entries, (legend_handle(**_RING), "chosen") if several else choice])
    ax.set_xlabel(search.parameter)
    ax.set_ylabel(search.metric, **LITERAL_TEXT)
    add_grid(ax)
    return ax


def _lay_out(ax: Any, parameter: str, values: Array) -> Array:
    """Set up the horizontal axis, and give the rising values' places on it."""
    if values[0] == 0 or values[-1] == np.inf:  # no logarithmic axis has these
        _label_ticks(ax.xaxis, values)
        return np.arange(len(values), dtype=np.float64)
    if values[-1] > (50 if parameter == "k" else 9) * values[0]:
        ax.set_xscale("log")
    elif parameter == "k":
        ax.xaxis.set_major_locator(mpl("ticker").MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    return values


def _short(value: float) -> str:
    return f"{value:.0f}" if 100 <= value < 1e6 else f"{value:.3g}"


def _label_ticks(axis: Any, values: Array) -> None:
    """Label evenly spaced places with these values."""
    places = np.arange(len(values))[:: -(-len(values) // _MOST_TICKS)]
    axis.set_ticks(places, [_short(value) for value in values[places]])


def _draw_map(ax: Any, model: Any) -> Any:
    means = model.scores_.mean(axis=0)
    image = ax.imshow(means, "viridis", origin="lower", aspect="auto", interpolation="nearest")
    bar = ax.figure.colorbar(image, ax=ax)
    bar.set_label(f"{metric_of(model)}, mean of {len(model.scores_)} folds", **LITERAL_TEXT)
    if max(means.shape) <= _MOST_WRITTEN:
        for (c, g), mean in np.ndenumerate(means):
            ink = "white" if image.norm(mean) < 0.55 else "black"
            ax.text(g, c, f"{mean:.3f}", ha="center", va="center", color=ink, size="small")
    corner = np.searchsorted(model.gammas_, model.gamma_) - 0.5, np.searchsorted(model.Cs_, model.C_) - 0.5
    ax.add_patch(
        mpl("patches").Rectangle(corner, 1, 1, fill=False, color="#d7191c", linewidth=2.5, clip_on=False, zorder=3)
    )
    _label_ticks(ax.xaxis, model.gammas_)
    _label_ticks(ax.yaxis, model.Cs_)
    ax.set(xlabel="gamma", ylabel="C")
    ax.set_title(f"chosen: C = {_short(model.C_)}, gamma = {_short(model.gamma_)}", size="medium")
    return ax
