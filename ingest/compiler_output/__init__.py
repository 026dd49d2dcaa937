"""What a compiler says about its kernels: AMDGPU assembly and `ptxas -v` logs."""

from kernelwatch.ingest.compiler_output.kernel_code import KernelCode
from kernelwatch.ingest.compiler_output.matching import find_code, why_unmatched
from kernelwatch.ingest.compiler_output.reading import read_code

__all__ = ["KernelCode", "find_code", "read_code", "why_unmatched"]
