"""A classifier's regions over two features."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from fastclf._pipelines import unwrapped
from fastclf._typing import Array
from fastclf.plot._canvas import INK, LITERAL_TEXT, axes, colours, legend, legend_handle, mpl
from fastclf.plot._margins import MACHINES, Margins
from fastclf.plot._plane import Plane, class_indices

_MOST_POINTS, _LEAST_EACH = 3000, 20  # in all; and of a rare class, beyond that
_MOST_LISTED, _MOST_WITH_MARGINS = 20, 10  # classes
_TINT = 0.2


def decision_boundary(model: Any, X: Any, y: Any, *, ax: Any = None) -> Any:
    """Draw the regions that a fitted classifier of two features predicts, and X's rows coloured by y.

    A support vector machine also gets its margins and support vectors. `model` may be a Pipeline, whose input X then
    is. Of more than 3,000 rows, a sample is drawn. Returns the axes: `ax`, or those of a new figure.
    """
    transformers, final = unwrapped(model)
    classes, plane = _classes(model, final), Plane(X)
    if (width := getattr(model, "n_features_in_", 2)) != 2:
        raise ValueError(f"decision_boundary needs a model of 2 features, but this one was fitted on {width}.")
    labels = class_indices(classes, y)
    if len(labels) != len(plane.points):
        raise ValueError(f"X has {len(plane.points)} rows, but y has {len(labels)} labels.")
    palette, shown = colours(len(classes)), _sample(plane.placed, labels)
    regions = plane.regions(lambda points: class_indices(classes, model.predict(plane.as_input(points))))

    # Only a figure of our own is sure to make room beside its axes.
    place = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False} if ax is None else {"framealpha": 0.9}
    ax, size = axes(ax), float(np.clip(400 / np.sqrt(len(shown)), 7, 30))
    _draw_regions(ax, plane, regions, palette)
    ax.scatter(*plane.points[shown].T, size, palette[labels[shown]], edgecolors="white", linewidths=size / 60, zorder=3)
    entries = [
        (legend_handle(marker="o", linestyle="", color=colour), str(name))
        for colour, name in zip(palette, classes, strict=True)
    ]
    if len(classes) > _MOST_LISTED:
        entries = []
        _name_in_place(ax, plane.points[shown], labels[shown], classes)
    if isinstance(final, MACHINES) and len(classes) <= _MOST_WITH_MARGINS:
        entries += _draw_margins(ax, plane, Margins(transformers, final, plane), shown, labels, size)
    title = f"{len(shown):,} of {len(labels):,} rows" if len(shown) < len(labels) else None
    if entries or title:
        legend(ax, entries, title=title, alignment="left", **place)
    across, up = plane.names or getattr(model, "feature_names_in_", ("feature 0", "feature 1"))
    ax.set_xlabel(str(across), **LITERAL_TEXT)
    ax.set_ylabel(str(up), **LITERAL_TEXT)
    ax.set(xlim=plane.extent[:2], ylim=plane.extent[2:])
    return ax


def _classes(model: Any, final: Any) -> Array:
    name = type(final).__name__
    if not is_classifier(final):
        raise TypeError(f"decision_boundary needs a classifier, which {name} is not.")
    if get_tags(model).input_tags.pairwise:
        raise ValueError(f"This {name} takes a precomputed matrix, so it cannot classify the points of a plane.")
    if isinstance(final.classes_, list):
        raise ValueError(f"decision_boundary needs one label a row, but this {name} predicts several.")
    return np.asarray(final.classes_)


def _sample(rows: Array, labels: Array) -> Array:
    """The rows to draw, shuffled so that no class covers another."""
    rows = np.random.default_rng(0).permutation(rows)
    first, rest = rows[:_MOST_POINTS], rows[_MOST_POINTS:]
    # A rare class must not vanish.
    lacking = _LEAST_EACH - np.bincount(labels[first], minlength=labels.max() + 1)
    return np.concatenate([first, *(rest[labels[rest] == k][: lacking[k]] for k in np.flatnonzero(lacking > 0))])


def _draw_regions(ax: Any, plane: Plane, regions: Array, palette: Array) -> None:
    from scipy import ndimage  # here, so that `import fastclf` does not wait for it

    tints, (across, up) = mpl("colors").ListedColormap(1 - _TINT * (1 - palette)), plane.ticks(len(regions))
    placing = {"extent": plane.extent, "origin": "lower", "aspect": "auto", "interpolation": "nearest"}
    ax.imshow(regions, tints, vmin=-0.5, vmax=len(palette) - 0.5, **placing)
    # The last region's outline is made of the others'.
    for number, box in enumerate(ndimage.find_objects(regions + 1)[:-1]):
        if box is None:
            continue
        rows, columns = (slice(max(0, side.start - 8), side.stop + 8) for side in box)
        # Blurred, or the outline would be jagged.
        inside = ndimage.gaussian_filter((regions[rows, columns] == number).astype(np.float32), 1.5)
        if inside.min() < 0.5 < inside.max():
            ax.contour(across[columns], up[rows], inside, [0.5], colors=INK, linewidths=1, zorder=3.5, gid="boundary")


def _name_in_place(ax: Any, points: Array, labels: Array, classes: Array) -> None:
    """For more classes than a legend's colours could tell apart."""
    halo = [mpl("patheffects").withStroke(linewidth=2, foreground="white")]
    for number in np.unique(labels):
        text = ax.text(*np.median(points[labels == number], axis=0), str(classes[number]), **LITERAL_TEXT)
        text.set(ha="center", va="center", size="small", zorder=5, path_effects=halo)


def _draw_margins(
    ax: Any, plane: Plane, margins: Margins, shown: Array, labels: Array, size: float
) -> list[tuple[Any, str]]:
    """Returns the legend's entries for what there was to draw."""
    crossing = [table for table in margins.heights() if table.min() < 1 < table.max()]
    for table in crossing:
        ax.contour(*plane.ticks(), table, [1], colors=INK, linewidths=0.8, linestyles="--", zorder=3.5, gid="margin")
    entries = [(legend_handle(color=INK, linewidth=0.8, linestyle="--"), "margin")] if crossing else []
    points, meaning = margins.ringed(shown, labels)
    if len(points):
        # Thinner in a crowd, whose colours would be lost.
        width = float(np.clip(8 / np.sqrt(len(points)), 0.3, 0.9))
        ax.scatter(*points.T, 2.6 * size, facecolors="none", edgecolors=INK, linewidths=width, zorder=4)
        entries.append((legend_handle(marker="o", linestyle="", color=INK, fillstyle="none", markersize=8), meaning))
    return entries
