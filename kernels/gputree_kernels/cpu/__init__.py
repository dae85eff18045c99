"""The CPU's compiler, its bodies for the primitives, and the loops that only it runs."""
