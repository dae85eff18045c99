"""Shards on the workers of a Dask cluster.

Each worker keeps a `Place`, and each request is one task for each worker. A worker's part of a fit
changes as the tree grows, so it is never rebuilt elsewhere: losing the worker ends the fit.
"""

import asyncio
import concurrent.futures
import threading
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import cloudpickle
import dask
import distributed
import numpy as np
from dask.base import is_dask_collection

from gputree.backends.cpu import CpuDevice
from gputree.backends.device import Device
from gputree.backends.shelf import Shelf, Spill, with_arrays
from gputree.backends.spread import Merge, Name, Place, Result, Spread, Step
from gputree.memory import SHELF_SHARE, naming_exhausted_memory
from gputree.sharding.partitions import Part, delayed_parts
from gputree.table.placement import to_host

Read = Callable[[int, Part], Result]
_POLL_SECONDS = 0.5
_MOST_PAUSED_POLLS = 240


class WorkerLostError(RuntimeError):
    """A Dask worker stopped while it held rows of a fit."""


def current_cluster(limit: int | None) -> "Cluster | None":
    try:
        return Cluster(distributed.get_client(), limit)
    except ValueError:
        return None


class Cluster:
    """The client's side. Requests that have no answer wait, and travel with the next that has."""

    def __init__(self, client: Any, limit: int | None) -> None:
        self.device: Device = CpuDevice()
        self._client, self._limit, self._key = client, limit, uuid.uuid4().hex
        self._places: dict[str, Any] = {}  # by worker: a future that keeps its place alive
        self._waiting: dict[str, list[bytes]] = {}
        # Answers need not pass through the scheduler if the workers are known to be in reach.
        self._is_direct = isinstance(client.cluster, distributed.LocalCluster) or None
        self._n_rounds, self._n_shards = 0, list[int]()

    @property
    def n_places(self) -> int:
        return len(self._places)

    def load(self, X: Any, vectors: Sequence[Any], read: Read[Result]) -> Spread[Result]:
        """Read each partition of X on the worker that has it."""
        kept: list[Any] = []  # a graph that is built on persisted blocks does not keep them alive

        def persist(blocks: list[Any]) -> list[Any]:
            kept.append(self._client.persist(blocks))
            return kept[-1]

        delayed = delayed_parts(X, vectors, persist)
        parts = list(zip(*map(self._futures, zip(*delayed, strict=True)), strict=True))
        holders, result = self._holders([part[0] for part in parts]), Spread[Result](self)
        request = _Sealed((result.name, read))
        self._places = {
            w: self._submit(w, _open, request, self._limit, actor=True) for w in holders
        }
        self._waiting = {worker: [] for worker in self._places}
        self._wait(list(self._places.values()))
        loads = [
            self._submit(worker, _load, request, number, *parts[number])
            for worker, numbers in holders.items()
            for number in numbers
        ]
        self._results(loads)
        return result

    def map(self, name: Name, step: Step[Any], arguments: Sequence[Any]) -> None:
        self._tell(Place.map, name, step, arguments)

    def collect(self, step: Step[Result], arguments: Sequence[Any]) -> list[Result]:
        self._tell(Place.collect, step, arguments)
        answers = self._ask()
        self._n_shards = list(map(len, answers))
        return [result for answer in answers for result in answer]

    def fold(
        self, name: Name, step: Step[Any], into: Any, merge: Merge, arguments: Sequence[Any]
    ) -> None:
        is_blank = isinstance(into, np.ndarray) and not into.any()
        self._tell(
            _fold, name, step, _Zeros(into.shape, into.dtype) if is_blank else into, arguments
        )
        for copy in self._ask():
            merge(into, copy)

    def put(self, name: Name, parts: Iterable[Any]) -> None:
        parts = iter(parts)
        for waiting, n_shards in zip(self._waiting.values(), self._n_shards, strict=True):
            waiting.append(
                cloudpickle.dumps((Place.put, name, [next(parts) for _ in range(n_shards)]))
            )

    def remake(self, name: Name, make: Step[list[Any]], arguments: Sequence[Any]) -> None:
        self._tell(Place.remake, name, make, arguments)

    def regroup(self, name: Name, finish: Step[Result], jobs: Sequence[Any]) -> list[Result]:
        """There are no more jobs than workers. Dask takes the items from worker to worker."""
        self._ask()
        picked = [
            [self._submit(holder, _pick, name.number, index) for holder in self._places]
            for index in range(len(jobs))
        ]
        return self._results(
            [
                self._submit(worker, _finish, _Sealed((finish, job)), items)
                for worker, job, items in zip(self._places, jobs, picked, strict=False)
            ]
        )

    def drop(self, name: Name) -> None:
        self._tell(Place.drop, name)

    def close(self) -> None:
        self._places, self._waiting = {}, {}
        self.device.release()

    def _tell(self, *request: Any) -> None:
        message = cloudpickle.dumps(request, protocol=5) if self._waiting else b""
        for waiting in self._waiting.values():
            waiting.append(message)

    def _ask(self) -> list[Any]:
        """Each worker's answer to the last request."""
        sent, self._waiting = self._waiting, {worker: [] for worker in self._places}
        self._n_rounds += 1
        return self._results(
            [self._submit(worker, _serve, self._n_rounds, _Sealed(sent[worker])) for worker in sent]
        )

    def _submit(
        self, worker: str, task: Callable[..., Any], *arguments: Any, **options: Any
    ) -> Any:
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            return self._client.submit(
                task, self._key, *arguments, workers=[worker], pure=False, **options
            )

    def _futures(self, values: Sequence[Any]) -> Sequence[Any]:
        if not is_dask_collection(values[0]):
            return values
        return [distributed.futures_of(value)[0] for value in self._client.persist(list(values))]

    def _holders(self, partitions: list[Any]) -> dict[str, list[int]]:
        self._wait(partitions)
        located, numbers_of = self._client.who_has(partitions), defaultdict[str, list[int]](list)
        for number, partition in enumerate(partitions):
            if not located[partition.key]:
                raise WorkerLostError("A Dask worker stopped while it held rows of X. Fit again.")
            numbers_of[
                min(located[partition.key], key=lambda w: len(numbers_of.get(w, ())))
            ].append(number)
        return numbers_of

    def _wait(self, futures: list[Any]) -> None:
        async def wait() -> None:
            await distributed.wait(futures)
            await self._client.gather(
                [f for f in futures if f.status == "error"], asynchronous=True
            )

        self._watched(wait())

    def _results(self, futures: list[Any]) -> list[Any]:
        async def gather() -> list[Any]:
            return await self._client.gather(futures, direct=self._is_direct, asynchronous=True)

        return [answer.value for answer in self._watched(gather())]

    def _watched(self, coroutine: Any) -> Any:
        """A task that is tied to a worker would wait for ever once that worker is gone."""
        pending = asyncio.run_coroutine_threadsafe(coroutine, self._client.loop.asyncio_loop)
        n_paused, had_workers = 0, False
        try:
            while not concurrent.futures.wait([pending], _POLL_SECONDS).done:
                states = self._client.run_on_scheduler(_worker_states)
                if (lost := self._places.keys() - states.keys()) or (had_workers and not states):
                    raise _lost(", ".join(sorted(lost)))
                paused = [worker for worker in self._places if states[worker] == "paused"]
                n_paused, had_workers = n_paused + 1 if paused else 0, bool(states)
                if n_paused > _MOST_PAUSED_POLLS:
                    raise MemoryError(
                        f"Dask has paused the worker {paused[0]} for lack of memory. Give the "
                        "workers more, or set the estimator's memory_limit."
                    )
            return pending.result()
        finally:
            pending.cancel()


