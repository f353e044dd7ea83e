"""A new interpreter's time to import fastclf, fit a small model and predict."""

from functools import partial

from ._timing import Call, Timed, warmed

_SCRIPT = """
import fastclf, numpy
X = numpy.random.default_rng(0).standard_normal((300, 20))
fastclf.{}().fit(X, X[:, 0] > 0).predict(X)
"""
_EMPTY_CACHE = "import os, tempfile; os.environ['NUMBA_CACHE_DIR'] = tempfile.mkdtemp(dir=os.getcwd())"


def _script(name: str) -> Call:
    return partial(exec, _SCRIPT.format(name), {})


class WarmCache(Timed):
    params = (("LogisticRegression", "SVC", "KNeighborsClassifier"),)
    param_names = ("estimator",)
    repeat = 2

    def setup(self, name: str) -> None:
        warmed(_script, name)

    def timeraw_first_answer(self, name: str) -> str:
        return _SCRIPT.format(name)


class EmptyCache(Timed):
    params = (("LogisticRegression",),)
    param_names = ("estimator",)
    repeat = 1

    def timeraw_first_answer(self, name: str) -> tuple[str, str]:
        return _SCRIPT.format(name), _EMPTY_CACHE
