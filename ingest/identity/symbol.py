"""What one raw name says without any history."""

import re
from functools import lru_cache
from typing import NamedTuple

import pycxxfilt

from kernelwatch.ingest.identity.canonical import Detail, canonical, lambda_numbers
from kernelwatch.ingest.identity.cxx import Path, Segment, parse_function
from kernelwatch.ingest.identity.generated import parse_generated
from kernelwatch.ingest.identity.labels import cxx_label, digest, fit, parameter_list
from kernelwatch.ingest.identity.launchers import KOKKOS_LAUNCHER

# The demangler recurses on the C stack, which a longer symbol could overflow.
_LONGEST_MANGLED = 12_000
_DESCRIPTOR_SUFFIXES = ("[clone .kd]", "(.kd)", ".kd")
_BUILD_TAGS = re.compile(
    r" \[clone [.\w]{1,80}\]| \(\.[.\w]{1,80}\)|\.(?:intern|static|llvm|__uniq)\.\w+|"
    r"^__nv_static_\d+_\w{1,300}?_(?=_Z)"
)
_VERSION_NAMESPACES = re.compile(r"(?<=::)(?:(?:CUB|THRUST|ROCPRIM)_\d\w*_NS|_V_\d\w*|_V1|__\d|__cxx11)::")


class Symbol(NamedTuple):
    key: str
    label: str
    family: str  # equal for kernels that may be one another after an edit: the regions of one function, say
    signature: str = ""  # tells overloads apart
    position: tuple[int, ...] = ()  # its line, lambda numbers or counter, which order a family
    by_line: bool = False
    origin: str = ""  # tells kernels of one build apart, and means nothing in the next
    parameters: str = ""
    cut_short: bool = False


def symbol_key(raw_name: str) -> str:
    """Equal for a kernel's mangled symbol and every tool's spelling of it, in builds of the same source."""
    return parse_symbol(raw_name).key


def short_name(raw_name: str) -> str:
    """A readable name. Unlike a `KernelNamer`'s, it need not be unique."""
    return parse_symbol(raw_name).label


@lru_cache(maxsize=8192)
def parse_symbol(raw_name: str) -> Symbol:
    name = raw_name.strip()
    if name.endswith("…"):
        label = fit(name.removeprefix("void "))
        return Symbol(name, label, digest(name), cut_short=True)
    for suffix in _DESCRIPTOR_SUFFIXES:
        name = name.removesuffix(suffix).rstrip()
    tags = "".join(_BUILD_TAGS.findall(name))
    name = _BUILD_TAGS.sub("", name)
    generated = parse_generated(_demangled(name))
    if generated is None:
        symbol = _function(name)
        return symbol._replace(origin=symbol.origin + tags)
    parent = _function(generated.parent)
    kind = f"@{generated.role}" if generated.position else ""
    return Symbol(
        key=parent.key + kind + ".".join(map(str, generated.position)) + generated.variety,
        label=fit(f"{parent.label} ({generated.role})") if generated.role else parent.label,
        family=parent.family + kind,
        signature=parent.signature + generated.variety,
        position=generated.position + parent.position,
        by_line=generated.by_line,
        origin=generated.origin + parent.origin + tags,
    )


@lru_cache(maxsize=8192)
def _function(name: str) -> Symbol:
    text = _demangled(name)
    origin = "".join(_VERSION_NAMESPACES.findall(text))
    text = _VERSION_NAMESPACES.sub("", text)
    # DPC++ names a kernel after the type information of its functor.
    functor = text.removeprefix("typeinfo name for ")
    path = parse_function(functor)
    if path is None:
        return Symbol(text, fit(text), digest(text), origin=origin)
    return Symbol(
        key=canonical(path, Detail.KEY),
        label=fit(cxx_label(path)),
        family=digest(canonical(_lasting_part(path), Detail.FAMILY)),
        signature=digest(canonical(path, Detail.SIGNATURE)),
        position=lambda_numbers(path),
        origin=origin,
        parameters=parameter_list(path),
    )


def _lasting_part(path: Path) -> Path:
    last = path[-1]
    if KOKKOS_LAUNCHER.fullmatch(last.name) and last.arguments:
        # Kokkos picks another launcher when a functor grows.
        return [Segment("Kokkos", last.arguments[:1])]
    if last.name.startswith("ncclKernel_"):
        return [Segment(last.name.replace("ncclKernel_", "ncclDevKernel_"), last.arguments)]
    return path


def _demangled(name: str) -> str:
    if not name.startswith("_Z") or len(name) > _LONGEST_MANGLED:
        return name
    try:
        return pycxxfilt.demangle(name) or name
    except ValueError:
        return name
