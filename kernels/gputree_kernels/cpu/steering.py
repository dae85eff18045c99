"""The host's part of a level, whichever processor holds the rows: a few steps for each node."""

from .. import fields as at
from ..compiling import Array, compiled
from ..primitives import Team
from ..rules.choice import draw_features
from ..rules.nodes import open_children, settle
from ..rules.scoring import Rules


@compiled
def draw_for_nodes(index: int, team: Team, rules: Rules, nodes: Array, candidates: Array) -> None:
    draw_features(rules, nodes[index], candidates[index])


@compiled
def open_families(
    index: int, team: Team, rules: Rules, nodes: Array, tallies: Array, children: Array
) -> None:
    node = nodes[index]
    if node[at.KIND] != at.LEAF:
        family = children[node[at.FIRST_CHILD] : node[at.FIRST_CHILD] + node[at.N_CHILDREN]]
        open_children(rules, node, tallies[index], family)


@compiled
def settle_nodes(index: int, team: Team, rules: Rules, nodes: Array) -> None:
    settle(rules, nodes[index])
