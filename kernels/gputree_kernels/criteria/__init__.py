"""The split criteria, one a file. `interface` says what each must supply."""

import importlib
import pkgutil

from .interface import OBJECTIVES, Objective, Task

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["OBJECTIVES", "Objective", "Task", "names_for"]


def names_for(task: Task) -> set[str]:
    return {name for name, objective in OBJECTIVES.items() if objective.task is task}
