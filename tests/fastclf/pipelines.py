"""A raw table, and pipelines over it that use each known step and option."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn import linear_model
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)

import fastclf

NUMBERS, TEXTS = ["age", "income", "stamp"], ["city", "plan"]


def table(seed=0, rows=200, spread=1):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80 * spread, rows),
            "city": rng.choice(["Oslo", "Rome", "Lima", "Bern", "?"], rows, p=[0.4, 0.3, 0.2, 0.04, 0.06]),
            "income": np.where(rng.random(rows) < 0.1, np.nan, rng.normal(50, 10 * spread, rows)),
            "plan": pd.Series(rng.choice(["free", "pro"], rows)).mask(rng.random(rows) < 0.1),
            "stamp": 1.7e9 + rng.normal(0, 50, rows),
            "rooms": rng.choice([-1, 1, 2, 3], rows),
        }
    )
    score = (X["age"] - 50) / 15 + (X["city"] == "Oslo") + rng.normal(size=rows)
    return X, np.array(["low", "mid", "high"])[np.digitize(score, [0, 1])]


def split(numbers, texts, **arguments):
    return ColumnTransformer([("numbers", numbers, NUMBERS), ("texts", texts, TEXTS)], **arguments)


def filled(*steps):
    return make_pipeline(SimpleImputer(strategy="median"), *steps)


def usual(**arguments):
    return split(filled(StandardScaler()), OneHotEncoder(**arguments))


def ordinal(**arguments):
    return split(filled(RobustScaler()), make_pipeline(OrdinalEncoder(**arguments), filled(MinMaxScaler())))


FRONTS = {
    "usual": lambda: [usual(handle_unknown="ignore")],
    "first dropped": lambda: [usual(drop="first", dtype=np.float32)],
    "named dropped": lambda: [usual(drop=["Rome", "pro"], sparse_output=False).set_output(transform="pandas")],
    "rare grouped": lambda: [usual(min_frequency=30, handle_unknown="infrequent_if_exist", drop="first")],
    "all rare": lambda: [usual(min_frequency=150, handle_unknown="infrequent_if_exist")],
    "few kept": lambda: [usual(max_categories=2, drop="if_binary")],
    "ordinal": lambda: [ordinal()],
    "ordinal options": lambda: [
        ordinal(handle_unknown="use_encoded_value", unknown_value=np.nan, encoded_missing_value=-2, min_frequency=30)
    ],
    "texts filled": lambda: [
        split(
            filled(MinMaxScaler((-1, 2), clip=True)),
            make_pipeline(SimpleImputer(strategy="constant", fill_value="none"), OneHotEncoder()),
        )
    ],
    "markers": lambda: [
        ColumnTransformer(
            [
                ("a", make_pipeline(SimpleImputer(missing_values="?", strategy="most_frequent"), OneHotEncoder()), [1]),
                ("b", SimpleImputer(missing_values=-1, add_indicator=True), ["rooms"]),
                ("c", make_pipeline(MaxAbsScaler(), SimpleImputer(add_indicator=True)), slice("income", "income")),
                ("d", OneHotEncoder(), ["rooms"]),
                ("none", StandardScaler(), []),
            ]
        )
    ],
    "remainder": lambda: [
        ColumnTransformer(
            [("texts", OneHotEncoder(), make_column_selector(dtype_exclude="number")), ("x", "drop", NUMBERS[1:])],
            remainder="passthrough",
            transformer_weights={"texts": -3},
        )
    ],
    "scaled remainder": lambda: [
        ColumnTransformer([("texts", OneHotEncoder(), TEXTS)], remainder=filled(RobustScaler()))
    ],
    "all scaled": lambda: [usual(sparse_output=False), "passthrough", StandardScaler(), MaxAbsScaler()],
    "unit rows": lambda: [usual(), Normalizer("l1")],
    "components": lambda: [
        usual(sparse_output=False),
        PCA(4, whiten=True),
        Normalizer("max"),
        StandardScaler(with_std=False),
    ],
    "inner components": lambda: [split(filled(StandardScaler(), PCA(2), Normalizer()), OneHotEncoder())],
    "twice": lambda: [
        usual(sparse_output=False),
        ColumnTransformer([("a", "passthrough", [0, 4, 5]), ("b", StandardScaler(with_mean=False), [0, 4])]),
    ],
    "our encoder": lambda: [fastclf.ColumnEncoder(text=["rooms"], drop=["stamp"])],
    "our encoder, then more": lambda: [fastclf.ColumnEncoder(), PCA(3)],
    "our encoder drops": lambda: [split(fastclf.ColumnEncoder(drop=["stamp"]), OneHotEncoder())],
    "our encoder inside": lambda: [split(fastclf.ColumnEncoder(), OneHotEncoder())],
}
MODELS = {
    "logistic": fastclf.LogisticRegression,
    "svc": lambda: fastclf.SVC(probability=True, random_state=0),
    "knn": lambda: fastclf.KNeighborsClassifier(weights="distance"),
    "theirs": lambda: linear_model.LogisticRegression(max_iter=1000),
}


@cache
def fitted(front="usual", model="logistic"):
    return make_pipeline(*FRONTS[front](), MODELS[model]()).fit(*table())
