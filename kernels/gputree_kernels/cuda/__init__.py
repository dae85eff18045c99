"""The CUDA compiler, its bodies for the primitives, and the kernels that only a GPU runs."""
