"""The tasks that run on a Dask worker, and the executor that they share there."""

import functools
import threading
import traceback
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import cloudpickle
import distributed
import numpy as np

from gputree.executors.local import LocalExecutor
from gputree.executors.sharded import Handle, Step
from gputree.executors.tiers import Spill, Tiers, with_arrays
from gputree.memory import RESIDENT_SHARE, naming_exhausted_memory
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


class _WorkersExecutor(LocalExecutor):
    def __init__(self, n_threads: int, limit: int | None) -> None:
        super().__init__(tiers=Tiers(RESIDENT_SHARE * limit) if limit else None)
        self.n_threads, self.n_rounds = n_threads, 0
        self.loading, self.spill = threading.Lock(), Spill()


_EXECUTORS: "WeakValueDictionary[tuple[str, str], _WorkersExecutor]" = WeakValueDictionary()


def open_executor(key: str, request: Sealed, limit: int | None) -> _WorkersExecutor:
    """Dask keeps the result as an actor: in this process, and until the client lets go or dies."""
    worker = distributed.get_worker()
    executor = _EXECUTORS[key, worker.address] = _WorkersExecutor(worker.state.nthreads, limit)
    executor.put(request.value[0], [])
    return executor


def _task(function: Callable[..., Sealed]) -> Callable[..., Sealed]:
    """Dask keeps a failed task's traceback, which must not keep the executor."""

    @functools.wraps(function)
    def run(*arguments: Any) -> Sealed:
        try:
            with naming_exhausted_memory():
                return function(*arguments)
        except Exception as error:
            traceback.clear_frames(error.__traceback__)
            raise

    return run


def _executor(key: str) -> _WorkersExecutor:
    address = distributed.get_worker().address
    if (executor := _EXECUTORS.get((key, address))) is None:
        raise lost(address)
    return executor


@_task
def load(key: str, request: Sealed, number: int, *part: Any) -> Sealed:
    (handle, read), executor = request.value, _executor(key)
    if piece := read(number, part):
        with executor.loading:
            executor.add(handle, piece, executor.spill)
    return Sealed(None)


@_task
def serve(key: str, n_rounds: int, requests: Sealed) -> Sealed:
    executor, answer = _executor(key), None
    executor.spill.close()
    executor.n_rounds += 1
    if executor.n_rounds != n_rounds:  # it was restarted, or Dask ran a task twice
        raise lost(distributed.get_worker().address)
    for method, *arguments in map(cloudpickle.loads, requests.value):
        result = method(executor, *arguments)
        answer = answer if result is None else result
    return Sealed(with_arrays(to_host, answer))


def reduce(
    executor: LocalExecutor, handle: Handle, step: Step[Any], into: Any, arguments: Sequence[Any]
) -> Any:
    device = executor.device
    with device.selected():
        into = (
            device.xp.zeros(*into) if isinstance(into, Zeros) else with_arrays(device.upload, into)
        )
        executor.map(handle, step, [arguments[0], into, *arguments[1:]])
    return into


@_task
def pick(key: str, number: int, index: int) -> Sealed:
    return Sealed(_executor(key).items(Handle(number), index))


@_task
def finish_job(key: str, request: Sealed, picked: list[Sealed]) -> Sealed:
    (finish, job), device = request.value, _executor(key).device
    with device.selected():
        return Sealed(finish(device, [item for own in picked for item in own.value], job))
