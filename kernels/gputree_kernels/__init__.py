"""gputree's compiled code. Only `cpu` and `cuda` know which device they run on."""
