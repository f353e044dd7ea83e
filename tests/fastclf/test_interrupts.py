"""Ctrl-C stops a long call between two batches of its work, and the next call works."""

import signal
import threading
from contextlib import contextmanager

import numpy as np
import pytest

from fastclf import KNeighborsClassifier, LogisticRegression
from kernels_jit.runtime.threads import ParallelKernel
from tests.fastclf.linear.problems import drawn


@contextmanager
def counted_batches(interrupt_at=None):
    """The batches begun so far. Another thread presses Ctrl-C as soon as the given one begins."""
    batches, run_batch = [], ParallelKernel._run_batch

    def counted(kernel, queue, *arguments):
        batches.append(queue)
        if len(batches) != interrupt_at:
            return run_batch(kernel, queue, *arguments)
        keyboard = threading.Timer(0.001, signal.raise_signal, [signal.SIGINT])
        try:
            keyboard.start()
            return run_batch(kernel, queue, *arguments)
        finally:
            keyboard.join()

    # A shell's background job starts with the signal ignored.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(ParallelKernel, "_run_batch", counted)
            yield batches
    finally:
        signal.signal(signal.SIGINT, handler)


def assert_interruptible(call):
    with counted_batches() as whole:
        expected = call()
    with counted_batches(interrupt_at=3) as begun, pytest.raises(KeyboardInterrupt):
        call()
    assert len(begun) < len(whole) / 2
    np.testing.assert_array_equal(call(), expected)


@pytest.mark.parametrize("shape", [(100_000, 30, 3), (3000, 110, 10)])
def test_a_logistic_fit(shape):
    (X, y), model = drawn(*shape), LogisticRegression()
    assert_interruptible(lambda: model.fit(X, y).coef_)


def test_a_search_for_neighbours():
    X, y = drawn(100_000, 64, 2)
    model = KNeighborsClassifier(n_jobs=2).fit(X, y)
    assert_interruptible(lambda: model.predict(X[:4000]))
