"""What a table means, worked out from its schema, to compare with what was put in."""

import numpy as np

from gputree.dataset.reading import Reader, open_data
from gputree.table import conform, read_table
from gputree.table.arrays import PLAIN_DTYPES


def host(array):
    return array.get() if hasattr(array, "get") else array


def decode(table, schema):
    """Each column as Python values, with None for missing ones and times as ticks."""
    if not isinstance(table.data, list):
        matrix = table.data.toarray() if hasattr(table.data, "toarray") else host(table.data)
        assert matrix.dtype in PLAIN_DTYPES
        return [[None if v != v else v for v in column] for column in matrix.T.tolist()]
    return [_decode(c, feature) for c, feature in zip(table.data, schema.features, strict=True)]


def read(X, **options):
    return decode(*read_table(X, **options))


def conformed(X, *, like, **options):
    schema = read_table(like, **options)[1]
    return decode(conform(X, schema), schema)


def _decode(column, feature):
    values, marker = host(column.values), column.missing_marker
    assert values.dtype in PLAIN_DTYPES
    if values.dtype.kind == "f":
        return [None if np.isnan(value) else value for value in values.tolist()]
    assert marker is None or 2**63 - 1 not in values.tolist()
    meaning = feature.categories.__getitem__ if feature.is_categorical else feature.offset.__add__
    return [None if value == marker else meaning(value) for value in values.tolist()]


def weighted_target(y, sample_weight, n_rows, *, regression, class_weight=None):
    """A target as `fit` reads it, with its class weights."""
    X = np.zeros((n_rows, 1))
    with open_data(X, y, sample_weight, None, Reader(regression), None) as data:
        return data.weighted(data.class_weights(class_weight)).of_targets(lambda own: own)[0]
