"""The little of cuDF that gputree uses, over pandas. Values come out only as device arrays."""

from types import SimpleNamespace

import cupy
import pyarrow as pa


class Series:
    def __init__(self, host):
        self._host, self.dtype, self.hasnans = host, host.dtype, host.hasnans

    def __len__(self):
        return len(self._host)

    def astype(self, dtype):
        if self.dtype.kind in "mM":  # unlike pandas, cuDF keeps the nulls
            return Series(self._host.astype(dtype).astype("Int64").mask(self._host.isna()))
        return Series(self._host.astype(dtype))

    def fillna(self, value):
        return Series(self._host.fillna(value))

    def isna(self):
        return Series(self._host.isna())

    def to_pandas(self):
        return self._host

    @property
    def values(self):
        if self.hasnans:
            raise ValueError("Column must have no nulls.")
        return cupy.asarray(self._host.to_numpy())

    @property
    def cat(self):
        levels = self._host.cat
        categories = SimpleNamespace(to_arrow=lambda: pa.array(levels.categories))
        return SimpleNamespace(
            codes=Series(levels.codes), categories=categories, ordered=levels.ordered
        )


class DataFrame:
    def __init__(self, host):
        self._host, self.columns = host, host.columns

    def __len__(self):
        return len(self._host)

    def __getitem__(self, name):
        return Series(self._host[name])
