"""Where shards live, and steps run: this process, spill files, or Dask's workers."""
