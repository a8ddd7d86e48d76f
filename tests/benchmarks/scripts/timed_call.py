"""For scripts of which only one call is timed."""

import json
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

# A problem that any solver finishes at once, to get lazy imports and thread pools out of the way.
TINY_FEATURES = np.random.default_rng(0).standard_normal((200, 2))
TINY_TARGETS = np.array([0.2, -0.1])


def read_json(path: str):
    return json.loads(Path(path).read_text())


def time_call(solve: Callable[..., np.ndarray], warm_up: tuple, arguments: tuple) -> None:
    solve(*warm_up)
    start = time.perf_counter()
    answer = solve(*arguments)
    Path("seconds").write_text(str(time.perf_counter() - start))
    np.save("answer.npy", answer)
