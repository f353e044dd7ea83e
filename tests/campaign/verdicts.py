"""Fitting one case, and saying how that went."""

import time
import warnings
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from tests.campaign import kernel_judges, linear_judges

JUDGES = {
    "LogisticRegression": linear_judges.logistic,
    "LogisticRegressionCV": linear_judges.logistic_cv,
    "LinearSVC": linear_judges.linear_svc,
    **dict.fromkeys(["LinearRegression", "Ridge", "RidgeClassifier"], linear_judges.ridge),
    "RidgeCV": linear_judges.ridge_cv,
    **dict.fromkeys(["Lasso", "ElasticNet"], linear_judges.lasso),
    "RidgeClassifierCV": linear_judges.ridge,
    **dict.fromkeys(["LassoCV", "ElasticNetCV"], linear_judges.lasso_cv),
    "LinearSVR": linear_judges.linear_svr,
    "OneClassSVM": kernel_judges.one_class,
    "KNeighborsTransformer": kernel_judges.neighbours,
    **dict.fromkeys(["RadiusNeighborsClassifier", "RadiusNeighborsRegressor"], kernel_judges.within_radius),
    "SVC": kernel_judges.svc,
    "SVR": kernel_judges.svr,
    "SVCCV": kernel_judges.svc_cv,
    "NystroemSVC": kernel_judges.nystroem,
    **dict.fromkeys(["NearestNeighbors", "KNeighborsClassifier", "KNeighborsRegressor"], kernel_judges.neighbours),
    **dict.fromkeys(["KNeighborsClassifierCV", "KNeighborsRegressorCV"], kernel_judges.neighbours_cv),
}

RIGHT, SEPARABLE, WARNED, REFUSED = "right", "separable", "warned", "refused"
WRONG, RUINED, CRASHED = "silently wrong", "warned, and wrong", "crashed"
FAULTS = WRONG, RUINED, CRASHED


class Verdict(NamedTuple):
    outcome: str
    seconds: float  # of the fit
    reason: str = ""


def verdict(case):
    started = time.perf_counter()
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            warnings.simplefilter("error", RuntimeWarning)
            model = case.fitted()
    except Exception as error:
        # Every case is valid input, but a polynomial kernel's values may be beyond float64.
        fair = isinstance(error, ValueError) and "kernel's values overflow" in str(error)
        return Verdict(REFUSED if fair else CRASHED, time.perf_counter() - started, repr(error))
    seconds = time.perf_counter() - started
    said = " ".join(str(warning.message) for warning in caught if warning.category is ConvergenceWarning)
    with np.errstate(all="ignore"):
        fault = next(iter(JUDGES[case.name](case, model, bool(said))), None)
    if fault:
        return Verdict(RUINED if said else WRONG, seconds, f"{fault}. {said}")
    return Verdict(SEPARABLE if "separation" in said else WARNED if said else RIGHT, seconds, said)
