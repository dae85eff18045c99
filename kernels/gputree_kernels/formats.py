"""The formats that a fit's statistics can take. Kernels are compiled for each."""

from typing import NamedTuple


class TwoClasses(NamedTuple):
    width: int = 4
    n_limbs: int = 1


class ManyClasses(NamedTuple):
    width: int
    n_limbs: int = 1


class Moments(NamedTuple):
    width: int = 4
    n_limbs: int = 1


class WideClasses(NamedTuple):
    width: int
    n_limbs: int


class WideMoments(NamedTuple):
    width: int
    n_limbs: int


InRegisters = TwoClasses | Moments
InMemory = ManyClasses | WideClasses | WideMoments
Narrow = TwoClasses | ManyClasses | Moments
Wide = WideClasses | WideMoments
type StatsFormat = Narrow | Wide
