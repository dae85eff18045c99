"""What the driver loads: CuPy's PTX, or a cubin from numba-cuda-mlir with a note attached.

The emulator cannot run machine code, so the compiler is made to append the PTX to each cubin. The
note then travels through any cache of cubins, and a real driver would not read that far.
"""

import ctypes
import functools
import json
import re
import struct
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any, NamedTuple

from .errors import SignExtensionWarning, UnsupportedPTXError

_MARK = b"gpusim note 1"
_ELF_MAGIC = b"\x7fELF"
# The offsets of the program and section tables, then the size and number of entries of each.
_ELF_TABLES = struct.Struct("<32xQQ6xHHHH")

# By PTX, how to compile it again with line information, if this process compiled it.
annotators: dict[str, Callable[[], str]] = {}


class ArrayParameter(NamedTuple):
    """An MLIR memref among a kernel's parameters: two addresses, an offset, shape and strides."""

    first: int
    ndim: int
    itemsize: int
    stride_bytes: int


@dataclass(frozen=True)
class Image:
    ptx: str
    cubin: bytes = b""
    name: str = ""  # of the Python function
    arrays: tuple[ArrayParameter, ...] = ()

    def runs_on(self, major: int, minor: int) -> bool:
        """PTX runs on any later GPU, and a cubin only within its generation."""
        number, suffix = target_of(self.ptx)
        target = divmod(int(number), 10)
        if suffix == "a":
            return target == (major, minor)
        return target <= (major, minor) and (not self.cubin or target[0] == major)


def target_of(ptx: str) -> tuple[str, str]:
    """A compute capability, such as "90", and its suffix."""
    ((number, suffix),) = re.findall(r"\.target\s+sm_(\d+)(\w?)", ptx)
    return number, suffix


def read(address: int) -> Image:
    """The image at an address. The driver is not told its length."""
    if ctypes.string_at(address, len(_ELF_MAGIC)) != _ELF_MAGIC:
        return Image(ctypes.string_at(address).decode())
    length = _elf_length(ctypes.string_at(address, _ELF_TABLES.size))
    mark, _, note = ctypes.string_at(address + length).partition(b"\n")
    if mark != _MARK:
        raise UnsupportedPTXError("this cubin has no PTX, since it was compiled without gpusim")
    ptx, name, arrays = json.loads(note)
    cubin = ctypes.string_at(address, length)
    return Image(ptx, cubin, name, tuple(map(ArrayParameter._make, arrays)))


def _elf_length(header: bytes) -> int:
    programs, sections, program_size, n_programs, section_size, n_sections = (
        _ELF_TABLES.unpack_from(header)
    )
    return int(max(programs + n_programs * program_size, sections + n_sections * section_size))


def watch_compiler(module: ModuleType) -> None:
    """Given the compiler's module that makes cubins."""
    optimize = module.optimize

    def optimize_and_attach_note(result: Any) -> None:
        optimize(result)
        if result.metadata["cubin"] and not result.metadata["targetoptions"].get("device"):
            _attach_note(result, module.get_ptx(result))

    vars(module)["optimize"] = optimize_and_attach_note


def _attach_note(result: Any, ptx: str) -> None:
    name, cubin = result.fndesc.qualname.rpartition(".")[2], result.metadata["cubin"]
    _warn_of_sign_extension(name, ptx, str(result.signature.args))
    note = json.dumps([ptx, name, _array_parameters(result.signature.args)])
    result.metadata["cubin"] = b"%s%s\n%s\0" % (cubin[: _elf_length(cubin)], _MARK, note.encode())
    function, options = result.type_annotation.func_id.func, result.metadata["targetoptions"]
    annotators[ptx] = functools.partial(_annotated, function, options, result.signature.args)


def _annotated(function: Any, options: dict[str, Any], argument_types: Any) -> str:
    from numba_cuda_mlir import descriptor, mlir_optimization

    twin = descriptor.MLIRDispatcher(function, options | {"lineinfo": True})
    return str(mlir_optimization.get_ptx(twin.compile(argument_types)))


def _array_parameters(argument_types: Any) -> list[ArrayParameter]:
    from numba_cuda_mlir.array_storage import ArrayStorageLayout
    from numba_cuda_mlir.numba_cuda import types

    def flattened(items: Any) -> Iterator[Any]:
        for item in items:
            yield from flattened(item) if isinstance(item, types.BaseTuple) else [item]

    arrays, position = [], 0
    for each in flattened(argument_types):
        if isinstance(each, types.Array):
            layout = ArrayStorageLayout(each)
            arrays.append(ArrayParameter(position, each.ndim, layout.itemsize, layout.unit_bytes))
            position += 2 + 2 * each.ndim
        position += 1
    return arrays


def _warn_of_sign_extension(name: str, ptx: str, signature: str) -> None:
    """Catch the compiler's unsigned-index bug even when the test's values are too small to."""
    for bits in ("8", "16"):
        found = re.search(rf"\b(ld\S*|cvt\.[su]\d+)\.s{bits}\b", ptx)
        if found and set(re.findall(rf"u?int{bits}", signature)) == {f"uint{bits}"}:
            message = f"kernel {name} seems to read a uint{bits} as signed ({found[0]})"
            warnings.warn(message, SignExtensionWarning, stacklevel=2)
