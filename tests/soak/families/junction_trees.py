"""Small grids solved by elimination, and judged by enumeration, with which it shares no sum."""

from collections.abc import Iterator

import numpy as np

import maxent_cli
from maxent_cli.results.solution import Solution
from tests.soak.case import Case, Fault

PLACES = ("inside", "face", "beyond")
_AGREEMENT = 1e-7


class _Draft:
    """Every expression is also Python, which gives its values at all outcomes."""

    def __init__(self, seed: int, place: str) -> None:
        self.random = random = np.random.default_rng(seed)
        sizes = [2] * 13 if random.random() < 0.15 else random.choice([1, 2, 2, 2, 3, 3, 4], random.integers(3, 8))
        self.domains = {f"v{at}": (np.arange(size) - random.integers(2)).tolist() for at, size in enumerate(sizes)}
        self.columns = dict(zip(self.domains, np.meshgrid(*self.domains.values(), indexing="ij"), strict=True))
        self.mapping = {"support": self.domains}
        self.p = np.exp(sum(random.normal(0, 0.4) * self.values(self.term()) for _ in range(5)))
        if random.random() < 0.3:
            self.mapping["where"] = " and ".join(self._removing() for _ in range(random.integers(1, 3)))
        if random.random() < 0.4:
            factors = f"exp({self.sum()})", f"(3 + {self.name()})", f"2^({self.sum()})", f"1 / (1 + {self.name()}^2)"
            self.mapping["prior"] = " * ".join(random.choice(factors, 2))
        if place == "face" and random.random() < 0.5:
            self.p = self.p * self._few_outcomes()
        elif place == "face":
            self._removing()
        self.p = self.p / self.p.sum()

    def _few_outcomes(self) -> np.ndarray:
        kept = np.zeros(self.p.size)
        kept[self.random.choice(np.flatnonzero(self.p), self.random.integers(2, 12))] = 1
        return kept.reshape(self.p.shape)

    def _removing(self) -> str:
        event = self.event()
        if not (p := self.p * (1 - self.values(event))).any():
            return "v0 = v0"
        self.p = p
        return f"not ({event})"

    def values(self, text: str) -> np.ndarray:
        python = text.replace("^", "**").replace(" = ", " == ").replace(") and (", ") & (")
        return 1.0 * eval(python, {"abs": np.abs}, self.columns)

    def names(self, count: int) -> list[str]:
        return self.random.choice(list(self.domains), count, replace=False).tolist()

    def name(self) -> str:
        return self.names(1)[0]

    def event(self) -> str:
        first, second = self.names(2)
        one, other = (f"({name} = {self.random.choice(self.domains[name])})" for name in (first, second))
        return self.random.choice([one, f"{one} and {other}", f"({first} > {second})"])

    def term(self) -> str:
        a, b, c = self.names(3)
        return self.random.choice([a, f"{a} * {b}", f"{a} * {b} * {c}", f"abs({a} - {b})", f"{a} * ({b} + {c})"])

    def sum(self) -> str:
        return " + ".join(f"{self.random.choice([1, 1, -1, 0.5])} * {self.term()}" for _ in range(3))

    def mean(self, text: str) -> float:
        return float((self.p * self.values(text)).sum())

    def margin(self, shift: float) -> dict:
        first, second = self.names(2)
        cells = {
            one: {two: self.mean(f"({first} = {one}) and ({second} = {two})") for two in self.domains[second]}
            for one in self.domains[first]
        }
        if shift:
            held = [(one, two) for one in cells for two in cells[one] if cells[one][two]]
            (one, two), (to, too) = held[0], held[-1]
            moved, cells[one][two] = cells[one][two] * min(shift, 1), cells[one][two] * (1 - min(shift, 1))
            cells[to][too] += moved
        leeway = [{}, {}, {}, {}, {"within": 0.01}, {"sigma": 0.1}][self.random.integers(6)]
        return {"margin": [first, second], "target": cells} | leeway

    def statement(self, shift: float) -> str:
        random, event = self.random, self.event()
        feature = random.choice([self.term(), self.sum(), f"({' + '.join(self.domains)})^2"], p=[0.55, 0.4, 0.05])
        target = self.mean(feature) + shift
        forms = [f"E[{feature}] = {target}"] * 4 + [
            f"E[{feature}] >= {target}",
            f"E[{feature}] = {target} +- 0.05",
            f"E[{feature}] ~ normal({target + 0.1}, 0.3)",
            f"P({event}) = {min(self.mean(event), 1)}",
        ]
        if chance := self.mean(event):
            given = float((self.p * self.values(event) * self.values(feature)).sum()) / chance + shift
            forms += [f"E[{feature} | {event}] = {given}", f"E[{feature} | {event}] <= {given}"]
        return str(random.choice(forms))

    def queries(self) -> dict[str, str]:
        every, some = " + ".join(self.domains), self.sum()
        events = [f"{name} >= {values[-1]}" for name, values in self.domains.items()]
        texts = (
            f"E[{self.term()}]", f"P({self.event()} | {self.event()})", f"Var[{every}]", f"Cov[{every}, {some}]",
            f"E[{some} | {self.event()}]", f"Var[{every} | {self.event()}]", f"P({' and '.join(events)})",
            f"P({' or '.join(events)})", f"P({every} <= 1)", f"E[abs({every}) | {self.event()}]",
            f"E[{' * '.join(f'({name} - 0.3)' for name in self.domains)}]", f"E[exp(({every}) / 3)]",
            f"E[{self.name()} * ({every})^2]", f"E[log({(name := self.name())}) if {name} > 0 else {some}]",
            f"E[1 / {self.name()}]", f"cvar({every}, 0.83)", f"entropy({', '.join(self.names(2))})",
        )  # fmt: skip
        return {f"q{at}": text for at, text in enumerate(texts)}


