"""Logistic regression on word counts. Arguments: the table, the solver and its tolerance."""

import sys

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

path, solver, tolerance = sys.argv[1:]
table = pd.read_csv(path)
vectorizer = CountVectorizer(token_pattern=r"\w+", dtype=np.float64)
model = LogisticRegression(C=1, solver=solver, tol=float(tolerance), max_iter=10_000, random_state=0)
model.fit(vectorizer.fit_transform(table["text"]), table["label"])
words = vectorizer.get_feature_names_out().astype(str)
np.savez("model.npz", words=words, coefficients=model.coef_, intercepts=model.intercept_)
