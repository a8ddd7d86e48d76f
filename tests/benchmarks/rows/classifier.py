"""Multinomial logistic regression: on word counts, on columns that overlap, and on numbers far from zero."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from tests.benchmarks.answers import printed
from tests.benchmarks.case import Case, Inputs, Quality, Side
from tests.benchmarks.process import Failure, maxent, measure, script
from tests.benchmarks.scripts.sklearn_classifier import read

CLASSES, WORDS_A_ROW, ROWS_A_WORD = 10, 20, 10
TAGS, SUFFIXES, SHAPES = 17, 300, 6
# newton-cholesky would form a Hessian of 10¹⁰ entries, and liblinear has no multinomial model.
SOLVERS = ("newton-cg", "lbfgs", "sag", "saga")
TOLERANCES = ("1e-3", "1e-4", "1e-5", "1e-6", "1e-7", "1e-8")
# In nats a row. With no penalty the optimum may be 0, so it cannot be relative.
COMPARABLE_OBJECTIVE = 1e-6


@dataclass(frozen=True)
class Corpus:
    path: Path
    # "words" for a column of text, "levels" for columns of labels, or "numbers".
    encoding: str
    columns: list[str]
    rows: int


def _written(inputs: Inputs, name: str, encoding: str, labels: np.ndarray, columns: dict) -> Corpus:
    table = pd.DataFrame({"label": [f"c{label}" for label in labels], **columns})
    table.to_csv(path := inputs.folder / name, index=False)
    return Corpus(path, encoding, list(columns), len(table))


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
    text = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
    return _written(inputs, name, "words", labels, {"text": text})


def make_tagged_text(inputs: Inputs, rows: int) -> Corpus:
    """A hidden Markov chain of tags. Most words have one usual tag, and a word fixes its suffix and its shape."""
    rng, vocabulary = inputs.rng, max(100, rows // 3)
    usual = rng.choice(TAGS, vocabulary, p=rng.dirichlet(np.full(TAGS, 2.0)))
    zipf = np.arange(1.0, vocabulary + 1) ** (-1.4 if inputs.shape == "rare" else -1)
    odds = zipf * np.where(usual == np.arange(TAGS)[:, None], 1, 0.2 * (rng.random((TAGS, vocabulary)) < 0.05) + 1e-9)
    transitions = rng.dirichlet(np.full(TAGS, 0.3), TAGS)
    tags, words = np.zeros((2, rows + 2), int)
    for at in range(1, len(tags)):
        tags[at] = rng.choice(TAGS, p=transitions[tags[at - 1]])
    for tag, own in enumerate(odds):
        words[tags == tag] = rng.choice(vocabulary, np.sum(tags == tag), p=own / own.sum())
    suffix, shape = (
        np.where(rng.random(vocabulary) < 0.6, usual * count // TAGS, 0) + rng.zipf(1.6, vocabulary) % count
        for count in (SUFFIXES, SHAPES)
    )
    word = words[1:-1]
    codes = {"word": word, "suffix": suffix[word], "shape": shape[word], "before": words[:-2], "after": words[2:]}
    columns = {name: [f"{name[0]}{code}" for code in own] for name, own in codes.items()}
    return _written(inputs, "tagged.csv", "levels", tags[1:-1], columns)


def make_readings(inputs: Inputs, rows: int, columns: int = 20, classes: int = 5, offset: float = 2000) -> Corpus:
    """Instruments that measure nearly the same three things, with their zeros far away."""
    rng = inputs.rng
    readings = rng.standard_normal((rows, 3)) @ rng.standard_normal((3, columns))
    readings += 0.02 * rng.standard_normal((rows, columns))
    readings /= readings.std(axis=0)
    labels = (readings @ rng.normal(0, 0.4, (columns, classes)) + rng.gumbel(size=(rows, classes))).argmax(axis=1)
    named = {f"x{at}": (column + offset).round(4) for at, column in enumerate(readings.T)}
    return _written(inputs, "readings.csv", "numbers", labels, named)


def problem(corpus: Corpus, l1: float = 0, l2: float = 1) -> dict:
    if corpus.encoding == "numbers":
        classes = sorted(set(pd.read_csv(corpus.path)["label"]))
        crossed = [f'E[(label = "{label}") * {name}] = observed' for name in corpus.columns for label in classes]
    else:
        keys = ["words(text)"] if corpus.encoding == "words" else corpus.columns
        crossed = [{"margin": ["label", key], "target": "observed"} for key in keys]
    penalties = {name: strength for name, strength in (("l1", l1), ("l2", l2)) if strength}
    return {
        "support": {"label": "observed"},
        "data": str(corpus.path),
        "given": corpus.columns,
        **({"regularize": penalties} if penalties else {}),
        "constraints": [{"margin": "label", "target": "observed"}, *crossed],
    }


@dataclass(frozen=True)
class _Job:
    corpus: Corpus
    l1: float = 0
    l2: float = 1

    def _penalty(self, coefficients: np.ndarray) -> float:
        return self.l1 * np.abs(coefficients).sum() + self.l2 * np.square(coefficients).sum() / 2

    def ours(self, inputs: Inputs) -> Side:
        def check(output: Path) -> Quality:
            answer = printed(output)[0]
            # An infinite multiplier is printed as null. Only an intercept, or a fit with no penalty, has one.
            crossed = [cell["lambda"] or 0 for cell in answer["constraints"] if {",", "*"} & set(cell["name"])]
            return Quality(objective=self._penalty(crossed) - answer["fit"]["n"] * answer["fit"]["log_likelihood"])

        path = inputs.write_problems(problem(self.corpus, self.l1, self.l2))
        return Side("maxent", maxent("solve", path, "--json", "--summary"), check)

    def scikit_learn(self, solver: str, tolerance: str) -> Side:
        def check(output: Path) -> Quality:
            model, (design, labels) = np.load(output / "model.npz"), read(self.corpus.path, self.corpus.encoding)
            log_p = log_softmax(design @ model["coefficients"].T + model["intercepts"], axis=1)
            log_likelihood = log_p[np.arange(len(log_p)), pd.factorize(labels, sort=True)[0]].sum()
            return Quality(objective=self._penalty(model["coefficients"]) - log_likelihood)

        arguments = self.corpus.path, self.corpus.encoding, str(self.l1), str(self.l2), solver, tolerance
        return Side(f"scikit-learn ({solver}, tol {tolerance})", script("sklearn_classifier", *arguments), check)

    def fastest_peer(self, solvers: tuple[str, ...], tolerances: tuple[str, ...], output: Path) -> Side:
        """Each solver gets the loosest tolerance that nears the optimum, and no longer than the best time so far."""
        best = self.scikit_learn(solvers[0], tolerances[-1])
        best_seconds = measure(best.command, output).seconds
        good_enough = best.check(output).objective + COMPARABLE_OBJECTIVE * self.corpus.rows
        for solver in solvers:
            for tolerance in tolerances:
                side = self.scikit_learn(solver, tolerance)
                try:
                    seconds = measure(side.command, output, timeout=best_seconds).seconds
                except Failure:
                    break
                if side.check(output).objective <= good_enough:
                    best, best_seconds = side, seconds
                    break
        return best

    def case(self, inputs: Inputs, work: str, goal: float, solvers=SOLVERS, tolerances=TOLERANCES) -> Case:
        peer = self.fastest_peer(solvers, tolerances, inputs.folder / "output")
        return Case(f"p(y | x), {self.corpus.rows:,} rows, {work}", self.ours(inputs), (peer,), goal)


def case(inputs: Inputs) -> Case:
    corpus = make_corpus(inputs, inputs.size(100_000, least=500), "training.csv")
    return _Job(corpus).case(inputs, f"{CLASSES} classes, {WORDS_A_ROW} independent words a row", goal=5)


def tagger(inputs: Inputs) -> Case:
    corpus = make_tagged_text(inputs, inputs.size(15_000, least=500))
    return _Job(corpus).case(inputs, f"{TAGS} tags, five overlapping columns", goal=2)


def collinear(inputs: Inputs) -> Case:
    """The peer is given centred columns, without which its iterative solvers do not converge."""
    corpus = make_readings(inputs, inputs.size(20_000, least=500))
    work = "near-collinear columns 2,000 SDs from zero"
    return _Job(corpus).case(inputs, work, goal=1, solvers=("newton-cholesky", *SOLVERS[:2]))


def lasso(inputs: Inputs) -> Case:
    """Only saga has an l1 penalty for several classes. It is let off at a tolerance of 0.01, far from the optimum."""
    job = _Job(make_corpus(inputs, inputs.size(10_000, least=500), "training.csv"), 0.1, 0)
    work = f"p(y | x), {job.corpus.rows:,} rows, text, `l1: 0.1`"
    return Case(work, job.ours(inputs), (job.scikit_learn("saga", "1e-2"),), goal=2)


def unpenalised(inputs: Inputs) -> Case:
    corpus = make_corpus(inputs, inputs.size(10_000, least=500), "training.csv")
    return _Job(corpus, 0, 0).case(inputs, "text, no penalty", goal=2, solvers=("lbfgs", "newton-cg"))
