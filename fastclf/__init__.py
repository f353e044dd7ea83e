"""Fast, exact logistic regression, kernel SVMs and nearest neighbours with scikit-learn's API."""

from fastclf._importing import without_collections as _without_collections

with _without_collections():
    from fastclf import data, pairwise, plot
    from fastclf.linear._lasso import ElasticNet, Lasso
    from fastclf.linear._lasso_cv import LassoCV
    from fastclf.linear._least_squares import LinearRegression
    from fastclf.linear._logistic import LogisticRegression
    from fastclf.linear._logistic_cv import LogisticRegressionCV
    from fastclf.linear._ridge import Ridge, RidgeClassifier
    from fastclf.linear._ridge_cv import RidgeCV
    from fastclf.linear._svc import LinearSVC
    from fastclf.neighbors._classifier import KNeighborsClassifier
    from fastclf.neighbors._neighbors_cv import KNeighborsClassifierCV, KNeighborsRegressorCV
    from fastclf.neighbors._regressor import KNeighborsRegressor
    from fastclf.neighbors._unsupervised import NearestNeighbors
    from fastclf.storage import load, save
    from fastclf.svm._nystroem import NystroemSVC
    from fastclf.svm._svc import SVC
    from fastclf.svm._svc_cv import SVCCV
    from fastclf.svm._svr import SVR

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "ElasticNet",
    "KNeighborsClassifier",
    "KNeighborsClassifierCV",
    "KNeighborsRegressor",
    "KNeighborsRegressorCV",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LinearSVC",
    "LogisticRegression",
    "LogisticRegressionCV",
    "NearestNeighbors",
    "NystroemSVC",
    "Ridge",
    "RidgeCV",
    "RidgeClassifier",
    "data",
    "load",
    "pairwise",
    "plot",
    "save",
]
