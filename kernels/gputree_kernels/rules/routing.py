"""Sends a value to a branch, in training and in prediction."""

from typing import Any, NamedTuple

from ..arithmetic import select
from ..compiling import Int64s, compiled, int64, record
from ..primitives import unsigned
from ..records import EVERY_BRANCH, Node

BRANCH_BITS = 32
_BRANCH_MASK = 2**BRANCH_BITS - 1


@record
class Test(NamedTuple):
    cut: int  # the largest key that takes branch 0, unless categories are listed
    missing_branch: int
    first_listed: int
    n_listed: int


@compiled
def listing(category: Any, branch: Any) -> Any:
    """An entry of a node's list, which sorts as its category does. Works on arrays too."""
    return category << BRANCH_BITS | branch


@compiled
def test_of(node: Node) -> Test:
    """While growing, a row that goes down every branch is given the one after the last."""
    missing_branch = node.missing_branch
    if missing_branch == EVERY_BRANCH:
        missing_branch = node.n_children
    return Test(node.cut, missing_branch, node.first_listed, node.n_listed)


@compiled
def threshold_branch(value: Any, threshold: Any, is_missing: bool, missing_branch: int) -> int:
    return select(is_missing, missing_branch, int64(value > threshold))


@compiled
def branch_of(test: Test, listed: Int64s, key: int, is_missing: bool) -> int:
    if test.n_listed == 0:
        return threshold_branch(key, test.cut, is_missing, test.missing_branch)
    low, size = test.first_listed, test.n_listed
    while size > 1:
        half = size >> 1
        low += select(listed[unsigned(low + half)] >> BRANCH_BITS <= key, half, 0)
        size -= half
    found = listed[unsigned(low)]
    return select(found >> BRANCH_BITS == key, found & _BRANCH_MASK, test.missing_branch)
