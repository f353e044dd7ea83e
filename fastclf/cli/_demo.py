"""`fastclf demo`."""

import time
from functools import cache, partial
from typing import Any

from sklearn.datasets import load_digits
from sklearn.metrics import accuracy_score, classification_report
from sklearn.model_selection import train_test_split

from fastclf import SVC, KNeighborsClassifier, LogisticRegression
from kernels_jit.runtime import before_compiling, compile_ahead


def run_demo() -> None:
    """Train each classifier on 70% of scikit-learn's digits, and print its report on the rest."""
    X, y = load_digits(return_X_y=True)
    X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, random_state=0)

    @cache
    def announce() -> None:
        print("Compiling for this CPU. That takes under a minute, and is cached for later runs.", flush=True)

    def run(model: Any) -> None:
        model.fit(X_train, y_train).predict(X_test)

    models = LogisticRegression(), SVC(kernel="linear"), KNeighborsClassifier()
    with before_compiling(announce):
        compile_ahead(("demo",), lambda: [partial(run, model) for model in models])
        for model in models:
            run(model)  # loads the kernels, untimed
            start = time.perf_counter()
            model.fit(X_train, y_train)
            fitted = time.perf_counter()
            predicted = model.predict(X_test)
            end = time.perf_counter()
            print(f"\n{model}: accuracy {accuracy_score(y_test, predicted):.4f}")
            print(f"fit on {len(X_train)} digits: {1e3 * (fitted - start):.1f} ms")
            print(f"predict {len(X_test)} digits: {1e3 * (end - fitted):.1f} ms\n")
            print(classification_report(y_test, predicted, digits=3), end="", flush=True)
