# From the root of the repository: conda env create -f environment.yml
# Without an NVIDIA GPU, the same environment runs the CPU backend.
name: gputree
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - dask>=2025.1
  - matplotlib-base>=3.9
  - narwhals>=2.0
  - numba>=0.61,<0.69
  - numpy>=2.0
  - pandas>=2.2.2
  - pyarrow>=19.0.1
  - rich>=13
  - scikit-learn>=1.6
  - scipy>=1.13
  - typer>=0.20
  - pip
  - pip:
      # CuPy, the kernel compiler and their CUDA libraries. For a CUDA 12 driver, use cuda12.
      - --editable .[cuda13]
