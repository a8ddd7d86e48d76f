"""Runs the sides of a case in turn and decides whether it meets its goals."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.benchmarks.case import Case, Quality, Side
from tests.benchmarks.process import Failure, Measurement, measure

# Looser than maxent's own tolerance, because recomputing from rounded multipliers loses digits.
OUR_RESIDUAL = 1e-8
# A peer that stops further away than this has not solved the problem, however fast it was.
PEER_RESIDUAL = 1e-3
ROUNDING = 1e-12


@dataclass(frozen=True)
class Result:
    name: str
    timing: Measurement
    quality: Quality


@dataclass(frozen=True)
class Comparison:
    case: Case
    ours: Result
    peers: tuple[Result, ...]
    failed_peers: tuple[str, ...]

    @property
    def rival(self) -> Result | None:
        accurate = [peer for peer in self.peers if (peer.quality.residual or 0) <= PEER_RESIDUAL]
        return min(accurate or self.peers, key=lambda peer: peer.timing.seconds, default=None)

    @property
    def ratio(self) -> float:
        if self.case.compares_objectives:
            return self.rival.quality.objective / max(self.ours.quality.objective, ROUNDING)
        return self.rival.timing.seconds / self.ours.timing.seconds

    @property
    def objective_gap(self) -> float | None:
        """Ours less the rival's, relative: negative where ours is better."""
        ours, theirs = self.ours.quality.objective, self.rival and self.rival.quality.objective
        return None if ours is None or theirs is None else (ours - theirs) / max(1, abs(theirs))

    @property
    def wrong(self) -> bool:
        # A peer gains a little objective by missing its targets. Written with `<=` so that NaN is wrong.
        allowed_gap = OUR_RESIDUAL + 100 * ((self.rival and self.rival.quality.residual) or 0)
        allowed = self.case.most_residual or OUR_RESIDUAL
        return not ((self.ours.quality.residual or 0) <= allowed and (self.objective_gap or 0) <= allowed_gap)

    @property
    def shortfalls(self) -> list[str]:
        case, ours = self.case, self.ours
        missed = {
            "WRONG ANSWER": self.wrong,
            "too far off" if case.compares_objectives else "too slow": (
                self.ratio < case.goal if self.rival else ours.timing.seconds > case.seconds_goal
            ),
            "too much memory": case.memory_goal_bytes and ours.timing.peak_bytes > case.memory_goal_bytes,
            "less accurate": case.must_match_accuracy
            and ours.quality.residual > max(self.rival.quality.residual, ROUNDING),
        }
        return [reason for reason, applies in missed.items() if applies]


def summarise(measurements: Sequence[Measurement]) -> Measurement:
    return Measurement(
        statistics.median(run.seconds for run in measurements), max(run.peak_bytes for run in measurements)
    )


def compare(case: Case, output: Path, runs: int) -> Comparison:
    def run(side: Side) -> Measurement:
        return measure(side.command, output, side.exit_code)

    def warm_up_and_check(side: Side) -> Quality:
        """This run caches bytecode and input files, so its time does not count."""
        run(side)
        return side.check(output)

    qualities = {case.ours: warm_up_and_check(case.ours)}
    failed_peers = []
    for peer in case.peers:
        try:
            qualities[peer] = warm_up_and_check(peer)
        except Failure as failure:
            failed_peers.append(f"{peer.name} failed ({failure})")
    if len(failed_peers) == len(case.peers) and not case.seconds_goal:
        raise Failure("; ".join(failed_peers))

    # Taking turns spreads any drift in the machine's speed over all sides.
    rounds = [{side: run(side) for side in qualities} for _ in range(runs)]
    ours, *peers = (
        Result(side.name, summarise([turn[side] for turn in rounds]), quality) for side, quality in qualities.items()
    )
    return Comparison(case, ours, tuple(peers), tuple(failed_peers))
