"""This CPU, and LLVM's compiler for it. `NUMBA_CPU_NAME` chooses another CPU, as for numba."""

import llvmlite
import llvmlite.binding as llvm
from numba import config

from rlcore.compiler.cache import cached

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()

_NAMED, _NAMED_FEATURES = vars(config)["CPU_NAME"], vars(config)["CPU_FEATURES"]
HOST = llvm.get_host_cpu_name()
_CPU = _NAMED or HOST
_FEATURES = _NAMED_FEATURES or ("" if _NAMED else llvm.get_host_cpu_features().flatten())
X86 = llvm.get_process_triple().startswith("x86_64")
_WIDE_SUM = """
define <16 x float> @double(<16 x float> %x) {
  %sum = fadd <16 x float> %x, %x
  ret <16 x float> %sum
}
"""
_ROUNDING = """
define <8 x bfloat> @round(<8 x float> %x) {
  %rounded = fptrunc <8 x float> %x to <8 x bfloat>
  ret <8 x bfloat> %rounded
}
"""


def _target() -> llvm.TargetMachine:
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(_CPU, _FEATURES, opt=2, jit=True)


def _vector_registers() -> tuple[int, int]:
    """How many floats a register holds and how many there are, from the code for a wide sum."""
    assembly = _target().emit_assembly(llvm.parse_assembly(_WIDE_SUM))
    if "zmm" in assembly:  # AVX-512
        return 16, 32
    if "ymm" in assembly:  # AVX
        return 8, 16
    return (4, 16) if X86 else (4, 32)


def _has_bfloat16() -> bool:
    """Whether it has quick products of bfloat16s. They come with the instruction that rounds."""
    if X86 and not _CPU.startswith("znver"):
        return False  # Intel's are reported to be slower than its float32 products
    assembly = _target().emit_assembly(llvm.parse_assembly(_ROUNDING))
    return "vcvtneps2bf16" in assembly or "bfcvt" in assembly


LANES, REGISTERS = _vector_registers()
HAS_BFLOAT16 = _has_bfloat16()


def load(text: str) -> llvm.ExecutionEngine:
    """Compile LLVM assembly into this process. The code lasts as long as the result is kept."""

    def build() -> bytes:
        module = llvm.parse_assembly(text)
        module.verify()
        return _target().emit_object(module)

    machine = llvm.get_process_triple(), _CPU, _FEATURES, llvmlite.__version__
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target())
    engine.add_object_file(llvm.ObjectFileRef.from_data(cached(f"{machine}{text}", build)))
    engine.finalize_object()
    return engine
