"""Shards in this process."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

from gputree.devices.cpu import CpuDevice
from gputree.devices.device import Device
from gputree.executors.sharded import Handle, Merge, Step
from gputree.executors.tiers import Spill, Tiers, forget_pages


class LocalExecutor:
    """The shards of one process, which take turns on one device."""

    n_workers = 1
    n_threads = 1  # that a device opened here may use, unless it is told

    def __init__(self, device: Device | None = None, tiers: Tiers | None = None) -> None:
        self.device, self.tiers = device or CpuDevice(), tiers
        self.parts: dict[Handle, list[Any]] = {}

    def map(self, handle: Handle, step: Step[Any], arguments: Sequence[Any]) -> None:
        with closing(Spill()) as spill:
            self.parts[handle] = self._visits(step, arguments, spill)

    def collect[Result](self, step: Step[Result], arguments: Sequence[Any]) -> list[Result]:
        return self._visits(step, arguments, None)

    def reduce(
        self, handle: Handle, step: Step[Any], into: Any, merge: Merge, arguments: Sequence[Any]
    ) -> None:
        self.map(handle, step, [arguments[0], into, *arguments[1:]])

    def zip(self, handle: Handle, record: Step[Any], arguments: Sequence[Any]) -> None:
        self.parts[handle] = list(map(record, *(self.parts[own] for own in arguments)))

    def put(self, handle: Handle, parts: Iterable[Any]) -> None:
        self.parts[handle] = []
        with closing(Spill()) as spill:
            for part in parts:
                self.add(handle, part, spill)
                del part  # before the next is made

    def add(self, handle: Handle, part: Any, spill: Spill) -> None:
        self.parts[handle].append(part if self.tiers is None else self.tiers.keep(part, spill, {}))

    def remake(self, handle: Handle, make: Step[list[Any]], arguments: Sequence[Any]) -> None:
        self.parts[handle] = make(self, self.parts[arguments[0]], *arguments[1:])

    def regroup[Result](
        self, handle: Handle, finish: Step[Result], jobs: Sequence[Any]
    ) -> Iterator[Result]:
        for index, job in enumerate(jobs):
            items = self.items(handle, index)
            with self.device.selected():
                result = finish(self.device, items, job)
            forget_pages(items)
            yield result

    def items(self, handle: Handle, index: int) -> list[Any]:
        items = [part[index] for part in self.parts[handle]]
        return items if self.tiers is None else self.tiers.lend(self.device, items, {})

    def drop(self, handle: Handle) -> None:
        self.parts.pop(handle, None)

    def close(self) -> None:
        self.parts.clear()
        self.device.release()

    def _visits(self, step: Step[Any], arguments: Sequence[Any], spill: Spill | None) -> list[Any]:
        sharded = [i for i, argument in enumerate(arguments) if isinstance(argument, Handle)]
        of_shards = zip(*[self.parts[arguments[i]] for i in sharded], strict=True)
        with self.device.selected():
            return [self._visit(step, list(arguments), sharded, own, spill) for own in of_shards]

    def _visit(
        self,
        step: Step[Any],
        arguments: list[Any],
        positions: list[int],
        parts: tuple[Any, ...],
        spill: Spill | None,
    ) -> Any:
        tiers = self.tiers
        lent: dict[int, Any] = {}
        for position, part in zip(positions, parts, strict=True):
            arguments[position] = part if tiers is None else tiers.lend(self.device, part, lent)
        result = step(*arguments)
        if tiers is not None:
            result = result if spill is None else tiers.keep(result, spill, lent)
            forget_pages([kept for _, kept in lent.values()])
        return result
