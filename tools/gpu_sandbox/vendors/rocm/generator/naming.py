"""Which of a kernel's parameters its name spells out.

Tensile takes those that differ among all kernels of one run, so runs on one file each could give
two kernels one name. Here they are those of a run on all of rocBLAS's files, which makes the names
equal to Debian's, and any other for which a file has an unusual value.
"""

from collections.abc import Sequence
from typing import Any

_ALWAYS = """
    1LDSBuffer AggressivePerfMode AssertFree0ElementMultiple AssertFree1ElementMultiple
    AssertMinApproxSize AssertSizeEqual AssertSizeGreaterThan AssertStrideAEqual AssertStrideCEqual
    AssertSummationElementMultiple BufferLoad BufferStore DirectToLds DirectToVgprA
    DisableVgprOverlapping EdgeType ExpandPointerSwap FractionalLoad GlobalReadVectorWidth
    GlobalSplitU GlobalSplitUAlgorithm GroupLoadStore ISA InnerUnroll KernelLanguage
    LdsBlockSizePerPad LdsPadA LdsPadB LocalDotLayout LocalReadVectorWidth LocalWritePerMfma
    LoopDoWhile MACInstruction MIArchVgpr MagicDivAlg NonTemporalA NonTemporalB NonTemporalC
    NonTemporalD NumElementsPerBatchStore NumLoadsCoalescedA NumLoadsCoalescedB OptNoLoadLoop
    OptPreLoopVmcnt PersistentKernel PrefetchAcrossPersistent PrefetchGlobalRead PrefetchLocalRead
    ScheduleIterAlg SourceSwap StaggerU StaggerUMapping StaggerUStride StoreCInUnrollInterval
    StorePriorityOpt StoreRemapVectorWidth StoreSyncOpt StoreVectorWidth SuppressNoLoadLoop
    ThreadTile TransposeLDS UseSgprForGRO VectorAtomicWidth VectorStore VectorWidth
    WaveSeparateGlobalReadA WaveSeparateGlobalReadB WavefrontSize WorkGroup WorkGroupMapping
"""
# Every name starts with these, in a form of their own.
_IN_PREFIX = ("DepthU", "Fp16AltImpl", "LdcEqualsLdd", "MatrixInstruction")
# What Tensile derives for matrices whose columns are dense, as all of rocBLAS's are.
_DERIVED = {"AssertStrideBEqual": {0: 1}, "AssertStrideDEqual": {0: 1}}


def parameters(tensile: Any, kernels: Sequence[Any]) -> dict[str, bool]:
    """The naming for the kernels of one logic file, as Tensile's writers take it."""
    generated = [each for each in kernels if not each["CustomKernelName"]]
    unusual = [
        key
        for key, usual in (tensile.Common.defaultSolution | _DERIVED).items()
        if key not in _IN_PREFIX and any(kernel[key] != usual for kernel in generated)
    ]
    known = [key for key in (*_ALWAYS.split(), *unusual) if key in tensile.Common.validParameters]
    return dict.fromkeys([*known, "Kernel"], True)