def _worker_states(dask_scheduler: Any) -> dict[str, str]:
    return {address: worker.status.name for address, worker in dask_scheduler.workers.items()}


def _lost(worker: str) -> WorkerLostError:
    return WorkerLostError(
        f"The Dask worker {worker} stopped during the fit, and its rows went with it. Its log says "
        "why; lack of memory is the usual cause. Fit again once the cluster has recovered."
    )


# The rest runs on the workers.


class _Sealed:
    """Dask looks inside lists and tuples, for tasks and for things to serialise apart."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Zeros(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class _WorkersPlace(Place):
    def __init__(self, n_threads: int, limit: int | None) -> None:
        super().__init__(shelf=Shelf(SHELF_SHARE * limit) if limit else None)
        self.n_threads, self.n_rounds = n_threads, 0
        self.loading, self.spill = threading.Lock(), Spill()


_PLACES: "WeakValueDictionary[tuple[str, str], _WorkersPlace]" = WeakValueDictionary()


def _open(key: str, request: _Sealed, limit: int | None) -> _WorkersPlace:
    """Dask keeps the result as an actor: in this process, and until the client lets go or dies."""
    worker = distributed.get_worker()
    place = _PLACES[key, worker.address] = _WorkersPlace(worker.state.nthreads, limit)
    place.put(request.value[0], [])
    return place


def _place(key: str) -> _WorkersPlace:
    address = distributed.get_worker().address
    if (place := _PLACES.get((key, address))) is None:
        raise _lost(address)
    return place


def _load(key: str, request: _Sealed, number: int, *part: Any) -> _Sealed:
    (name, read), place = request.value, _place(key)
    if len(part[0]):
        piece = read(number, part)
        with place.loading:
            place.add(name, piece, place.spill)
    return _Sealed(None)


def _serve(key: str, n_rounds: int, requests: _Sealed) -> _Sealed:
    place, answer = _place(key), None
    place.spill.close()
    place.n_rounds += 1
    if place.n_rounds != n_rounds:  # it was restarted, or Dask ran a task twice
        raise _lost(distributed.get_worker().address)
    with naming_exhausted_memory():
        for method, *arguments in map(cloudpickle.loads, requests.value):
            result = method(place, *arguments)
            answer = answer if result is None else result
        return _Sealed(with_arrays(to_host, answer))


def _fold(place: Place, name: Name, step: Step[Any], into: Any, arguments: Sequence[Any]) -> Any:
    device = place.device
    with device.selected():
        into = (
            device.xp.zeros(*into) if isinstance(into, _Zeros) else with_arrays(device.upload, into)
        )
        place.map(name, step, [arguments[0], into, *arguments[1:]])
    return into


def _pick(key: str, number: int, index: int) -> _Sealed:
    return _Sealed(_place(key).items(Name(number), index))


def _finish(key: str, request: _Sealed, picked: list[_Sealed]) -> _Sealed:
    (finish, job), device = request.value, _place(key).device
    with naming_exhausted_memory(), device.selected():
        return _Sealed(finish(device, [item for own in picked for item in own.value], job))
