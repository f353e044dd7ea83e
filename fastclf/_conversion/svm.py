"""Kernel machines. Both libraries keep LIBSVM's layout of the dual coefficients."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import laplacian_kernel

from fastclf._compat import align_api_if_sparse, num_samples, safe_indexing
from fastclf._conversion.arguments import our_blank, their_blank, with_columns
from fastclf._features import as_dense
from fastclf._namesakes import namesake_of
from fastclf._warning import warn_caller
from fastclf.svm._classifier import KernelClassifier
from fastclf.svm._model import DualModel, class_pairs
from fastclf.svm._nystroem import NystroemSVC
from fastclf.svm._one_class import OneClassSVM
from fastclf.svm._svc_cv import SVCCV

_MOST_ERROR = 1e-8  # in a decision, relative to 1 or to the largest
_TRIAL_ROWS = 64


def _kernel_of(model: Any) -> tuple[Any, ...]:
    if model._kernel[0] == "laplacian_l2":
        raise ValueError('scikit-learn has no kernel like "laplacian_l2". Serve this model with fastclf.')
    return model._kernel


def _landmark_pipeline(model: Any) -> Any:
    """The kernel's values at the landmarks, then a linear model of them."""
    from sklearn.kernel_approximation import Nystroem
    from sklearn.pipeline import Pipeline

    (kernel, gamma, coef0, degree), count = _kernel_of(model), model.components_.shape[0]
    features = with_columns(Nystroem(kernel, gamma=gamma, coef0=coef0, degree=degree, n_components=count), model)
    features.components_, features.component_indices_ = model.components_.astype(float), model.component_indices_
    features.normalization_, features._n_features_out = np.eye(count), count
    linear = svm.LinearSVC(C=model.C, class_weight=model.class_weight)
    linear.coef_, linear.intercept_, linear.classes_ = model.dual_coef_, model.intercept_, model.classes_
    linear.n_features_in_, linear.n_iter_ = count, model.n_iter_
    return Pipeline([("nystroem", features), ("linearsvc", linear)])


def _duals_hold_normals(model: Any) -> bool:
    """Σβx cancels on huge or offset columns, where we keep w itself. LIBSVM sums β × (x·z), which cancels more."""
    vectors = model.support_vectors_.astype(np.float64)
    trials, dual = vectors[:_TRIAL_ROWS], model._model
    products = as_dense(vectors @ trials.T)
    expected, rounding = model._normals @ trials.T, np.finfo(float).eps * np.abs(products) * np.abs(dual.dual).max()
    error = np.abs(dual.normals(products) - expected).max() + rounding.max()
    return bool(error <= _MOST_ERROR * max(1, np.abs(expected + dual.intercepts[:, None]).max()))


def _normals_as_vectors(model: Any) -> tuple[DualModel, Any]:
    """Each output's w as its one support vector, which belongs to the first class of its pair."""
    classes, outputs = len(model.n_support_), np.arange(len(model._normals))
    first, second = class_pairs(classes) if classes > 1 else (outputs, outputs + 1)
    dual = np.zeros((max(1, classes - 1), len(outputs)))
    dual[second - 1, outputs] = 1
    vectors = sparse.csr_array(model._normals) if sparse.issparse(model.support_vectors_) else model._normals
    return DualModel(outputs, np.bincount(first, minlength=classes), dual, model._intercepts), vectors


def _stored_whole(values: Any) -> Any:
    """A sparse matrix that stores its zeros too: LIBSVM reads its values as a dense table."""
    matrix = sparse.csr_array(np.ones(values.shape))
    matrix.data = values.flatten()
    return align_api_if_sparse(matrix)


