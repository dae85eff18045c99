"""What explanations, exports and model files need of a fitted estimator."""

from typing import Any

from numpy.typing import NDArray

from gputree.table.schema import Schema
from gputree.tree import Tree


def fitted_parts(model: Any) -> tuple[Tree, Schema, NDArray[Any] | None]:
    """A model's tree, schema and classes (None for regression)."""
    if not hasattr(model, "_fitted_tree"):
        name = f"{type(model).__module__}.{type(model).__name__}"
        raise TypeError(f"Expected a fitted gputree estimator, not {name}.")
    return model._fitted_tree(), model.schema_, getattr(model, "classes_", None)
