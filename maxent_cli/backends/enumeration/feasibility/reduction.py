"""Facial reduction (Borwein and Wolkowicz 1981): the faces that a program is known to lie in, and finding the next."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, reduce

import numpy as np

from maxent_cli.backends.enumeration.feasibility.certificates import exposed_face, lifted, refutes
from maxent_cli.backends.enumeration.feasibility.faces import carrying_outcomes, face_from_drift, may_hide_a_face
from maxent_cli.backends.enumeration.feasibility.linear import LinearFailure, LinearProgram
from maxent_cli.backends.enumeration.feasibility.moment_ranges import MomentRanges
from maxent_cli.backends.enumeration.oracle import OutcomeRun
from maxent_cli.backends.enumeration.program import Face, Program
from maxent_cli.solver.arrays import Floats, Mask
from maxent_cli.solver.newton.stopping import Ending

# A smaller face, or a direction that refutes the program on the present one.
Finding = Face | Floats | None


class FacialReduction:
    def __init__(self, whole: Program) -> None:
        self.whole = self.program = whole
        self.faces: list[Face] = []
        # This many faces, from the first, hold exactly: a target is the very end of its feature's range.
        # The others hold only to rounding, so they may have taken a tiny probability for 0.
        self._exact = 0
        # The columns that may force a face.
        self._eligible = np.ones(whole.features.count, bool)
        self._has_second_chance = True

    def stand_on(self, faces: list[Face]) -> None:
        self.faces, self.program = faces, reduce(Program.on, faces, self.whole)

    def plain_finding(self) -> Finding:
        """What each moment's own range shows."""
        program, ranges = self.program, MomentRanges.of(self.program)
        forcing = ranges.forcing(program) * self._eligible
        if (refutation := self._first_to_refute(ranges.first_beyond(program), forcing)) is not None:
            return refutation
        if program.region.is_simplex and (
            face := exposed_face(program, forcing * ranges.is_exactly_at_an_end(program))
        ):
            self._exact += self._exact == len(self.faces)
            return face
        return exposed_face(program, forcing)

    def diagnosis(self, run: OutcomeRun) -> Finding:
        """What explains why Newton's method faltered."""
        program, targets = self.program, self.program.targets
        if run.ending != Ending.CONVERGED:
            guesses = (targets.admissible(guess * targets.hard) for guess in (run.point.multipliers, run.last_step))
            if (refutation := self._first_to_refute(*guesses)) is not None:
                return refutation
            if run.ending == Ending.SEPARATED and (
                face := exposed_face(program, run.point.multipliers * self._eligible)
            ):
                return face
        elif not may_hide_a_face(program, run):
            return None
        linear = cache(lambda: LinearProgram(program, run.point.scores))
        for among in self._suspects(self._eligible):
            if face := face_from_drift(program, run, among):
                return self._unless_overshot(face)
            with suppress(LinearFailure):
                if (found := _finding_of(linear(), among)) is not None:
                    return self._unless_overshot(found) if isinstance(found, Face) else found
        return None

    def _unless_overshot(self, face: Face) -> Finding:
        """Targets may lie beyond a face by as little as a rare event."""
        tilted = MomentRanges.of(self.program).against_rare_events(self.program, face.direction)
        return tilted if (tilted != face.direction).any() and refutes(self.program, tilted) else face

    def finding_once_settled(self, run: OutcomeRun) -> Finding:
        """After rare events have met their targets, only a true boundary drifts. So all columns get one more chance."""
        suspects = list(self._suspects(self._eligible))
        if self._has_second_chance and not self._eligible.all():
            suspects += self._suspects(np.ones(len(self._eligible), bool))
            self._has_second_chance = False
        program = self.program
        # A face that had to be given up is a sign of a rare event too.
        has_rare_events = (
            program.region.is_simplex and (MomentRanges.of(program).is_near_an_end(program) | ~self._eligible).any()
        )
        guesses = (carrying_outcomes(program, run.point.state.p), None) if has_rare_events else (None,)
        faces = (face_from_drift(program, run, among, staying) for staying in guesses for among in suspects)
        return next(map(self._unless_overshot, filter(None, faces)), None)

    def _suspects(self, among: Mask) -> Iterator[Mask]:
        """A rare event looks like a boundary, and hides a true one. Any face without it is a face with it."""
        if (among & (rare := MomentRanges.of(self.program).is_near_an_end(self.program))).any():
            yield among & ~rare
        yield among

    def _first_to_refute(self, *directions: Floats) -> Floats | None:
        return next((each for each in directions if each.any() and refutes(self.program, each)), None)

    def gives_up_a_starving_face(self) -> bool:
        """A face that is only nearly forced passes for met, but must not leave a condition with no outcomes."""
        program, faces, targets = self.program, self.faces, self.whole.targets
        if len(faces) == self._exact or not np.any(targets.is_worst_case):
            return False
        zeros = np.zeros(program.features.count)
        is_starved = targets.is_worst_case & (program.features.deviations(program.region.inner_point(), zeros) == 0)
        for depth in range(self._exact, len(faces)) if is_starved.any() else ():
            self.stand_on(faces[:depth])
            # The rounding of a conditional target is worth nothing where its condition has no probability.
            strict = self.program.with_targets(replace(self.program.targets, radius=targets.rounding * ~is_starved))
            face = exposed_face(strict, faces[depth].direction)
            if face is None or refutes(strict.on(face), -face.direction):
                self._exclude(faces[depth], is_starved)
                return True
        self.stand_on(faces)
        return False

    def _exclude(self, face: Face, suspects: Mask) -> None:
        """From forcing a face: these suspects, or all of this face's columns if it has none of them."""
        columns = face.direction != 0
        self._eligible &= ~(columns & suspects if (columns & suspects).any() else columns)

    def proof_from(self, refutation: Floats) -> tuple[Floats, ...] | None:
        """The exact faces' directions, and a certificate on those. Failing that, gives up the face that is to blame."""
        for depth in reversed(range(self._exact, len(self.faces))):
            face = self.faces[depth]
            self.stand_on(self.faces[:depth])
            if (certificate := lifted(self.program, face, refutation)) is None:
                with suppress(LinearFailure):
                    certificate = LinearProgram(self.program).clash()
            if certificate is None:
                self._exclude(face, refutation != 0)
                return None
            refutation = certificate
        return (*(face.direction for face in self.faces), refutation)

    def retreat(self) -> bool:
        """To the exact faces, for good. False if there are no others."""
        if len(self.faces) == self._exact:
            return False
        self.stand_on(self.faces[: self._exact])
        self._eligible[:] = self._has_second_chance = False
        return True


def _finding_of(linear: LinearProgram, among: Mask) -> Finding:
    if (refutation := linear.clash()) is not None:
        return refutation
    # A miss that is too small for the linear program to see may still be more than rounding.
    direction = linear.tightest_direction(among)
    return direction if refutes(linear.program, direction) else exposed_face(linear.program, direction)
