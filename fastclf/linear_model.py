"""The linear models, under scikit-learn's path."""

from fastclf.linear._lasso import ElasticNet, Lasso
from fastclf.linear._lasso_cv import ElasticNetCV, LassoCV
from fastclf.linear._least_squares import LinearRegression
from fastclf.linear._logistic import LogisticRegression
from fastclf.linear._logistic_cv import LogisticRegressionCV
from fastclf.linear._ridge import Ridge, RidgeClassifier
from fastclf.linear._ridge_cv import RidgeClassifierCV, RidgeCV

__all__ = [
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "Ridge",
    "RidgeCV",
    "RidgeClassifier",
    "RidgeClassifierCV",
]