def fitted_state(model: Any) -> dict[str, Any]:
    """The attributes that scikit-learn's fit would have set. A Laplacian kernel is then a function to it."""
    model._check_fitted()
    (kernel, gamma, _, _), dual, vectors, shape = model._kernel, model._model, model.support_vectors_, model.shape_fit_
    state: dict[str, Any] = {"_gamma": gamma, "_effective_probability": bool(len(getattr(model, "probA_", ())))}
    if model._normals is not None and len(dual.support) and not _duals_hold_normals(model):
        dual, vectors = _normals_as_vectors(model)
    if kernel == "laplacian" or callable(kernel):  # it evaluates a function on all the rows that it was given
        state["_BaseLibSVM__Xfit"], count = vectors if callable(kernel) else vectors.astype(float), num_samples(vectors)
        dual, vectors, shape = dual._replace(support=np.arange(count)), np.empty((0, 0)), (count, *shape[1:])
    is_sparse, counts = sparse.issparse(vectors), dual.counts.astype(np.int32)
    published = _stored_whole if is_sparse else np.array
    vectors = vectors.astype(np.float64)
    state |= {
        "_sparse": is_sparse,
        "support_": dual.support.astype(np.int32),
        "support_vectors_": align_api_if_sparse(vectors) if is_sparse else np.ascontiguousarray(vectors),
        "_n_support": counts if len(counts) > 1 else counts.repeat(2),
        "_dual_coef_": published(np.ascontiguousarray(dual.dual)),
        "dual_coef_": published(model._sign * dual.dual),
        "_intercept_": dual.intercepts.copy(),
        "intercept_": model._sign * dual.intercepts,
        "_probA": getattr(model, "probA_", np.empty(0)),
        "_probB": getattr(model, "probB_", np.empty(0)),
        "_num_iter": (steps := np.minimum(np.ravel(model.n_iter_), 2**31 - 1).astype(np.int32)),
        "n_iter_": steps if len(counts) > 1 else model.n_iter_,
        "shape_fit_": shape,
    }
    shared = ("n_features_in_", "feature_names_in_", "classes_", "class_weight_", "offset_", "fit_status_")
    return state | {name: vars(model)[name] for name in shared if name in vars(model)}


def export(model: Any) -> Any:
    if isinstance(model, NystroemSVC):
        return _landmark_pipeline(model)
    kernel, gamma, coef0, degree = _kernel_of(model)
    changed = {"C": model.C_, "gamma": gamma} if isinstance(model, SVCCV) else {}
    changed |= {"kernel": partial(laplacian_kernel, gamma=gamma) if kernel == "laplacian" else kernel}
    theirs = their_blank(namesake_of(type(model)) or svm.SVC, model, **changed, coef0=coef0, degree=degree)
    vars(theirs).update(fitted_state(model))
    if theirs._effective_probability and not model._follows_libsvm:
        warn_caller(
            "scikit-learn's SVC predicts the class with the most votes, and this one the most probable class. "
            "To get the same labels from the copy, take the largest of predict_proba."
        )
    return theirs


def adopt(kind: Any, theirs: Any) -> Any:
    model, vectors = with_columns(our_blank(kind, theirs), theirs), theirs.support_vectors_
    if callable(theirs.kernel):
        vectors = safe_indexing(theirs._BaseLibSVM__Xfit, theirs.support_)
    counts, support = theirs.n_support_, theirs.support_.astype(np.int64)
    if isinstance(model, KernelClassifier):
        model.classes_, model.class_weight_ = theirs.classes_, theirs.class_weight_
        model.probA_, model.probB_ = theirs._probA, theirs._probB
        if len(model.probA_):
            model._follows_libsvm = True
    duals = as_dense(theirs._dual_coef_).reshape(max(1, len(counts) - 1), len(support))
    dual = DualModel(support, counts, duals, theirs._intercept_)
    model._gamma = float(theirs._gamma)
    model._kernel, model._C = (theirs.kernel, model._gamma, theirs.coef0, theirs.degree), getattr(model, "C", 1.0)
    model.shape_fit_, model.fit_status_, model.n_iter_ = theirs.shape_fit_, int(theirs.fit_status_), theirs.n_iter_
    has_normals = theirs.kernel == "linear" and not sparse.issparse(vectors)
    model._publish(dual, vectors, dual.normals(vectors) if has_normals else None)
    if isinstance(model, OneClassSVM):
        model.offset_ = -model.intercept_
    return model
