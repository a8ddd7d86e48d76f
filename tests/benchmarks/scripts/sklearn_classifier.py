"""Logistic regression. Arguments: the table, how to encode it, l1, l2, the solver and its tolerance."""

import sys

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder


def read(path, encoding):
    table = pd.read_csv(path)
    labels = table.pop("label")
    if encoding == "words":
        return CountVectorizer(token_pattern=r"\w+", dtype=np.float64).fit_transform(table["text"]), labels
    return OneHotEncoder().fit_transform(table) if encoding == "levels" else (table - table.mean()).to_numpy(), labels


if __name__ == "__main__":
    path, encoding, l1, l2, solver, tolerance = sys.argv[1:]
    strength = float(l1) + float(l2)
    model = LogisticRegression(
        C=1 / strength if strength else np.inf,
        l1_ratio=float(l1) / (strength or 1),
        solver=solver,
        tol=float(tolerance),
        max_iter=10_000,
        random_state=0,
    ).fit(*read(path, encoding))
    np.savez("model.npz", coefficients=model.coef_, intercepts=model.intercept_)
