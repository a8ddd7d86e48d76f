"""Made-up samples, and conditional problems on them."""

import numpy as np
import pandas as pd
from scipy.special import softmax

import maxent_cli
from maxent_cli.results.prediction.predictions import predict
from maxent_cli.tables.memory import table_from_object


def measurements(seed, rows=200, classes=2):
    """Three numbers, of which `c` says nothing, two labels, and the class `y`."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=["a", "b", "c"])
    frame["colour"] = random.choice(["red", "green", "blue"], rows)
    frame["size"] = random.choice(["small", "large"], rows)
    signal = np.column_stack([frame.a, frame.b, frame.colour == "red"])
    frame["y"] = (signal @ random.normal(size=(3, classes)) + random.gumbel(size=(rows, classes))).argmax(axis=1)
    return frame


def messages(seed, rows=120, classes=3, vocabulary=30, length=6):
    random = np.random.default_rng(seed)
    usage, topics = softmax(random.normal(size=(classes, vocabulary)), axis=1), random.integers(classes, size=rows)
    texts = [" ".join(f"W{word}" for word in random.choice(vocabulary, length, p=usage[topic])) for topic in topics]
    return pd.DataFrame({"text": texts, "y": [f"topic {topic}" for topic in topics]})


def margin(*keys, **more):
    return {"margin": list(keys), "target": "observed", **more}


def problem(frame, constraints, weight=None, **more):
    given = [name for name in frame.columns if name not in ("y", weight)]
    data = {"table": frame, **({"weight": weight} if weight else {})}
    return {"support": {"y": "observed"}, "data": data, "given": given, "constraints": constraints, **more}


def solved(problem, **options):
    solution = maxent_cli.solve(problem, **options)
    assert solution.status == "solved", solution.diagnostics
    return solution


def predicted(saved, frame):
    return predict(saved, "m.json", table_from_object(frame, "the table"))
