"""One CVXPY problem for each die. Argument: a JSON list of faces and moments."""

import json
import sys
from pathlib import Path

import cvxpy as cp
import numpy as np

for die in json.loads(Path(sys.argv[1]).read_text()):
    moments = np.array([1, *die["moments"]])
    powers = np.arange(1.0, die["faces"] + 1) ** np.arange(len(moments))[:, None]
    p = cp.Variable(die["faces"])
    problem = cp.Problem(cp.Maximize(cp.sum(cp.entr(p))), [powers @ p == moments])
    problem.solve(solver=cp.CLARABEL)
    print(json.dumps({"entropy": problem.value, "p": p.value.tolist()}))
