"""The support vector machines, under scikit-learn's path."""

from fastclf.linear._svc import LinearSVC
from fastclf.linear._svr import LinearSVR
from fastclf.svm._one_class import OneClassSVM
from fastclf.svm._svc import SVC
from fastclf.svm._svr import SVR

__all__ = ["SVC", "SVR", "LinearSVC", "LinearSVR", "OneClassSVM"]
