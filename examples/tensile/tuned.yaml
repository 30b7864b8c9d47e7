# A logic file in the form that Tensile's tuning writes, with defaults left out.
# It shows the form only: no GPU measured these speeds.
- {MinimumRequiredVersion: 4.36.0}
- example
- gfx1030
- [Device 73a2]
- &problem
  OperationType: GEMM
  DataType: 0
  TransposeA: false
  TransposeB: false
  UseBeta: true
  Batched: true
  ComplexConjugateA: false
  ComplexConjugateB: false
  TotalIndices: 4
  NumIndicesC: 3
  IndicesFree: [0, 1]
  IndicesBatch: [2]
  IndicesSummation: [3]
  IndexAssignmentsA: [0, 3, 2]
  IndexAssignmentsB: [3, 1, 2]
- - ProblemType: *problem
    KernelLanguage: Assembly
    WavefrontSize: 32
    EdgeType: ShiftPtr
    WorkGroup: [16, 16, 1]
    ThreadTile: [4, 4]
    DepthU: 16
  - ProblemType: *problem
    KernelLanguage: Assembly
    WavefrontSize: 32
    EdgeType: ShiftPtr
    WorkGroup: [8, 8, 1]
    ThreadTile: [2, 2]
    DepthU: 16
    GlobalSplitU: 4
- [2, 3, 0, 1]
# Each row: [m, n, batch, k], then the solution to use near that size and its GFLOP/s.
- - [[1024, 1024, 1, 1024], [0, 9000.5]]
  - [[64, 64, 1, 4096], [1, 700.5]]
- null
