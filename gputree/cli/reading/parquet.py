"""A Parquet file, or a folder of them, as one table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow import fs

from gputree.sharding.files import tables_of

# Few of Arrow's functions take these types.
_SUBSTITUTES = {pa.string_view(): pa.string(), pa.float16(): pa.float32()}
_NO_COLUMNS = pa.schema([])


class ParquetFiles:
    """Columns keep their declared types. Subfolders with names like year=2024 add a column."""

    delimiter = header_line = None

    def __init__(self, path: Path, batch_bytes: int) -> None:
        self._batch_bytes = batch_bytes
        try:
            factory = _find_files(path)
            # Left alone, Arrow would hold all files to the columns and types of the first.
            schemas = [file.physical_schema for file in factory.finish(_NO_COLUMNS).get_fragments()]
            from_folders = factory.inspect_schemas()[-1]
            schema = pa.unify_schemas([*schemas, from_folders], promote_options="permissive")
            self._dataset = factory.finish(schema)
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"{path} cannot be read as Parquet: {error}") from error
        if not self._dataset.files:
            raise ValueError(f"{path} is a folder with no Parquet files")
        # pandas stores a nameless index under a name of its own.
        self.header = ["" if name.startswith("__index_level_") else name for name in schema.names]

    def batches(self) -> Iterator[pa.Table]:
        for batch in tables_of(self._dataset, self._batch_bytes):
            columns = [
                values.cast(_SUBSTITUTES.get(values.type, values.type)) for values in batch.columns
            ]
            yield pa.table(columns, batch.column_names)


def _find_files(path: Path) -> Any:
    files, options = [path.as_posix()], ds.FileSystemFactoryOptions()
    if path.is_dir():
        files = fs.FileSelector(path.as_posix(), recursive=True)
        options = ds.FileSystemFactoryOptions(path.as_posix(), ds.HivePartitioning.discover())
    return ds.FileSystemDatasetFactory(fs.LocalFileSystem(), files, ds.ParquetFileFormat(), options)
