"""The loops that predict one row, which never use threads."""

from ._library import public
from ._problems import labels, normal
from ._timing import Call, Timed, warmed

_ARGUMENTS = {"LogisticRegression": {}, "SVC": {"probability": True}, "KNeighborsClassifier": {}}


def _row_by_row(name: str) -> Call:
    X, rows = normal(1000, 20), list(normal(100, 20, seed=1)[:, None])
    model = public(name)(**_ARGUMENTS[name]).fit(X, labels(X, classes=3))
    return lambda: [(model.predict(row), model.predict_proba(row)) for row in rows]


class OneRow(Timed):
    params = (list(_ARGUMENTS),)
    param_names = ("estimator",)

    def setup(self, name: str) -> None:
        self.call = warmed(_row_by_row, name)

    def time_100_rows(self, name: str) -> None:
        self.call()
