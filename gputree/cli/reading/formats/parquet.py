"""A Parquet file, or a folder of them, as one table."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from gputree.cli.options import ReadOptions
from gputree.cli.reading.source import Source
from gputree.dataset.reading.files import tables_of

# Few of Arrow's functions take these types.
_SUBSTITUTES = {pa.string_view(): pa.string(), pa.float16(): pa.float32()}


class Parquet(Source):
    """Columns keep their declared types. Subfolders with names like year=2024 add a column."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        import pyarrow.dataset as ds
        from pyarrow import fs

        super().__init__(path, options)
        files, search = [path.as_posix()], ds.FileSystemFactoryOptions()
        if path.is_dir():
            files = fs.FileSelector(path.as_posix(), recursive=True)
            search = ds.FileSystemFactoryOptions(path.as_posix(), ds.HivePartitioning.discover())
        found = ds.FileSystemDatasetFactory(
            fs.LocalFileSystem(), files, ds.ParquetFileFormat(), search
        )
        try:
            # Left alone, Arrow would hold all files to the columns and types of the first.
            schemas = [file.physical_schema for file in found.finish(pa.schema([])).get_fragments()]
            from_folders = found.inspect_schemas()[-1]
            schema = pa.unify_schemas([*schemas, from_folders], promote_options="permissive")
        except (pa.ArrowException, OSError) as error:
            raise ValueError(f"cannot be read as Parquet: {error}") from error
        if not schemas:
            raise ValueError("the folder has no Parquet files")
        self._dataset = found.finish(schema)
        self._schema = pa.schema(f.with_type(_SUBSTITUTES.get(f.type, f.type)) for f in schema)
        # pandas stores a nameless index under a name of its own.
        self.header = ["" if name.startswith("__index_level_") else name for name in schema.names]

    def tables(self) -> Iterator[pa.Table]:
        for table in tables_of(self._dataset, self.options.budget.piece // 4):
            yield table.cast(self._schema)