def grid(seed: int, place: str | None = None) -> Case:
    place = place or PLACES[seed % len(PLACES)]
    draft = _Draft(seed, place)
    random, count = draft.random, draft.random.integers(1, 8)
    shifts = [float(random.choice([0, 0, 1e-4, 0.3, 2])) if place == "beyond" else 0.0 for _ in range(count)]
    share = random.choice([0, 0.5, 1])
    constraints = [(draft.margin if random.random() < share else draft.statement)(shift) for shift in shifts]
    if random.random() < 0.1:
        constraints.append(f"lambda[{draft.name()}^3 + {draft.term()}] = 0.2")
    mapping = draft.mapping | {"constraints": constraints, "queries": draft.queries()}
    label = f"{len(draft.domains)} variables, {place}"
    return Case(label, mapping, lambda found: _faults(found, maxent_cli.solve(mapping)), {"backend": "elimination"})


def _figures(solution: Solution) -> dict[str, float | None]:
    figures = {name: query.value for name, query in solution.queries.items()}
    figures |= {f"achieved {at}": value for at, value in enumerate(solution.constraints.achieved.tolist())}
    figures |= {"entropy": solution.entropy.nats, "uniform": solution.entropy.uniform.nats, "kl": solution.kl.nats}
    return figures | {name: getattr(solution.weights, name) for name in ("ess", "max_ratio", "outcomes")}


def _faults(ours: Solution, theirs: Solution) -> Iterator[Fault]:
    if theirs.status == "not_converged":
        return
    if ours.status != theirs.status:
        kinds = {"solved": "wrong solved", "infeasible": "wrong infeasible", "not_converged": "not_converged"}
        yield Fault(kinds.get(ours.status, "internal error"), f"{ours.diagnostics[:1]}, against {theirs.status}")
    elif ours.status == "solved":
        if ours.boundary != theirs.boundary:
            yield Fault("wrong boundary")
        expected = _figures(theirs)
        for name, value in _figures(ours).items():
            if not np.isclose(*np.array([value, expected[name]], float), _AGREEMENT, _AGREEMENT, equal_nan=True):
                yield Fault("wrong solved", f"{name} is {value}, against {expected[name]}")
    elif ours.status == "infeasible" and ours.conflict.constraints == theirs.conflict.constraints:
        ends = np.array([[each.conflict.low, each.conflict.high] for each in (ours, theirs)], float)
        if (np.abs(ends[0] - ends[1]) > 1e-6).any():
            yield Fault("wrong range", str(ends.tolist()))
