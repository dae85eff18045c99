"""Shards on the workers of a Dask cluster.

Each worker keeps a `LocalExecutor`, and each request is one task for each worker. A worker's part
of a fit changes as the tree grows, so it is never rebuilt elsewhere: losing the worker ends it.
"""

import asyncio
import concurrent.futures
import copy
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Any

import cloudpickle
import dask
import distributed
import numpy as np
from dask.base import is_dask_collection

from gputree.devices.cpu import CpuDevice
from gputree.devices.device import Device
from gputree.executors import worker as tasks
from gputree.executors.local import LocalExecutor
from gputree.executors.partitions import Part, delayed_parts
from gputree.executors.sharded import Handle, Merge, Sharded, Step
from gputree.executors.worker import Sealed, WorkerLostError, Zeros

type Read[Result] = Callable[[int, Part], Result]
_POLL_SECONDS = 0.5
_MOST_PAUSED_POLLS = 240


@contextmanager
def current_cluster(limit: int | None) -> Iterator["DaskExecutor | None"]:
    """The cluster of the current client, if there is one."""
    with ExitStack() as stack:
        with suppress(ValueError):  # not in a task, which would have to give up its thread
            distributed.get_worker()
            stack.enter_context(distributed.worker_client())
        try:
            cluster = stack.enter_context(closing(DaskExecutor(distributed.get_client(), limit)))
        except ValueError:
            cluster = None
        yield cluster


class DaskExecutor:
    """The client's side. Requests that have no answer wait, and travel with the next that has."""

    def __init__(self, client: Any, limit: int | None) -> None:
        self.device: Device = CpuDevice()
        self._client, self._limit, self._key = client, limit, uuid.uuid4().hex
        self._executors: dict[str, Any] = {}  # by worker: a future that keeps its executor alive
        self._waiting: dict[str, list[bytes]] = {}
        # Answers need not pass through the scheduler if the workers are known to be in reach.
        self._is_direct = isinstance(client.cluster, distributed.LocalCluster) or None
        self._n_rounds, self._n_shards = 0, list[int]()

    @property
    def n_workers(self) -> int:
        return len(self._executors)

    def load[Result](self, X: Any, vectors: Sequence[Any], read: Read[Result]) -> Sharded[Result]:
        """Read each partition of X on the worker that has it."""
        kept: list[Any] = []  # a graph that is built on persisted blocks does not keep them alive

        def persist(blocks: list[Any]) -> list[Any]:
            kept.append(self._client.persist(blocks))
            return kept[-1]

        delayed = delayed_parts(X, vectors, persist)
        parts = list(zip(*map(self._futures, zip(*delayed, strict=True)), strict=True))
        holders, result = self._holders([part[0] for part in parts]), Sharded[Result](self)
        request = Sealed((result.handle, read))
        self._executors = {
            w: self._submit(w, tasks.open_executor, request, self._limit, actor=True)
            for w in holders
        }
        self._waiting = {worker: [] for worker in self._executors}
        self._wait(list(self._executors.values()))
        loads = [
            self._submit(worker, tasks.load, request, number, *parts[number])
            for worker, numbers in holders.items()
            for number in numbers
        ]
        self._results(loads)
        return result

    def map(self, handle: Handle, step: Step[Any], arguments: Sequence[Any]) -> None:
        self._tell(LocalExecutor.map, handle, step, arguments)

    def collect[Result](self, step: Step[Result], arguments: Sequence[Any]) -> list[Result]:
        self._tell(LocalExecutor.collect, step, arguments)
        return [result for answer in self._ask() for result in answer]

    def reduce(
        self, handle: Handle, step: Step[Any], into: Any, merge: Merge, arguments: Sequence[Any]
    ) -> None:
        is_blank = isinstance(into, np.ndarray) and not into.any()
        self._tell(
            tasks.reduce,
            handle,
            step,
            Zeros(into.shape, into.dtype) if is_blank else into,
            arguments,
        )
        for own in self._ask():
            merge(into, own)

    def zip(self, handle: Handle, record: Step[Any], arguments: Sequence[Any]) -> None:
        self._tell(LocalExecutor.zip, handle, record, arguments)

    def put(self, handle: Handle, parts: Iterable[Any]) -> None:
        parts = iter(parts)
        for waiting, n_shards in zip(self._waiting.values(), self._n_shards, strict=True):
            waiting.append(
                cloudpickle.dumps(
                    (LocalExecutor.put, handle, [next(parts) for _ in range(n_shards)])
                )
            )

    def remake(self, handle: Handle, make: Step[list[Any]], arguments: Sequence[Any]) -> None:
        self._tell(LocalExecutor.remake, handle, make, arguments)
        self._tell(LocalExecutor.collect, id, [handle])
        self._n_shards = list(map(len, self._ask()))

    def regroup[Result](
        self, handle: Handle, finish: Step[Result], jobs: Sequence[Any]
    ) -> list[Result]:
        """There are no more jobs than workers. Dask takes the items from worker to worker."""
        self._ask()
        picked = [
            [self._submit(holder, tasks.pick, handle.number, index) for holder in self._executors]
            for index in range(len(jobs))
        ]
        return self._results(
            [
                self._submit(worker, tasks.finish_job, Sealed((finish, job)), items)
                for worker, job, items in zip(self._executors, jobs, picked, strict=False)
            ]
        )

    def drop(self, handle: Handle) -> None:
        self._tell(LocalExecutor.drop, handle)

    def close(self) -> None:
        self._executors, self._waiting = {}, {}
        self.device.release()

    def _tell(self, *request: Any) -> None:
        message = cloudpickle.dumps(request, protocol=5) if self._waiting else b""
        for waiting in self._waiting.values():
            waiting.append(message)

    def _ask(self) -> list[Any]:
        """Each worker's answer to the last request."""
        sent, self._waiting = self._waiting, {worker: [] for worker in self._executors}
        self._n_rounds += 1
        return self._results(
            [
                self._submit(worker, tasks.serve, self._n_rounds, Sealed(sent[worker]))
                for worker in sent
            ]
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
                if (lost := self._executors.keys() - states.keys()) or (had_workers and not states):
                    raise tasks.lost(", ".join(sorted(lost)))
                paused = [worker for worker in self._executors if states[worker] == "paused"]
                n_paused, had_workers = n_paused + 1 if paused else 0, bool(states)
                if n_paused > _MOST_PAUSED_POLLS:
                    raise MemoryError(
                        f"Dask has paused the worker {paused[0]} for lack of memory. Give the "
                        "workers more, or set the estimator's memory_limit."
                    )
            if error := pending.exception():
                # The client keeps the error, whose traceback would keep the futures for ever.
                raise copy.copy(error.with_traceback(None))
            return pending.result()
        finally:
            pending.cancel()


def _worker_states(dask_scheduler: Any) -> dict[str, str]:
    return {address: worker.status.name for address, worker in dask_scheduler.workers.items()}
