"""Kernel names that a compiler makes from a function's name and a line or a counter."""

import re
from typing import NamedTuple


class Generated(NamedTuple):
    parent: str  # the enclosing function, which may be mangled
    position: tuple[int, ...]
    by_line: bool
    origin: str
    """What tells two kernels of one build apart but changes between builds, such as the file's inode."""
    variety: str  # what tells two kernels apart and usually lasts
    role: str  # a helper kernel's part, such as finishing a reduction


_LINE = r"(?P<line>\d{1,9})"
_COUNT = r"(?P<count>\d{1,9})"
_PARAMETERS = r"(?P<parameters>\(.*\))?"
_SCHEMES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        # Clang, Flang and Cray C++
        rf"__omp_offloading_(?P<origin>[0-9a-f]+_[0-9a-f]+)_(?P<parent>\S+)_l{_LINE}(?:_{_COUNT})?"
        r"(?P<variety>_cce\$[a-z$]{1,40})?",
        # Cray Fortran
        rf"(?P<parent>[\w$]+)_\$ck_L{_LINE}_{_COUNT}(?P<variety>_cce\$[a-z$]{{1,40}})?",
        # NVHPC OpenMP
        rf"nvkernel_(?P<parent>\w+?)_{{1,2}}F(?P<origin>\d{{1,9}})L{_LINE}(?:_{_COUNT})?_?(?P<role>_red)?",
        # NVHPC OpenACC
        rf"(?P<parent>[\w:]+)_{_LINE}_gpu(?:_{{1,2}}(?P<role>red))?{_PARAMETERS}",
        # GCC
        rf"(?P<parent>\w+)[.$]_omp_fn[.$]{_COUNT}",
        # TorchInductor, and Triton's list of specialised arguments
        rf"(?P<parent>triton_[a-z]{{3}}_fused\w*?)_{_COUNT}(?P<variety>_0d1[\dcde]{{0,200}})?",
        r"(?P<parent>\w+)_(?P<variety>0(?:de?|c)1[\dcde]{0,200})",
        # Julia
        rf"(?P<parent>\w{{1,300}}?)_{{1,2}}FILE_(?P<variety>\w{{1,500}})_L{_LINE}{_PARAMETERS}",
        rf"julia_(?P<parent>\w+)_(?P<origin>\d{{3,9}}){_PARAMETERS}",
    )
]
_FLANG_SCOPE = re.compile(r"[MSFP]([a-z0-9_.]+)")


def parse_generated(name: str) -> Generated | None:
    for scheme in _SCHEMES:
        if found := scheme.fullmatch(name):
            parts = found.groupdict(default="")
            return Generated(
                parent=_fortran_name(parts["parent"]) + parts.get("parameters", ""),
                position=tuple(int(parts[part]) for part in ("line", "count") if parts.get(part)),
                by_line="line" in parts,
                origin=parts.get("origin", ""),
                variety=parts.get("variety", ""),
                role="reduction" if parts.get("role") else "",
            )
    return None


def _fortran_name(parent: str) -> str:
    """`module::procedure` for Flang's and Cray's spellings."""
    if parent == "_QQmain":
        return "main"
    if parent.startswith("_Q"):
        return "::".join(_FLANG_SCOPE.findall(parent)) or parent
    return parent if parent.startswith("_Z") else "::".join(reversed(parent.split("$")))
