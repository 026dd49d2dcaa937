"""What a compiler says about its kernels: AMDGPU assembly and `ptxas -v` logs."""

from kernelwatch.ingest.code.kernel_code import KernelCode
from kernelwatch.ingest.code.matching import find_code
from kernelwatch.ingest.code.reading import read_code

__all__ = ["KernelCode", "find_code", "read_code"]
