"""The tasks that run on a Dask worker, and the place that they share there."""

import functools
import threading
import traceback
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import cloudpickle
import distributed
import numpy as np

from gputree.backends.shelf import Shelf, Spill, with_arrays
from gputree.backends.spread import Name, Place, Step
from gputree.memory import SHELF_SHARE, naming_exhausted_memory
from gputree.table.placement import to_host


class WorkerLostError(RuntimeError):
    """A Dask worker stopped while it held rows of a fit."""


def lost(worker: str) -> WorkerLostError:
    return WorkerLostError(
        f"The Dask worker {worker} stopped during the fit, and its rows went with it. Its log says "
        "why; lack of memory is the usual cause. Fit again once the cluster has recovered."
    )


class Sealed:
    """Dask looks inside lists and tuples, for tasks and for things to serialise apart."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Zeros(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class _WorkersPlace(Place):
    def __init__(self, n_threads: int, limit: int | None) -> None:
        super().__init__(shelf=Shelf(SHELF_SHARE * limit) if limit else None)
        self.n_threads, self.n_rounds = n_threads, 0
        self.loading, self.spill = threading.Lock(), Spill()


_PLACES: "WeakValueDictionary[tuple[str, str], _WorkersPlace]" = WeakValueDictionary()


def open_place(key: str, request: Sealed, limit: int | None) -> _WorkersPlace:
    """Dask keeps the result as an actor: in this process, and until the client lets go or dies."""
    worker = distributed.get_worker()
    place = _PLACES[key, worker.address] = _WorkersPlace(worker.state.nthreads, limit)
    place.put(request.value[0], [])
    return place


def _task(function: Callable[..., Sealed]) -> Callable[..., Sealed]:
    """Dask keeps a failed task's traceback, which must not keep the place."""

    @functools.wraps(function)
    def run(*arguments: Any) -> Sealed:
        try:
            with naming_exhausted_memory():
                return function(*arguments)
        except Exception as error:
            traceback.clear_frames(error.__traceback__)
            raise

    return run


def _place(key: str) -> _WorkersPlace:
    address = distributed.get_worker().address
    if (place := _PLACES.get((key, address))) is None:
        raise lost(address)
    return place


@_task
def load(key: str, request: Sealed, number: int, *part: Any) -> Sealed:
    (name, read), place = request.value, _place(key)
    if piece := read(number, part):
        with place.loading:
            place.add(name, piece, place.spill)
    return Sealed(None)


@_task
def serve(key: str, n_rounds: int, requests: Sealed) -> Sealed:
    place, answer = _place(key), None
    place.spill.close()
    place.n_rounds += 1
    if place.n_rounds != n_rounds:  # it was restarted, or Dask ran a task twice
        raise lost(distributed.get_worker().address)
    for method, *arguments in map(cloudpickle.loads, requests.value):
        result = method(place, *arguments)
        answer = answer if result is None else result
    return Sealed(with_arrays(to_host, answer))


def fold(place: Place, name: Name, step: Step[Any], into: Any, arguments: Sequence[Any]) -> Any:
    device = place.device
    with device.selected():
        into = (
            device.xp.zeros(*into) if isinstance(into, Zeros) else with_arrays(device.upload, into)
        )
        place.map(name, step, [arguments[0], into, *arguments[1:]])
    return into


@_task
def pick(key: str, number: int, index: int) -> Sealed:
    return Sealed(_place(key).items(Name(number), index))


@_task
def finish_job(key: str, request: Sealed, picked: list[Sealed]) -> Sealed:
    (finish, job), device = request.value, _place(key).device
    with device.selected():
        return Sealed(finish(device, [item for own in picked for item in own.value], job))
