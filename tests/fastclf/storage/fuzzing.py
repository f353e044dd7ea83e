"""Random changes to model files. Each must be refused with ValueError, or give a model that can be used.

For a long run: NUMBA_BOUNDSCHECK=1 python -m tests.fastclf.storage.fuzzing 100000
"""

import copy
import random
import sys
import tempfile
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy import sparse

import fastclf as f
from tests.fastclf.storage import forging, models

_INTEGERS = [-1, 0, 1, 2, 3, 29, 30, 31, 1000, 2**31 - 1, 2**31, 2**40, 2**62, 2**63, -(2**63), 10**400]
_FLOATS = [0.0, -1.0, 0.5, 5e-324, 1e-300, 1e149, -1e149, 1e151, 1.7e308, float("inf"), float("nan")]
_WORDS = ["", "x", "linear", "poly", "rbf", "sigmoid", "laplacian", "precomputed", "ovo", "distance", "__class__"]
_WORDS += ["cosine", "manhattan", "minkowski", "chebyshev", "csr_array", "KFold", "f1_score", *models.PUBLIC]
_OTHERS = [None, True, False, [], {}, {"tuple": []}, {"dict": [[], []]}, {"range": [0, 10**12, 1]}, {"array": 0}]
_DTYPES = ["?", "i1", "u1", "<i4", "<i8", "<u8", "<f2", "<f8", ">f8", "<c16", "<U3", "S3", "<m8[s]"]
_MOST_WIDTH = 1 << 17  # of the queries that we are willing to make


def _places(node):
    """Each container and key within the node."""
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _places(node[key])


def _changed_array(array, chance):
    array, way = np.array(array), chance.randrange(8)
    if way < 3 and array.size and array.dtype.kind in "if":
        values = _FLOATS if array.dtype.kind == "f" else [n for n in _INTEGERS if abs(n) <= np.iinfo(array.dtype).max]
        array.flat[chance.randrange(array.size) if way else slice(None)] = chance.choice(values)
        return array
    if way == 3:
        with suppress(ValueError, TypeError):
            return array.astype(chance.choice(_DTYPES))
    if way == 4 or not array.ndim:
        return chance.choice([array.T, array.ravel(), array[None], array[..., None]])
    axis = chance.randrange(array.ndim)
    if way == 5:
        return np.flip(array, axis)
    length = array.shape[axis]
    return array.take(range(length and chance.choice([0, 1, length - 1, length + 1])), axis, mode="wrap")


def _changed(value, donors, chance):
    if chance.random() < 0.7:
        if isinstance(value, np.ndarray):
            return _changed_array(value, chance)
        if type(value) is int:
            return chance.choice([value - 1, value + 1, *_INTEGERS])
        if type(value) in (float, str):
            return chance.choice(_FLOATS if type(value) is float else _WORDS)
    return copy.deepcopy(chance.choice(chance.choice([_INTEGERS, _FLOATS, _WORDS, _OTHERS, donors])))


def _resized(node, old, new):
    """Change a length wherever it stands, which gets past the checks that only compare lengths."""
    for parent, key in list(_places(node)):
        value = parent[key]
        if type(value) is int and value == old:
            parent[key] = new
        elif isinstance(value, np.ndarray) and new < 100:
            parent[key] = np.resize(value, [new if length == old else length for length in value.shape])


def changed_model(data, other, chance):
    model, donor = forging.unpacked(data), forging.unpacked(other)
    for _ in range(chance.choice([1, 1, 1, 2, 3])):
        section = chance.choice(["fitted", "fitted", "fitted", "arguments", None])
        within, way = model.get(section, model), chance.random()
        parent, key = chance.choice(list(_places(within)) or [(model, "estimator")])
        if way < 0.05:
            parent.pop(key)
        elif way < 0.12 and section and isinstance(within, dict):
            key = chance.choice(list(donor[section]))
            within[key] = copy.deepcopy(donor[section][key])
        elif way < 0.2:
            _resized(within, chance.choice([1, 2, 3, 30]), chance.choice([0, 1, 2, 4, 17, 2**16, 2**40]))
        else:
            parent[key] = _changed(parent[key], list(donor["fitted"].values()), chance)
    return forging.packed(model)


