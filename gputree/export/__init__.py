"""A fitted tree in forms that other programs run."""

from typing import Any

from gputree.extras import needs_extra


def to_sklearn(model: Any, *, complete_rows: bool = False) -> Any:
    """Convert a fitted tree to a scikit-learn tree that takes the same input and predicts the same.

    A C4.5 tree needs `complete_rows=True`, and the result then refuses missing values.
    """
    from gputree.export.scikit_learn import convert  # sklearn.tree is slow to import

    return convert(model, complete_rows)


def to_onnx(model: Any) -> Any:
    """Convert a fitted tree to an `onnx.ModelProto` that predicts the same.

    A model fitted on an array of numbers has one input, "X"; any other has one for each column.
    The outputs are "label", "probabilities" and "leaf", or "prediction" and "leaf".
    """
    with needs_extra("onnx"):
        from gputree.export.onnx_model import build_model

    return build_model(model)
