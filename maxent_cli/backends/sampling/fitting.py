"""Finding λ by damped Newton steps on persistent chains (Younes 1989), in rounds that lengthen as it closes in."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from maxent_cli.backends.sampling import settings
from maxent_cli.backends.sampling.gibbs import Run
from maxent_cli.backends.sampling.program import Program, batch_errors
from maxent_cli.backends.sampling.steps import Stepper
from maxent_cli.records import frozen
from maxent_cli.solver.arrays import Floats, Mask


class Visit(NamedTuple):
    """A point on the way, with the share of the Newton step that led to it."""

    multipliers: Floats
    means: Floats
    step: float | None
    # log Z, which is known only afterwards.
    value: float = math.nan


@frozen
class _Round:
    multipliers: Floats
    run: Run
    # Columns × batches.
    means: Floats
    gaps: Floats
    # The data's standard errors.
    errors: Floats
    # Both in those, as a root mean square.
    miss: float
    noise: float


class Fitting:
    def __init__(
        self, program: Program, start: Floats | None, random: np.random.Generator, progress: Callable[[str], None]
    ) -> None:
        self._program, self._random, self._progress = program, random, progress
        gibbs, count = program.gibbs, program.columns.count
        self.multipliers = np.zeros(count) if start is None else program.targets.admissible(start) * program.varies
        uniform = np.where(program.allowed.cells[program.levels], 0.0, -np.inf)
        self.chains = gibbs.chains(gibbs.independent(uniform, gibbs.chain_count, random))
        self.sweeps, self.path = settings.FIRST_SWEEPS, list[Visit]()
        # The last step's share of Newton's, and the last round's noise.
        self.step: float | None = None
        self.noise, self._length, self._spent = math.inf, 0.0, 0.0
        self._is_cold, self._damping, self._forecast = start is None, settings.LEAST_DAMPING, math.inf

    @property
    def has_budget(self) -> bool:
        return self._spent + self._round_work <= settings.BUDGET

    @property
    def _round_work(self) -> float:
        return self.sweeps * len(self.chains) * self._program.gibbs.work

    def improve(self, noise: float) -> Run:
        """Until a round's noise is this small, in standard errors of the data, or will not get so. Gives the last."""
        program, columns = self._program, self._program.columns
        if self._is_cold:
            # From the best independent model: any other start may lie across a phase transition from the answer.
            joint = columns.column_of_piece[columns.table_of_piece >= len(program.scopes.sizes)]
            alone = program.varies & (np.bincount(joint, minlength=columns.count) == 0)
            self._settle(alone, max(math.sqrt(len(program.scopes.sizes)) / 2, settings.RADIUS))
            self._is_cold, self._damping = False, settings.LEAST_DAMPING
        before = math.inf
        while True:
            last, has_settled = self._settle(program.varies, settings.RADIUS)
            is_enough = last.noise <= noise and self._round_work >= settings.LEAST_WORK
            is_futile = self.sweeps >= settings.PATIENT_SWEEPS and (
                not has_settled or last.noise > settings.LEAST_GAIN * before
            )
            if (is_enough and has_settled) or is_futile or self.sweeps >= settings.MOST_SWEEPS or not self.has_budget:
                self._step_from(last, program.varies, settings.RADIUS, settings.LAST_DAMPING)
                return last.run
            self._step_from(last, program.varies, settings.RADIUS)
            self.sweeps, before = 2 * self.sweeps, last.noise

    def _settle(self, movable: Mask, radius: float) -> tuple[_Round, bool]:
        """Rounds of one length, until noise is all that is left of the miss."""
        reach, here = radius, self._round(movable)
        for _ in range(max(settings.MOST_ROUNDS * settings.FIRST_SWEEPS // self.sweeps, settings.FEWEST_ROUNDS)):
            if here.miss**2 <= settings.SETTLED * here.noise**2:
                return here, True
            if not self.has_budget:
                break
            self._step_from(here, movable, reach)
            there = self._round(movable)
            if self._has_overshot(here, there):
                # The chains go back too: once in another phase, they would be slow to return.
                self.multipliers, self.chains = here.multipliers, self._program.gibbs.chains(here.run.kept[:, -1])
                reach = min(reach, self._length) / 2
                there = self._round(movable)
            else:
                reach = min(reach * settings.GROWTH, radius)
            here = there
        return here, False

    def _round(self, movable: Mask) -> _Round:
        program, gibbs, multipliers = self._program, self._program.gibbs, self.multipliers
        sweep = gibbs.sweeper(program.walled(multipliers), self._random)
        for _ in range(min(math.ceil(settings.CATCHING_UP * self.sweeps), settings.MOST_CATCHING_UP)):
            sweep(self.chains)
        run = gibbs.run(sweep, self.chains, self.sweeps, settings.KEPT_SWEEPS)
        self._spent += self._round_work + settings.STEP_SWEEPS * len(self.chains) * gibbs.work
        means = program.columns.rough_means(run.shares)
        gaps = program.gaps(multipliers, means.mean(axis=1)) * movable
        errors = program.standard_errors(program.variances(run, self.chains))
        # A feature that the round never saw has no scatter, but is in doubt all the same.
        scatter = np.maximum(batch_errors(means), program.finest_steps / run.outcomes) * movable
        miss, noise = (program.root_mean_square(own / errors, multipliers, gaps) for own in (gaps, scatter))
        if miss > settings.SURPRISE * self._forecast:
            self._damping = min(
                max(self._damping, settings.SAMPLE_DAMPING) * settings.DAMPING_RISE, settings.MOST_DAMPING
            )
        else:
            self._damping = max(self._damping / settings.DAMPING_FALL, settings.LEAST_DAMPING)
        self.noise, self._forecast = noise, math.inf
        self._progress(f"fitting, step {len(self.path) + 1}: off by {miss:.1f} standard errors")
        return _Round(multipliers, run, means, gaps, errors, miss, noise)

    def _step_from(self, here: _Round, movable: Mask, reach: float, caution: float = 1.0) -> None:
        self.path.append(Visit(here.multipliers, here.means.mean(axis=1), self.step))
        stepper = Stepper(self._program, here.multipliers, here.run, movable, self._random)
        self.step, self._length = stepper.step(caution * self._damping, reach, settings.STEP)
        if self._damping >= 1:
            # Along a phase boundary the valley is curved, and a straight step ends up its side.
            stepper.step(settings.CORRECTION_DAMPING * self._damping, reach, 1.0)
        self.multipliers = stepper.multipliers
        left = self._program.root_mean_square(stepper.gaps / here.errors, here.multipliers, here.gaps)
        self._forecast = math.hypot(left, here.noise, here.noise)

    def _has_overshot(self, here: _Round, there: _Round) -> bool:
        move = there.multipliers - here.multipliers
        doubt = settings.OVERSHOOT * float(batch_errors(move @ there.means))
        return bool(there.gaps @ move > settings.OVERSHOOT * abs(here.gaps @ move) + doubt)
