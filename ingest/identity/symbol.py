"""What one raw name says without any history."""

import re

import pycxxfilt

_OFFLOAD = re.compile(r"__omp_offloading_[0-9a-f]+_[0-9a-f]+_(.+)(_l\d+(?:_\d+)?)")


def symbol_key(raw_name: str) -> str:
    name = re.sub(r"(\.kd| \[clone \.kd\]| \(\.kd\))$", "", raw_name)
    region = _OFFLOAD.fullmatch(name)
    return region[1] + region[2] if region else name


def short_name(raw_name: str) -> str:
    name = re.sub(r"_l\d+(_\d+)?$", "", symbol_key(raw_name))
    if name.startswith("_Z"):
        name = pycxxfilt.demangle(name) or name
    return name.removeprefix("void ").partition("(")[0] or name
