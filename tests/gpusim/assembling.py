"""Puts off optimising gputree's machine code, which is a third of compiling and is never run."""

import functools
from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import Any
from unittest import mock

from .images import Image, target_of


def assemble_quickly(launching: ModuleType) -> None:
    """Given gputree's module that loads kernels. They are cached apart from a real GPU's."""
    kept_on_disk = launching.kept_on_disk

    def kept_apart(function: Any, _: str, variant: str, compile_: Callable[[], Any]) -> Any:
        return kept_on_disk(function, "emulated", variant, functools.partial(_quickly, compile_))

    vars(launching)["kept_on_disk"] = kept_apart


def _quickly(compile_: Callable[[], Any]) -> Any:
    from numba_cuda_mlir.numba_cuda.cudadrv.driver import _Linker

    options = _Linker._get_linker_options

    def unoptimised(linker: Any, ptx: bool) -> Any:
        return replace(options(linker, ptx), optimization_level=0)

    with mock.patch.object(_Linker, "_get_linker_options", unoptimised):
        return compile_()


@functools.cache
def optimised_cubin(image: Image) -> bytes:
    """What a real GPU would run."""
    from cuda.core import Linker, LinkerOptions, ObjectCode

    options = LinkerOptions(arch=f"sm_{''.join(target_of(image.ptx))}", optimization_level=3)
    return Linker(ObjectCode.from_ptx(image.ptx.encode()), options=options).link("cubin").code
