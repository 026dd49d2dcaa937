"""Which GPU a run was measured on."""

from dataclasses import dataclass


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
