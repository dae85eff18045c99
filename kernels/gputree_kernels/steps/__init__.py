"""The kernels that both processors run. Each handles one task: see `primitives`."""
