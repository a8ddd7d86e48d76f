"""A text classifier with an l2 penalty: multinomial logistic regression on word counts."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import log_softmax

from tests.benchmarks.answers import printed
from tests.benchmarks.case import Case, Inputs, Quality, Side
from tests.benchmarks.process import Failure, maxent, measure, script

CLASSES, WORDS_A_ROW, ROWS_A_WORD = 10, 20, 10
# newton-cholesky would form a Hessian of 10¹⁰ entries, and liblinear has no multinomial model.
SOLVERS = ("newton-cg", "lbfgs", "sag", "saga")
TOLERANCES = ("1e-3", "1e-4", "1e-5", "1e-6", "1e-7", "1e-8")
COMPARABLE_OBJECTIVE = 1e-6


@dataclass(frozen=True)
class Corpus:
    path: Path
    counts: sparse.csr_array
    labels: np.ndarray


def make_corpus(inputs: Inputs, rows: int, name: str) -> Corpus:
    """Words follow Zipf's law, each class with its own leanings. Word number 7 is spelt `w7`."""
    rng, vocabulary = inputs.rng, max(100, rows // ROWS_A_WORD)
    labels = rng.integers(CLASSES, size=rows)
    if inputs.shape == "sorted":
        labels.sort()
    zipf = np.arange(1.0, vocabulary + 1) ** (-1.4 if inputs.shape == "rare" else -1)
    words = np.empty((rows, WORDS_A_ROW), dtype=int)
    for label in range(CLASSES):
        odds = zipf * rng.lognormal(0, 0.5, vocabulary)
        words[labels == label] = rng.choice(vocabulary, (np.sum(labels == label), WORDS_A_ROW), p=odds / odds.sum())

    path = inputs.folder / name
    text = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
    pd.DataFrame({"label": [f"c{label}" for label in labels], "text": text}).to_csv(path, index=False)
    cells = np.repeat(np.arange(rows), WORDS_A_ROW), words.ravel()
    return Corpus(path, sparse.csr_array((np.ones(words.size), cells), shape=(rows, vocabulary)), labels)


def problem(corpus: Corpus) -> dict:
    return {
        "support": {"label": "observed"},
        "data": str(corpus.path),
        "given": ["text"],
        "regularize": {"l2": 1},
        "constraints": [
            {"margin": "label", "target": "observed"},
            {"margin": ["label", "words(text)"], "target": "observed"},
        ],
    }


def _check_ours(output: Path) -> Quality:
    answer = printed(output)[0]
    penalty = sum(cell["lambda"] ** 2 for cell in answer["constraints"] if cell["sigma"] is not None) / 2
    return Quality(objective=penalty - answer["fit"]["n"] * answer["fit"]["log_likelihood"])


def _scikit_learn(corpus: Corpus, solver: str, tolerance: str) -> Side:
    def check(output: Path) -> Quality:
        model = np.load(output / "model.npz")
        counts = corpus.counts[:, [int(word[1:]) for word in model["words"]]]
        log_p = log_softmax(counts @ model["coefficients"].T + model["intercepts"], axis=1)
        log_likelihood = log_p[np.arange(len(log_p)), corpus.labels].sum()
        return Quality(objective=np.sum(model["coefficients"] ** 2) / 2 - log_likelihood)

    command = script("sklearn_classifier", corpus.path, solver, tolerance)
    return Side(f"scikit-learn ({solver}, tol {tolerance})", command, check)


def _fastest_peer(corpus: Corpus, output: Path) -> Side:
    """Each solver gets the loosest tolerance that nears the optimum, and no longer than the best time so far."""
    best = _scikit_learn(corpus, SOLVERS[0], TOLERANCES[-1])
    best_seconds = measure(best.command, output).seconds
    good_enough = best.check(output).objective * (1 + COMPARABLE_OBJECTIVE)
    for solver in SOLVERS:
        for tolerance in TOLERANCES:
            side = _scikit_learn(corpus, solver, tolerance)
            try:
                seconds = measure(side.command, output, timeout=best_seconds).seconds
            except Failure:
                break
            if side.check(output).objective <= good_enough:
                best, best_seconds = side, seconds
                break
    return best


def case(inputs: Inputs) -> Case:
    corpus = make_corpus(inputs, inputs.size(100_000, least=500), "training.csv")
    features = CLASSES * np.unique(corpus.counts.indices).size
    return Case(
        f"p(y | x), {len(corpus.labels):,} rows, {CLASSES} classes, {features:,} features",
        Side("maxent", maxent("solve", inputs.write_problems(problem(corpus)), "--json", "--summary"), _check_ours),
        (_fastest_peer(corpus, inputs.folder / "output"),),
        goal=3,
    )
