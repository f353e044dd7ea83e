"""What `save` refuses, and what it does to the folder."""

import errno
import os
from fractions import Fraction

import numpy as np
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import fastclf as f
from tests.fastclf.storage.models import TARGET, WORDS, X, default, encoder, fitted

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


class Mine(f.Ridge):
    pass


def edited(name, **attributes):
    model = default(name)
    vars(model).update(attributes)
    return model


def endless():
    weights = {}
    weights[0] = weights
    return weights


def steps(first, last):
    return Pipeline([("columns", first), ("model", last)])


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (f.SVC, NotFittedError, "not fitted"),
        (lambda: Mine().fit(X, TARGET), TypeError, "subclass of Ridge"),
        (lambda: Ridge().fit(X, TARGET), TypeError, "sklearn.*not one of fastclf's"),
        (lambda: "model.fclf", TypeError, "not one of fastclf's"),
        (lambda: GridSearchCV(f.Ridge(), {}, cv=2).fit(X, TARGET), TypeError, "best_estimator_"),
        (lambda: f.SVC(kernel=lambda A, B: A @ B.T).fit(X, WORDS), ValueError, "kernel holds a function"),
        (lambda: f.SVR(kernel=np.inner).fit(X, TARGET).set_params(kernel="rbf"), ValueError, "kernel holds a function"),
        (lambda: f.KNeighborsClassifier(weights=np.exp).fit(X, WORDS), ValueError, "weights holds a function"),
        (lambda: edited("Ridge", alpha=Fraction(1, 2)), ValueError, "alpha holds an object of the class Fraction"),
        (lambda: edited("Ridge", alpha=np.ones(1, complex)), ValueError, "complex"),
        (lambda: edited("Ridge", random_state=np.random.RandomState(np.random.PCG64(0))), ValueError, "PCG64"),
        (lambda: edited("LinearSVC", class_weight=endless()), ValueError, "holds itself"),
        (lambda: edited("Ridge", coef_=np.full(3, np.nan)), ValueError, "cannot be saved: coef_"),
        (lambda: edited("Ridge", n_jobs=0), ValueError, "cannot be saved.*n_jobs"),
        (lambda: steps(StandardScaler(), fitted("Ridge")), NotFittedError, "StandardScaler"),
        (lambda: make_pipeline(StandardScaler(), Mine()).fit(X, TARGET), TypeError, "subclass of Ridge"),
        (lambda: steps(encoder(), f.Ridge()), NotFittedError, "not fitted"),
        (lambda: steps(encoder(), f.Ridge().fit(X[:, :2], TARGET)), ValueError, "makes 3 features.*takes 2"),
    ],
)
def test_what_is_not_data_is_refused_before_anything_is_written(make, error, words, tmp_path):
    model = make()
    with pytest.raises(error, match=words):
        f.save(model, tmp_path / "model.fclf")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("step", ["os.fsync", "os.replace", "fastclf.storage._container.write"])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_failure_leaves_the_old_file_and_nothing_else(step, error, tmp_path, monkeypatch):
    def fail(*_):
        raise error

    path, model = tmp_path / "model.fclf", fitted("Ridge")
    path.write_bytes(b"old")
    with monkeypatch.context() as patch:
        patch.setattr(step, fail)
        with pytest.raises(type(error)):
            f.save(model, path)
    assert {each: each.read_bytes() for each in tmp_path.iterdir()} == {path: b"old"}


def test_a_bad_path_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"model\.fclf"):
        f.save(fitted("Ridge"), tmp_path / "absent" / "model.fclf")
    with pytest.raises(IsADirectoryError):
        f.save(fitted("Ridge"), tmp_path)
    with pytest.raises(FileNotFoundError):
        f.load(tmp_path / "absent.fclf")
    assert list(tmp_path.iterdir()) == []


@posix
def test_a_new_file_follows_the_umask_and_an_old_one_keeps_its_permissions(tmp_path):
    path, before = tmp_path / ("long" * 63), os.umask(0o027)
    try:
        f.save(fitted("Ridge"), path)
    finally:
        os.umask(before)
    assert path.stat().st_mode & 0o777 == 0o640
    path.chmod(0o600)
    f.save(fitted("Lasso"), path)
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [path]


@posix
def test_a_link_stays_a_link_and_a_pipe_stays_a_pipe(tmp_path):
    link, pipe = tmp_path / "latest.fclf", tmp_path / "pipe"
    link.symlink_to("model.fclf")
    f.save(fitted("Ridge"), link)
    assert link.is_symlink()
    assert type(f.load(tmp_path / "model.fclf")) is f.Ridge
    os.mkfifo(pipe)
    with pytest.raises(ValueError, match="not a regular file"):
        f.save(fitted("Ridge"), pipe)
    with pytest.raises(ValueError, match="not a regular file"):
        f.load(pipe)
    assert pipe.is_fifo()
