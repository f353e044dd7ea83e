"""Fast, exact logistic regression, kernel SVMs and nearest neighbours with scikit-learn's API."""

from fastclf._importing import without_collections as _without_collections

with _without_collections():
    from fastclf import data, pairwise, plot
    from fastclf._conversion import from_sklearn, to_sklearn
    from fastclf._inference.summary import summary
    from fastclf._serving.predictor import Predictor
    from fastclf.encoding._encoder import ColumnEncoder
    from fastclf.linear_model import (
        ElasticNet,
        ElasticNetCV,
        Lasso,
        LassoCV,
        LinearRegression,
        LogisticRegression,
        LogisticRegressionCV,
        Ridge,
        RidgeClassifier,
        RidgeClassifierCV,
        RidgeCV,
    )
    from fastclf.neighbors import (
        KNeighborsClassifier,
        KNeighborsRegressor,
        KNeighborsTransformer,
        NearestNeighbors,
        RadiusNeighborsClassifier,
        RadiusNeighborsRegressor,
    )
    from fastclf.neighbors._neighbors_cv import KNeighborsClassifierCV, KNeighborsRegressorCV
    from fastclf.storage import load, save
    from fastclf.svm import SVC, SVR, LinearSVC, LinearSVR, OneClassSVM
    from fastclf.svm._nystroem import NystroemSVC
    from fastclf.svm._svc_cv import SVCCV

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "ColumnEncoder",
    "ElasticNet",
    "ElasticNetCV",
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "KNeighborsRegressorCV",
    "KNeighborsTransformer",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LinearSVC",
    "LinearSVR",
    "LogisticRegression",
    "LogisticRegressionCV",
    "NearestNeighbors",
    "NystroemSVC",
    "OneClassSVM",
    "Predictor",
    "RadiusNeighborsClassifier",
    "RadiusNeighborsRegressor",
    "Ridge",
    "RidgeCV",
    "RidgeClassifier",
    "RidgeClassifierCV",
    "data",
    "from_sklearn",
    "load",
    "pairwise",
    "plot",
    "save",
    "summary",
    "to_sklearn",
]
