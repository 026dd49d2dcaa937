"""Which GPU a run was measured on."""

import re
from dataclasses import dataclass, replace

_NVIDIA_PRODUCTS = {
    "sm_60": r"P100",
    "sm_70": r"G?V100S?|TITAN V",
    "sm_75": r"T4G?|GeForce RTX 20[678]0|Quadro RTX|TITAN RTX",
    "sm_80": r"A100|A800|A30",
    "sm_86": r"A2|A10G?|A16|A40|RTX A\d+|GeForce RTX 30\d0",
    "sm_89": r"L4|L20|L40S?|Ada Generation|GeForce RTX 40\d0",
    "sm_90": r"H100|H800|H20|G?H200",
    "sm_100": r"G?B200",
    "sm_103": r"G?B300",
    "sm_120": r"RTX PRO \d+ Blackwell|GeForce RTX 50\d0",
    "sm_121": r"GB10",
}


@dataclass(frozen=True)
class Gpu:
    name: str | None = None  # the product, such as `AMD Instinct MI250X` or `NVIDIA H100 80GB HBM3`
    arch: str | None = None  # `gfx90a` or `sm_90`
    compute_units: int | None = None  # CUs or SMs

    @property
    def is_amd(self) -> bool:
        return (self.arch or "").startswith("gfx")

    @property
    def is_known(self) -> bool:
        return bool(self.name or self.arch)

    def __str__(self) -> str:
        if self.name and self.is_amd:
            return f"{self.name} ({self.arch})"
        return self.name or self.arch or "unknown"

    def with_arch(self) -> "Gpu":
        """With the architecture that its name implies, where the trace gives none, as nsys's CSV does not."""
        implied = (
            own for own, names in _NVIDIA_PRODUCTS.items() if re.search(rf"\b({names})\b", self.name or "")
        )
        return self if self.arch else replace(self, arch=next(implied, None))

    def differs_from(self, other: "Gpu") -> bool:
        """Whether what is known of the two shows different models."""
        pairs: list[tuple[object, object]]
        pairs = [(self.arch, other.arch), (self.compute_units, other.compute_units)]
        # AMD's tools name one product in several ways, and some only say "AMD Radeon Graphics".
        if not (self.is_amd or other.is_amd):
            pairs.append((_model(self.name), _model(other.name)))
        return any(mine and theirs and mine != theirs for mine, theirs in pairs)


def _model(name: str | None) -> str:
    """Drivers differ on whether the name starts with the brand."""
    return (name or "").removeprefix("NVIDIA ").removeprefix("Tesla ")
