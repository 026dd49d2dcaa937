"""What a PyTorch profiler trace says of its GPUs and its process."""

from msgspec import Struct

from kernelwatch.ingest.gpu import Gpu
from kernelwatch.ingest.readers.databases.nsys_system import cuda_release
from kernelwatch.ingest.readers.documents.document import Document
from kernelwatch.ingest.trace import Trace

_AMD_MEMBERS = {"roctracer_version", "hip_runtime_version", "hip_driver_version"}
_NVIDIA_MEMBERS = {"cupti_version", "cuda_runtime_version", "cuda_driver_version"}
# HIP's version numbers leave out the last digit of the target, so 9.0 is told apart by its compute units.
_GFX = {(9, 4): "gfx942", (9, 5): "gfx950"}
_GFX_9_0 = {60: "gfx906", 104: "gfx90a", 110: "gfx90a", 120: "gfx908"}


class _Device(Struct, rename="camel"):
    id: int | None = None
    name: str | None = None
    compute_major: int = 0
    compute_minor: int = 0
    warp_size: int = 0
    num_sms: int = 0

    @property
    def is_amd(self) -> bool:
        return self.warp_size == 64 or any(brand in (self.name or "") for brand in ("AMD", "Radeon"))

    def gpu(self, *, amd: bool) -> Gpu:
        version = (self.compute_major, self.compute_minor)
        if amd:
            arch = _GFX_9_0.get(self.num_sms) if version == (9, 0) else _GFX.get(version)
        else:
            arch = f"sm_{self.compute_major}{self.compute_minor}" if self.compute_major else None
        return Gpu(self.name or None, arch, self.num_sms if 0 < self.num_sms < 2**16 else None)


class _Distributed(Struct):
    rank: int


def describe(document: Document, trace: Trace) -> None:
    devices = document.optional("deviceProperties", list[_Device]) or []
    members = document.members.keys()
    if _AMD_MEMBERS & members or any(device.is_amd for device in devices):
        trace.vendor = "amd"
    elif _NVIDIA_MEMBERS & members or devices or trace.launches["registers"].count():
        trace.vendor = "nvidia"
    amd = trace.vendor == "amd"
    models = {device.id: device.gpu(amd=amd) for device in devices}
    # On AMD a kernel's device is a node number, which counts the CPUs too and so matches no id.
    used = set() if amd else set(trace.launches["device"].unique())
    ran = [gpu for key, gpu in models.items() if key in used or len(set(models.values())) == 1]
    trace.gpus = [gpu for gpu in dict.fromkeys(ran) if gpu != Gpu()] if trace.has_kernels else []
    if (distributed := document.optional("distributedInfo", _Distributed)) and 0 <= distributed.rank < 2**31:
        trace.rank = distributed.rank
    trace.node = document.optional("host_name", str) or None
    if cuda := cuda_release(document.optional("cuda_driver_version", int)):
        trace.versions["cuda"] = cuda
    if (hip := document.optional("hip_runtime_version", int) or 0) >= 10**7:
        trace.versions["rocm"] = f"{hip // 10**7}.{hip // 10**5 % 100}"
