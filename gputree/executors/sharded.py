"""Values that have a part for each shard, and steps that run where the parts are."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

from gputree.devices.device import Device

type Step[Result] = Callable[..., Result]
type Merge = Callable[[Any, Any], None]

_numbers = itertools.count()


class Handle(NamedTuple):
    """Stands for a sharded value among a step's arguments."""

    number: int


class Executor(Protocol):
    """Where shards are: in this process or on a cluster. `Sharded` says what the methods do."""

    device: Device  # where results are merged

    @property
    def n_workers(self) -> int: ...

    def map(self, handle: Handle, step: Step[Any], arguments: Sequence[Any]) -> None: ...

    def collect[Result](self, step: Step[Result], arguments: Sequence[Any]) -> list[Result]: ...

    def reduce(
        self, handle: Handle, step: Step[Any], into: Any, merge: Merge, arguments: Sequence[Any]
    ) -> None: ...

    def zip(self, handle: Handle, record: Step[Any], arguments: Sequence[Any]) -> None: ...

    def put(self, handle: Handle, parts: Iterable[Any]) -> None: ...

    def remake(self, handle: Handle, make: Step[list[Any]], arguments: Sequence[Any]) -> None: ...

    def regroup[Result](
        self, handle: Handle, finish: Step[Result], jobs: Sequence[Any]
    ) -> Iterable[Result]: ...

    def drop(self, handle: Handle) -> None: ...

    def close(self) -> None: ...


class Sharded[Value]:
    """A part for each shard, kept beside it for as long as this object lives.

    A step is called with one part and then the other arguments, of which any that is itself sharded
    gives the same shard's part. It may change none of them.
    """

    def __init__(self, executor: Executor) -> None:
        self.executor, self.handle = executor, Handle(next(_numbers))

    def __del__(self) -> None:
        self.drop()

    @staticmethod
    def of[Result](executor: Executor, parts: Iterable[Result]) -> "Sharded[Result]":
        """Hand each shard its part, in the order of `collect`."""
        result: Sharded[Result] = Sharded(executor)
        executor.put(result.handle, parts)
        return result

    def map[Result](self, step: Step[Result], *arguments: Any) -> "Sharded[Result]":
        """The step's results stay where they are."""
        result: Sharded[Result] = Sharded(self.executor)
        self.executor.map(result.handle, step, self._named(arguments))
        return result

    def collect[Result](self, step: Step[Result], *arguments: Any) -> list[Result]:
        """The step's results come here, always in the same order."""
        return self.executor.collect(step, self._named(arguments))

    def reduce[Result](
        self, step: Step[Result], into: Any, merge: Merge, *arguments: Any
    ) -> "Sharded[Result]":
        """Like `map`, for a step that takes `into` after the part and adds to it.

        Shards in other processes add to copies, which `merge(into, copy)` then takes in.
        """
        result: Sharded[Result] = Sharded(self.executor)
        self.executor.reduce(result.handle, step, into, merge, self._named(arguments))
        return result

    def zip[Result](self, record: Step[Result], *others: "Sharded[Any]") -> "Sharded[Result]":
        """Each shard's parts in a named tuple. Their arrays stay wherever they are kept."""
        result: Sharded[Result] = Sharded(self.executor)
        self.executor.zip(result.handle, record, self._named(others))
        return result

    def only(self) -> Value:
        """The part of a single shard in this process."""
        [part] = self.collect(lambda part: part)
        return part

    def drop(self) -> None:
        """Free the parts now."""
        self.executor.drop(self.handle)

    def remake[Result](self, make: Step[list[Result]], *arguments: Any) -> "Sharded[Result]":
        """Call `make(executor, parts, ...)` in each process. Its results are the new shards."""
        result: Sharded[Result] = Sharded(self.executor)
        self.executor.remake(result.handle, make, self._named(arguments))
        return result

    def regroup[Result](self, finish: Step[Result], jobs: Sequence[Any]) -> Iterable[Result]:
        """Each part lists an item for each job. `finish(device, items, job)` gets one job's."""
        return self.executor.regroup(self.handle, finish, jobs)

    def _named(self, arguments: Sequence[Any]) -> list[Any]:
        return [self.handle, *(a.handle if isinstance(a, Sharded) else a for a in arguments)]
