"""Labels or numbers to learn, and the rows' weights."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from gputree.table.arrays import categories_as_numbers, read_array
from gputree.table.columns import Array, Target
from gputree.table.encoding import INT64_MIN, Typed, factorize
from gputree.table.placement import as_array, beside, device_of, to_host
from gputree.table.schema import FeatureKind
from gputree.table.series import is_series, read_series
from gputree.table.source import open_frame


def read_target(
    y: Any, sample_weight: Any, n_rows: int, *, regression: bool, class_weight: Any = None
) -> Target:
    """Check and encode what is learnt. If y or the weights are on a GPU, both end up there."""
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if sparse.issparse(y):
        raise ValueError("y is a sparse matrix. Pass a dense vector.")
    typed, dtype = _read_vector("y", y, n_rows)
    with device_of(typed.column.values):
        target = Target(_finite_floats(typed)) if regression else _encode_labels(typed, dtype)
    if sample_weight is None and class_weight is None:
        return target
    weights = None if sample_weight is None else _read_weights(sample_weight, n_rows)
    values = beside(weights, target.values)
    weights = None if weights is None else beside(values, weights)
    with device_of(values):
        if class_weight is not None and target.classes is not None:
            by_row = beside(values, class_weights(class_weight, values, target.classes))[values]
            weights = by_row if weights is None else weights * by_row
        _check_total(weights)
    return replace(target, values=values, weights=weights)


def _read_vector(name: str, data: Any, n_rows: int) -> tuple[Typed, np.dtype[Any] | None]:
    """One value a row, none missing; and the dtype, if they came as an array."""
    is_array = isinstance(data, np.ndarray)
    if not is_array and is_series(data):
        _check_length(name, len(data), n_rows)
        typed = read_series(name, data)
    elif not is_array and (frame := open_frame(data)):
        _check_shape(name, (frame.n_rows, frame.n_columns), n_rows)
        typed = frame.read(0, name)
    else:
        data = as_array(data)
        _check_shape(name, data.shape, n_rows)
        with device_of(data):
            typed = read_array(name, data.reshape(-1))
    column = typed.column
    if column.missing_marker is not None or typed.feature.kind == FeatureKind.FLOAT:
        with device_of(column.values):
            if n_missing := int(np.count_nonzero(column.missing())):
                raise ValueError(
                    f"{name} contains NaN or missing values, in {n_missing} of {n_rows} rows. "
                    "Drop those rows or fill them in."
                )
    dtype = getattr(data, "dtype", None)
    return typed, dtype if isinstance(dtype, np.dtype) else None


def _check_shape(name: str, shape: tuple[int, ...], n_rows: int) -> None:
    if name == "y" and len(shape) == 2 and shape[1] > 1:
        raise ValueError(
            f"y has {shape[1]} columns, but multi-output trees are not supported. Fit a tree for "
            "each, for example with sklearn.multioutput."
        )
    if name == "y" and shape[1:] == (1,):
        from sklearn.exceptions import DataConversionWarning

        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, DataConversionWarning, stacklevel=5)
    elif len(shape) != 1:
        raise ValueError(f"{name} should be a 1d array, but has shape {shape}.")
    _check_length(name, shape[0], n_rows)


def _check_length(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise ValueError(f"X has {n_rows} rows, but {name} has {length}.")


def _finite_floats(typed: Typed) -> Array:
    feature = typed.feature
    if feature.unit or any(isinstance(category, str) for category in feature.categories):
        found = f"{feature.kind} values" if feature.unit else "text"
        raise ValueError(f"{feature.name} must hold numbers, but holds {found}.")
    if feature.is_categorical:
        typed = categories_as_numbers(typed)
    values = _numbers(typed).astype(np.float64, order="C", copy=False)
    if np.isinf(values).any():
        raise ValueError(f"{feature.name} contains infinite values.")
    return values


def _numbers(typed: Typed) -> Array:
    values = typed.column.values
    return (values ^ INT64_MIN).view(np.uint64) if typed.feature.offset else values


def _encode_labels(typed: Typed, dtype: np.dtype[Any] | None) -> Target:
    feature, values = typed.feature, _numbers(typed)
    if feature.unit:
        raise ValueError(f"Unknown label type: y holds {feature.kind} values. Convert it to text.")
    if feature.is_categorical:
        return _encode_categories(feature.categories, values, dtype)
    classes, codes = factorize(_whole(values) if feature.kind == FeatureKind.FLOAT else values)
    keeps_dtype = dtype is not None and dtype.kind in "iuf"
    classes = classes.astype(dtype if keeps_dtype else values.dtype)
    return Target(codes, classes=classes, n_declared_classes=len(classes))


def _whole(labels: Array) -> Array:
    """Float labels, as integers where those can hold them."""
    largest = max(-float(labels.min()), float(labels.max()))
    if largest == np.inf:
        raise ValueError("y contains infinite values.")
    whole = labels.astype(np.int32) if largest < 2**31 else np.rint(labels)
    if (whole != labels).any():
        raise ValueError(
            "Unknown label type: y is continuous, and a classifier needs discrete classes. "
            "Use DecisionTreeRegressor, or convert the labels to text."
        )
    return whole


def _encode_categories(levels: tuple[Any, ...], codes: Array, dtype: Any) -> Target:
    used, codes = factorize(codes)
    labels = [levels[code] for code in used.tolist()]
    n_texts = sum(isinstance(label, str) for label in labels)
    if 0 < n_texts < len(labels):
        raise ValueError("y has mixed types: text and numbers. Convert it to one type.")
    text_dtype = dtype if dtype is not None and dtype.kind == "U" else object
    declared = np.array(labels, dtype=text_dtype if n_texts else None)
    order = np.argsort(declared)
    if (order[1:] > order[:-1]).all():
        return Target(codes, classes=declared, n_declared_classes=len(levels))
    positions = np.argsort(order).astype(np.int32)
    return Target(beside(codes, positions)[codes], None, declared[order], positions, len(levels))


def _read_weights(sample_weight: Any, n_rows: int) -> Array:
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    typed, _ = _read_vector("sample_weight", sample_weight, n_rows)
    with device_of(typed.column.values):
        weights = _finite_floats(typed)
        if (lowest := float(weights.min())) < 0:
            raise ValueError(f"sample_weight contains a negative weight: {lowest}.")
    return weights


def class_weights(class_weight: Any, codes: Array, classes: NDArray[Any]) -> NDArray[np.float64]:
    """Each class's weight, from "balanced" or a dict."""
    if not isinstance(class_weight, Mapping):
        if class_weight != "balanced":
            raise ValueError(f"class_weight must be 'balanced' or a dict, not {class_weight!r}.")
        return len(codes) / (len(classes) * to_host(np.bincount(codes)))
    labels = classes.tolist()
    # A fold may lack a class, so an unknown key is taken for a slip only if a class has no weight.
    unknown = [key for key in class_weight if key not in labels]
    if unknown and (unweighted := [label for label in labels if label not in class_weight]):
        raise ValueError(f"class_weight names {unknown}, which y lacks, and not {unweighted}.")
    weights = np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"class_weight has a negative or non-finite weight: {class_weight}.")
    return weights


def _check_total(weights: Array | None) -> None:
    with np.errstate(over="ignore"):
        total = 1.0 if weights is None else float(weights.sum())
    if total == 0:
        raise ValueError("The weights are all zero, so there is nothing to learn from.")
    if total == np.inf:
        raise ValueError("The weights are too large to add up. Scale them down.")
