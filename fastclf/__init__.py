"""Fast, exact logistic regression, kernel SVMs and nearest neighbours with scikit-learn's API."""

from fastclf import pairwise
from fastclf.linear._logistic import LogisticRegression
from fastclf.neighbors._classifier import KNeighborsClassifier
from fastclf.svm._svc import SVC
from fastclf.svm._svc_cv import SVCCV
from fastclf.svm._svr import SVR

__all__ = ["SVC", "SVCCV", "SVR", "KNeighborsClassifier", "LogisticRegression", "pairwise"]
