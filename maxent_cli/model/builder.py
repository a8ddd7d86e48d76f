"""A problem file to a model, with every independent error found on the way."""

import copyreg
from collections.abc import Mapping
from dataclasses import replace

from maxent_cli.diagnostics import Findings, Position, ProblemError, invalid, suggestion
from maxent_cli.limits import collector_paused
from maxent_cli.model.binding import Binding
from maxent_cli.model.combinations import refuse_clashing_keys, refuse_doubly_fixed
from maxent_cli.model.constraints.claims import Claim
from maxent_cli.model.constraints.constraint_set import ConstraintSet, Group
from maxent_cli.model.constraints.free_total import with_means_as_ratios
from maxent_cli.model.constraints.spreads import with_spreads_centred
from maxent_cli.model.constraints.unmoved import refuse_if_nothing_moves
from maxent_cli.model.evaluation.look_alikes import warn_of_look_alikes
from maxent_cli.model.evaluation.names import Names
from maxent_cli.model.evaluation.possible_values import possible_values
from maxent_cli.model.model import Model
from maxent_cli.model.reading import Reading, check_syntax_alone
from maxent_cli.model.sources.data import Data
from maxent_cli.model.sources.sources import Sources
from maxent_cli.model.sources.table_cache import TableCache
from maxent_cli.model.support.kinds import Rows, Support
from maxent_cli.problem.nodes import Text
from maxent_cli.problem.validation import ProblemFile

# The errors that stand whatever `where` and `prior` come to.
_OF_WORDING = ("syntax", "unknown-name", "unknown-label", "not-constant", "not-linear", "name-clash", "domain", "type")


def build_model(
    file: ProblemFile,
    tables: TableCache,
    params: Mapping[str, Text],
    support: str | None = None,
    data: str | None = None,
) -> Model:
    """`params` override the file's, and `support` and `data` are tables that replace its own."""
    if file.problem.each is not None:
        raise invalid("unsupported", "`each` makes many problems, and this command works on one", file.position("each"))
    return bind(Binding(file, tables, params, support, data))


def rebind(model: Model, params: Mapping[str, Text]) -> Model:
    """The same problem with some params changed. Its tables, and its support if that stays the same, are shared."""
    return bind(replace(model.binding, params={**model.binding.params, **params}))


@collector_paused()
def bind(binding: Binding) -> Model:
    file, params = binding.file, binding.params
    problem, findings = file.problem, Findings()
    findings.add(*file.errors)
    for name in params.keys() - problem.params.keys():
        hint = suggestion(name, problem.params) or "declare it under `params`"
        raise invalid("unknown-name", f"the problem has no param `{name}`", Position(file.document.position.file), hint)
    names = Names({**problem.params, **params}, problem.features, findings, binding.zone)
    refuse_clashing_keys(file, findings)
    sources = Sources(binding, names)
    try:
        outcomes, sample = sources.read(problem.where, problem.prior, findings)
    except ProblemError as error:
        findings.add(*error.diagnostics)
        _check_wording(file, sources, names, findings)
        findings.raise_errors()
        raise
    return _model(binding, sources, names, outcomes, sample, findings)


copyreg.pickle(Model, lambda model: (bind, (model.binding,)))


def _check_wording(file: ProblemFile, sources: Sources, names: Names, findings: Findings) -> None:
    """The support has failed, but may stand without `where` and `prior`, which is enough to resolve names."""
    check_syntax_alone(file.problem, findings)
    found = Findings()
    with found.gathering():
        reading = Reading(file, sources, names, *sources.read(None, None, findings), found)
        for text in (file.problem.where, file.problem.prior):
            with found.gathering():
                reading.rehearse(sources.tree(text))
    findings.add(*(each for each in found if each.code in _OF_WORDING))


def _model(
    binding: Binding, sources: Sources, names: Names, support: Support, data: Data | None, findings: Findings
) -> Model:
    file = binding.file
    names.possible_values = lambda tree: possible_values(tree, support, names)
    if data:
        data.support = support
    problem, read = file.problem, Reading(file, sources, names, support, data, findings)
    findings.raise_errors()
    if isinstance(support, Rows):
        trees = (*read.claimed_trees, *read.queries.values(), support.where, support.prior)
        warn_of_look_alikes(filter(None, trees), support.table, names, findings)
        if data and sources.is_data_named and not (data.was_used or _observes(read, names)):
            raise invalid(
                "ignored-key", "nothing uses `data`", data.position, "use it through `observed`, or remove it"
            )
    both = with_spreads_centred(ConstraintSet(read.constraints + read.candidates), support, findings)
    both = _regularized(both, file, names, support, data)
    stated, offered = (
        replace(both, groups=both.groups[part], covered=both.covered[part])
        for part in (slice(len(read.constraints)), slice(len(read.constraints), None))
    )
    refuse_doubly_fixed(stated, support)
    stated = with_means_as_ratios(stated, support, file.position("total")) if problem.is_total_free else stated
    if data and not (read.candidates or read.ratio_limits or problem.statistics != "boltzmann"):
        refuse_if_nothing_moves(read.listing, support, data, names)
    return Model(
        binding, names, support, stated, offered, read.queries, read.expectations, data,
        names.total(), read.total_position, read.ratio_limits, problem.statistics, tuple(findings), read.query_copies,
        read.listing.balances, read.tuning,
    )  # fmt: skip


def _observes(read: Reading, names: Names) -> bool:
    """Through a feature, which is not evaluated until the model is laid out."""
    return any(node.is_call("observed") for node in names.nodes(*read.claimed_trees))


def _regularized(
    constraints: ConstraintSet, file: ProblemFile, names: Names, support: Support, data: Data | None
) -> ConstraintSet:
    written = file.problem.regularize
    if written is None:
        return constraints
    covered = tuple(group.is_observed and not _is_intercept(group, names, support) for group in constraints.groups)
    if not any(covered) or data is None:
        hint = "it covers the targets that are `observed`, except a conditional model's on the outcome alone"
        raise invalid("ignored-key", "`regularize` has nothing to cover", file.position("regularize"), hint)
    l1, l2 = (names.amount(text, "a penalty") / data.total if text else 0.0 for text in (written.l1, written.l2))
    return replace(constraints, l1=l1, l2=l2, covered=covered)


def _is_intercept(group: Group, names: Names, support: Support) -> bool:
    if not support.is_conditional:
        return False
    trees = [part.tree for part in (group.formulas() if isinstance(group, Claim) else group.cells.keys)]
    return set(names.variables_in(support.space.points, *trees)) <= set(support.variables)
