"""Whether a proof that holds at a rule's nodes holds on the whole domain."""

import numpy as np

from maxent_cli.backends.enumeration.feasibility.certificates import refutes
from maxent_cli.backends.enumeration.layout import Layout
from maxent_cli.backends.formula import columns_at
from maxent_cli.backends.quadrature import settings
from maxent_cli.backends.quadrature.domain.exponent import Exponent
from maxent_cli.backends.quadrature.domain.integrals import plain_rule
from maxent_cli.backends.quadrature.integration.nodes import Nodes
from maxent_cli.backends.quadrature.search.mesh import Mesh
from maxent_cli.backends.quadrature.search.random_search import highest_points
from maxent_cli.solver.arrays import ROUNDING, Floats, Mask


def counterexamples(mesh: Mesh, nodes: Nodes, layout: Layout, directions: tuple[Floats, ...]) -> Nodes:
    """Points that score higher along a direction than the constraints demand, on the face of those before it."""
    continuum, faces = mesh.continuum, list[tuple[Floats, float]]()
    for direction in directions:
        ends = layout.program.targets.ends(direction)
        before = Exponent(mesh.model, continuum, layout.centres, direction, 0.0, tuple(faces))
        used = np.any([direction, *(earlier for earlier, _ in faces)], axis=0)

        def excess(
            points: Nodes,
            direction: Floats = direction,
            ends: Floats = ends,
            before: Exponent = before,
            used: Mask = used,
        ) -> Floats:
            scope = continuum.scope(points)
            columns = columns_at(mesh.model, layout.centres, scope, used)
            noise = (
                settings.SCORE_ROUNDINGS
                * ROUNDING
                * (np.abs(direction) @ (np.abs(columns) + np.abs(layout.centres + ends)[:, None]))
            )
            possible = (continuum.log_prior(scope) > -np.inf) & before.stays(columns)
            return np.where(possible, direction @ columns - direction @ ends - noise, -np.inf)

        points, heights = highest_points(continuum, mesh.windows, nodes, excess)
        if heights[0] > 0:
            return points.take(heights > 0)
        faces.append((direction, float(direction @ ends)))
    return nodes.take(slice(0))


def is_refuted_on_finer_rules(mesh: Mesh, directions: tuple[Floats, ...]) -> bool:
    """With a limit on each outcome a proof is an integral, so it has to hold on much finer and wider rules too."""
    order = settings.PROVING_ORDER[len(mesh.windows)]
    rules = (
        plain_rule(mesh.continuum, mesh.break_points, mesh.seed_axes(width), order) for width in settings.LIMIT_WIDTHS
    )
    return len(directions) == 1 and all(refutes(mesh.lay_out(nodes).program, directions[0]) for nodes in rules)


def has_volume(mesh: Mesh, nodes: Nodes, exponent: Exponent) -> bool:
    """Whether a face is more than some isolated points or a surface, on which there is no density."""
    continuum = mesh.continuum

    def stays(moved: Nodes) -> Mask:
        return exponent.stays(columns_at(mesh.model, exponent.centres, continuum.scope(moved)))

    steps = np.array([[settings.THINNEST_FACE * window.finest] for window in mesh.windows])
    return bool(continuum.has_room(nodes, steps, stays).any())
