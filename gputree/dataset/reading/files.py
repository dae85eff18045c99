"""Reads Arrow datasets and streams, a bounded number of rows at a time."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

_BATCH_ROWS, _LEAST_BATCH_ROWS = 2**17, 1024
ROW_OVERHEAD = 32  # bytes that reading a row takes besides its cells
_PARQUET_OPTIONS = {"buffer_size": 2**16, "pre_buffer": False, "page_checksum_verification": True}


def is_arrow_source(X: Any) -> bool:
    """Whether this is a dataset, a scanner or a stream, whose rows are not in memory yet."""
    pa, ds = sys.modules.get("pyarrow"), sys.modules.get("pyarrow.dataset")
    is_stream = pa is not None and isinstance(X, pa.RecordBatchReader)
    return is_stream or (ds is not None and isinstance(X, ds.Dataset | ds.Scanner))


def schema_of(source: Any) -> Any:
    return source.projected_schema if hasattr(source, "projected_schema") else source.schema


def listed_rows(source: Any) -> int:
    """The rows that a dataset's Parquet files list in their footers, which must be sound."""
    import pyarrow.dataset as ds

    n_rows = 0
    for fragment in _fragments(source) or ():
        if isinstance(fragment, ds.ParquetFileFragment):
            with _naming(fragment.path):
                n_rows += sum(group.num_rows for group in fragment.row_groups)
    return n_rows


def batches_of(
    source: Any, columns: Sequence[str] | None = None, batch_rows: int = _BATCH_ROWS
) -> Iterator[Any]:
    """Record batches, in order. `columns` are those worth reading, where there is a choice."""
    import pyarrow.dataset as ds

    if not isinstance(source, ds.Dataset):
        yield from source.to_batches() if isinstance(source, ds.Scanner) else source
        return
    # Left alone, Arrow reads many files ahead and keeps each one's bytes until its last row.
    # It also decodes ahead of its reader: a gigabyte with threads, and some batches without.
    options = {"columns": columns, "batch_readahead": 1, "use_threads": False}
    options["batch_size"] = max(batch_rows // 8, _LEAST_BATCH_ROWS)
    if isinstance(getattr(source, "format", None), ds.ParquetFileFormat):
        options["fragment_scan_options"] = ds.ParquetFragmentScanOptions(
            use_buffered_stream=True, **_PARQUET_OPTIONS
        )
    if (fragments := _fragments(source)) is None:
        with _naming("the dataset"):
            yield from source.to_batches(fragment_readahead=1, **options)
        return
    schema = _wide_enough(source.schema, fragments, columns)
    for fragment in fragments:
        with _naming(getattr(fragment, "path", "the dataset")):
            if isinstance(fragment, ds.ParquetFileFragment):
                yield from _parquet_batches(fragment, schema, columns, batch_rows)
            else:
                yield from fragment.to_batches(schema=source.schema, **options)


def _fragments(source: Any) -> list[Any] | None:
    try:
        return list(source.get_fragments())
    except (AttributeError, ValueError):  # only a dataset that is not filtered shows them
        return None


def _wide_enough(schema: Any, fragments: list[Any], columns: Sequence[str] | None) -> Any:
    """Arrow takes the types of a dataset's first file, which could round the others' values."""
    import pyarrow as pa
    import pyarrow.dataset as ds

    files: dict[Any, str] = {}  # one for each schema
    for fragment in fragments:
        if isinstance(fragment, ds.ParquetFileFragment):
            with _naming(fragment.path):
                files.setdefault(fragment.physical_schema.remove_metadata(), fragment.path)
    for name in (columns or schema.names) if len(files) > 1 else ():
        types = {own.field(name).type: path for own, path in files.items() if name in own.names}
        if len(types) < 2 or next(iter(types)) != schema.field(name).type:  # the user chose it
            continue
        plain = [pa.schema({name: t.value_type if pa.types.is_dictionary(t) else t}) for t in types]
        try:
            widest = pa.unify_schemas(plain, promote_options="permissive")
        except pa.ArrowException:
            found = " and ".join(f"{type_} in {path}" for type_, path in types.items())
            raise ValueError(
                f"Column {name!r} has mixed types: {found}. Give the dataset a schema."
            ) from None
        if not all(map(pa.types.is_dictionary, types)):
            schema = schema.set(schema.get_field_index(name), widest.field(0))
    return schema


def _parquet_batches(
    fragment: Any, schema: Any, columns: Sequence[str] | None, batch_rows: int
) -> Iterator[Any]:
    """Arrow's scanner would decode a whole row group ahead, and that may be the whole file."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    wanted = pa.schema([schema.field(name) for name in columns or schema.names], schema.metadata)
    stored = set(wanted.names) & set(fragment.physical_schema.names)
    # The other columns have one value throughout: that in a folder's name, or none.
    others = [name for name in wanted.names if name not in stored]
    constants = fragment.scanner(schema=schema, columns=others).head(1)
    unit = fragment.format.read_options.coerce_int96_timestamp_unit
    with fragment.open() as stream:
        file = pq.ParquetFile(stream, coerce_int96_timestamp_unit=unit, **_PARQUET_OPTIONS)
        groups = [group.id for group in fragment.row_groups]
        for batch in file.iter_batches(batch_rows, groups, list(stored)):
            arrays = [
                batch[name] if name in stored else pa.repeat(constants[name][0], len(batch))
                for name in wanted.names
            ]
            yield pa.record_batch(arrays, wanted.names).cast(wanted)


def tables_of(source: Any, n_bytes: int, columns: Sequence[str] | None = None) -> Iterator[Any]:
    """The rows as tables that take about so many bytes each."""
    import pyarrow as pa

    row_bytes = 8 * len(columns or schema_of(source)) + ROW_OVERHEAD
    batch_rows = min(max(n_bytes // row_bytes, _LEAST_BATCH_ROWS), _BATCH_ROWS)
    batches, size = [], 0
    for batch in batches_of(source, columns, batch_rows):
        batches.append(batch)
        size += batch.nbytes + ROW_OVERHEAD * len(batch)
        if size >= max(n_bytes, _LEAST_BATCH_ROWS * ROW_OVERHEAD):
            yield pa.Table.from_batches(batches)
            batches, size = [], 0
    if batches:
        yield pa.Table.from_batches(batches)


@contextmanager
def _naming(file: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, MemoryError | FileNotFoundError | PermissionError):
            raise
        raise ValueError(f"Cannot read {file}: {error}") from error
