"""Fast, exact logistic regression, kernel SVMs and nearest neighbours with scikit-learn's API."""

from fastclf import pairwise
from fastclf.linear._logistic import LogisticRegression
from fastclf.neighbors._classifier import KNeighborsClassifier
from fastclf.svm._svc import SVC

__all__ = ["SVC", "KNeighborsClassifier", "LogisticRegression", "pairwise"]
