"""The output of `llvm-objdump -d`, which shows instructions but no exact resources."""

import re
from collections import Counter
from collections.abc import Iterable

from kernelwatch.ingest.compiler_output.amdgpu import INSTRUCTION
from kernelwatch.ingest.compiler_output.kernel_code import DamagedCodeError, KernelCode

_SYMBOL = re.compile(r"(?:[0-9a-f]{16} )?<(.+)>:|[0-9a-f]{16} (\S+):")
_BRANCH_TARGET = re.compile(r"L\d+|\.?L?BB\d+_\d+|label_\w+")
_RETURN = re.compile(r"s_set_?pc_[bi]64 s\[30:31\]")
_PADDING = ("s_nop", "s_code_end")


def read_disassembly(lines: Iterable[str]) -> list[KernelCode]:
    functions: list[tuple[str, list[str]]] = []
    in_text = True
    for line in map(str.strip, lines):
        if line.startswith("Disassembly of section "):
            in_text = ".text" in line
        elif in_text and (symbol := _SYMBOL.fullmatch(line)):
            if not (functions and _BRANCH_TARGET.fullmatch(symbol[1] or symbol[2])):
                functions.append((symbol[1] or symbol[2], []))
        elif in_text and functions and (instruction := INSTRUCTION.match(line)):
            functions[-1][1].append("return" if _RETURN.match(line) else instruction[0])
    if functions and not {"s_endpgm", "return"} & set(functions[-1][1]):
        raise DamagedCodeError(f"the disassembly is cut short in {functions[-1][0]}")
    codes = []
    for name, mnemonics in functions:
        if "s_endpgm" in mnemonics and "return" not in mnemonics:
            while mnemonics[-1] in _PADDING:
                mnemonics.pop()
            codes.append(KernelCode(name, instructions=dict(Counter(mnemonics))))
    return codes
