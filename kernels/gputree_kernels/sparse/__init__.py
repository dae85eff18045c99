"""The kernels for a sparse table, whose work follows its stored cells."""
