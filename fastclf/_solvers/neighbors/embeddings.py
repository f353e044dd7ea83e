"""Metrics that rise with a Minkowski distance between the rows' images under some map."""

import math

import numpy as np
from scipy import linalg

from fastclf._sources.sampling import column_medians, dense_sample
from fastclf._typing import Array

_EPS = float(np.finfo(np.float64).eps)


class Embedding:
    """The images lose digits, so they only screen. `distances` decides, by the rows' own differences."""

    power = 2.0

    def __init__(self, X: Array) -> None:
        self.width = X.shape[1]
        self._rounding = 8 * (self.width + 2) * _EPS

    def images(self, X: Array) -> Array:
        raise NotImplementedError

    def distances(self, queries: Array, rows: Array) -> Array:
        """Between each float64 query and its row."""
        raise NotImplementedError

    def reach(self, distances: Array, queries: Array, images: Array) -> Array:
        """For each query, how far from its image the image of a row within that distance can lie, with rounding."""
        raise NotImplementedError


class SquaredEuclidean(Embedding):
    def images(self, X: Array) -> Array:
        return X

    def distances(self, queries: Array, rows: Array) -> Array:
        return np.square(queries - rows).sum(axis=1)

    def reach(self, distances: Array, queries: Array, images: Array) -> Array:
        return np.sqrt(distances + self.width * math.ulp(0)) * (1 + self._rounding)  # squares may underflow


def _norms(values: Array, power: float) -> Array:
    """Of each row, scaled by a power of two so that no term overflows."""
    values = np.abs(values)
    if power in (1, math.inf):
        return values.sum(axis=1) if power == 1 else values.max(axis=1)
    largest = values.max(axis=1)
    scales = np.ldexp(1.0, np.frexp(largest)[1]) if power == 2 else np.where(largest > 0, largest, 1)
    return scales * ((values / scales[:, None]) ** power).sum(axis=1) ** (1 / power)


class LinearMap(Embedding):
    """The norm of a difference after a factor for each column, or after an upper or lower triangle of factors."""

    def __init__(self, X: Array, factors: Array, power: float = 2.0) -> None:
        super().__init__(X)
        self._centre, self._factors, self.power = column_medians(dense_sample(X)), factors, power
        if factors.ndim == 2:  # Skeel's condition number bounds how far an image's terms can cancel
            self._rounding *= (np.abs(linalg.inv(factors)) @ np.abs(factors)).sum(axis=1).max()

    def images(self, X: Array) -> Array:
        return (X - self._centre) @ self._factors if self._factors.ndim == 2 else (X - self._centre) * self._factors

    def distances(self, queries: Array, rows: Array) -> Array:
        if self._factors.ndim == 1:
            return _norms((queries - rows) * self._factors, self.power)
        # Not by BLAS, whose rounding depends on a row's place, so that equal rows still tie.
        return _norms(np.einsum("ij,jk->ik", queries - rows, self._factors), 2)

    def reach(self, distances: Array, queries: Array, images: Array) -> Array:
        return distances + self._rounding * (np.abs(images).sum(axis=1) + self.width * distances)


class Sphere(Embedding):
    """The angle between two places, each a latitude and a longitude in radians. Their images are unit vectors."""

    def __init__(self, X: Array) -> None:
        super().__init__(X)
        self._largest = np.array([np.abs(column).max() for column in X.T], np.float64)

    def images(self, X: Array) -> Array:
        (latitudes, longitudes), images = X.T.astype(np.float64, order="C"), np.empty((len(X), 3))
        radii = np.cos(latitudes)
        images[:, 0], images[:, 1] = radii * np.cos(longitudes), radii * np.sin(longitudes)
        images[:, 2] = np.sin(latitudes)
        return images

    def distances(self, queries: Array, rows: Array) -> Array:
        north, east = np.square(np.sin((queries - rows) / 2)).T
        return 2 * np.arcsin(np.sqrt((north + np.cos(queries[:, 0]) * np.cos(rows[:, 0]) * east).clip(0, 1)))

    def reach(self, distances: Array, queries: Array, images: Array) -> Array:
        # Beyond a pole a cosine is negative, and the haversine's two terms cancel.
        cancels = np.maximum(np.abs(queries[:, 0]), self._largest[0]) > math.pi / 2
        margins = self._rounding * (1 + np.abs(queries).sum(axis=1) + self._largest.sum()) + cancels * 8 * _EPS**0.5
        return 2 * np.sin(np.minimum(distances, math.pi) / 2) + margins
