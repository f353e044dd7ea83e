"""The neighbour models, under scikit-learn's path."""

from fastclf.neighbors._classifier import KNeighborsClassifier
from fastclf.neighbors._radius import RadiusNeighborsClassifier, RadiusNeighborsRegressor
from fastclf.neighbors._regressor import KNeighborsRegressor
from fastclf.neighbors._unsupervised import KNeighborsTransformer, NearestNeighbors

__all__ = [
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KNeighborsTransformer",
    "NearestNeighbors",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
]
