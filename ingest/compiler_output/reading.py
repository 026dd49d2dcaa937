"""Telling the formats apart by their content."""

import re
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

from kernelwatch.ingest.compiler_output.amdgpu import read_assembly
from kernelwatch.ingest.compiler_output.disassembly import read_disassembly
from kernelwatch.ingest.compiler_output.kernel_code import DamagedCodeError, KernelCode
from kernelwatch.ingest.compiler_output.ptxas import read_ptxas_log
from kernelwatch.ingest.errors import InputError
from kernelwatch.ingest.figures.lines import log_lines

_Reader = Callable[[Iterable[str]], list[KernelCode]]
_SIGN = re.compile(
    r"(?P<disassembly>file format (?i:elf64-amdgpu)|^\s*[sv]_\w+ .*// [0-9A-F]{12}: )"
    r"|(?P<ptxas>(?:ptxas|nvlink) info\s*:)"
    r"|(?P<assembly>^\s*(?:\.amdgcn_target|\.amdhsa_kernel|\.amd_kernel_code_t|\.hsa_code_object_isa"
    r"|s_endpgm\s*(?:;|$)|; NumVgprs:))"
)
_FORMATS: dict[str, tuple[str, _Reader]] = {
    "disassembly": ("AMDGPU disassembly", read_disassembly),
    "ptxas": ("ptxas log", read_ptxas_log),
    "assembly": ("AMDGPU assembly", read_assembly),
}


def read_code(path: Path) -> list[KernelCode]:
    try:
        name, read = _format(path)
        codes = read(log_lines(path))
    except DamagedCodeError as error:
        raise InputError(path, str(error)) from error
    except (EOFError, zlib.error) as error:
        raise InputError(path, "the gzip data is cut short or corrupt") from error
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from error
    if not codes:
        raise InputError(path, f"this {name} holds no kernels")
    return codes


def _format(path: Path) -> tuple[str, _Reader]:
    with path.open("rb") as file:
        start = file.read(4)
    if not start:
        raise InputError(path, "the file is empty")
    if start == b"\x7fELF":
        raise InputError(path, "this is a binary; give its assembly, or the output of llvm-objdump -d")
    for line in log_lines(path):
        if (sign := _SIGN.search(line[:1000])) and sign.lastgroup:
            return _FORMATS[sign.lastgroup]
    raise InputError(path, "neither AMDGPU assembly (from --save-temps) nor a build log with ptxas -v lines")
