"""Small problems, where start-up and the cost of each problem are all there is."""

from pathlib import Path

import numpy as np

from tests.benchmarks.answers import judge, printed, tilt
from tests.benchmarks.case import Case, Inputs, Quality, Side
from tests.benchmarks.process import maxent, script

DIE = {"support": {"x": "1..6"}, "constraints": ["E[x] = 4.8"]}


def one(inputs: Inputs) -> Case:
    return _case(inputs, "The die, `--json`", [{"faces": 6, "moments": [4.8]}], "CVXPY script", goal=1.8)


def many(inputs: Inputs) -> Case:
    dice = [_random_die(inputs.rng) for _ in range(inputs.size(1500))]
    return _case(inputs, f"{len(dice):,} small problems", dice, "CVXPY loop", goal=3)


def _powers(faces: int, order: int) -> np.ndarray:
    return np.arange(1.0, faces + 1)[:, None] ** np.arange(1, order + 1)


def _random_die(rng: np.random.Generator) -> dict:
    faces, order = int(rng.integers(4, 21)), int(rng.integers(1, 3))
    features = _powers(faces, order)
    p = tilt(features, rng.normal(0, 0.5, order) / features.std(axis=0))
    return {"faces": faces, "moments": (p @ features).round(4).tolist()}


def _problem(die: dict) -> dict:
    constraints = [f"E[{term}] = {moment}" for term, moment in zip(("x", "x^2"), die["moments"], strict=False)]
    return {"support": {"x": f"1..{die['faces']}"}, "constraints": constraints}


def _case(inputs: Inputs, work: str, dice: list[dict], peer: str, goal: float) -> Case:
    def judge_all(answers: list[list[float]]) -> Quality:
        each = [
            judge(_powers(die["faces"], len(die["moments"])), np.array(die["moments"]), np.array(p))
            for die, p in zip(dice, answers, strict=True)
        ]
        return Quality(np.max([one.residual for one in each]), np.mean([one.objective for one in each]))

    def check_ours(output: Path) -> Quality:
        return judge_all([[row["p"] for row in answer["distribution"]] for answer in printed(output)])

    def check_peer(output: Path) -> Quality:
        return judge_all([answer["p"] for answer in printed(output)])

    ours = Side("maxent", maxent("solve", inputs.write_problems(*map(_problem, dice)), "--json"), check_ours)
    return Case(work, ours, (Side(peer, script("cvxpy_dice", inputs.write_json("dice.json", dice)), check_peer),), goal)