def changed_table(data, _, chance):
    header, blocks = forging.parts(data)
    parent, key = chance.choice(list(_places(header["arrays"])))
    parent[key] = chance.choice([*_INTEGERS, *_DTYPES, *_OTHERS, "|O", "<U0", "|V8", "<f16"])
    return forging.sealed(header, blocks)


def changed_bytes(data, _, chance):
    data = bytearray(data)
    at, way = chance.randrange(len(data)), chance.randrange(4)
    if way == 0:
        data[at] ^= 1 << chance.randrange(8)
    elif way == 1:
        data[at] ^= chance.randrange(1, 256)
    elif way == 2:
        del data[at : at + chance.choice([1, 64, len(data)])]
    else:
        data[at:at] = chance.randbytes(chance.choice([1, 64]))
    return bytes(data)


def resealed_bytes(data, _, chance):
    body = bytearray(data[:-32])
    for _ in range(chance.choice([1, 1, 4])):
        body[chance.randrange(32, len(body))] = chance.choice([chance.randrange(256), 0, 127, 255, *b"0123456789-"])
    return forging.with_checksum(bytes(body))


def _use(model):
    """Whether every method answered. ValueError is a fair answer too: k may be above the rows, or scores overflow."""
    repr(model)
    if getattr(model, "n_features_in_", 0) > _MOST_WIDTH:
        return False
    answered, queries = True, models.queries_for(model)
    for method in models.methods_of(model):
        try:
            getattr(model, method)(queries)
        except ValueError:
            answered = False
    return answered


def fuzz(files, changes, rounds, folder, seed=0, use=_use):
    """How often each change had each outcome. The file that raises anything else stays in the folder."""
    counts, path = Counter(), folder / "changed.fclf"
    for number in range(rounds):
        chance = random.Random(f"{seed} {number}")
        change = chance.choice(changes)
        with warnings.catch_warnings(action="ignore"):
            path.write_bytes(change(chance.choice(files), chance.choice(files), chance))
            try:
                model = f.load(path)
            except ValueError as error:
                assert str(path) in str(error)
                outcome = "refused"
            else:
                outcome = "answered" if use(model) else "declined"
        counts[change.__name__, outcome] += 1
    return counts


def files_of(estimators, folder):
    files = []
    for model in estimators:
        f.save(model, folder / "seed.fclf")
        files.append((folder / "seed.fclf").read_bytes())
    return files


def _costly_models():
    """Their kernels take too long to compile for the test suite."""
    X, wide = models.X, sparse.random_array((30, 5000), density=0.002, format="csr", rng=0)
    for model in (f.SVC(), f.SVC(kernel="linear"), f.NystroemSVC(), f.KNeighborsClassifier()):
        yield copy.deepcopy(model).fit(wide, models.WORDS)
    yield f.SVC().fit(X.astype(np.float32), models.WORDS)
    yield f.KNeighborsClassifier(algorithm="brute").fit(X, models.WORDS)
    yield f.KNeighborsRegressor(algorithm="brute").fit(X.astype(np.float32), models.TARGET)


def _use_and_search(model):
    """Also the training rows as queries, and enough queries to leave the paths for small batches."""
    if not _use(model):
        return False
    with suppress(ValueError):
        if hasattr(model, "kneighbors"):
            model.kneighbors()
        if type(queries := models.queries_for(model)) is np.ndarray and queries.shape[1] < 100:
            getattr(model, models.methods_of(model)[0])(np.tile(queries, (120, 1)))
    return True


if __name__ == "__main__":
    folder = Path(tempfile.mkdtemp(prefix="fastclf-fuzz-"))
    print(f"A file that fails stays in {folder}.", flush=True)
    files = files_of([*map(models.fitted, models.NAMES), *_costly_models()], folder)
    changes = [changed_bytes, resealed_bytes, changed_table, *[changed_model] * 5]
    rounds, seed = int(sys.argv[1]), sys.argv[2:]
    for (change, outcome), count in sorted(fuzz(files, changes, rounds, folder, seed, _use_and_search).items()):
        print(change, outcome, count)
