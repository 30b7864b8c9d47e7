// Prints the kernels that Composable Kernel offers for E = A * B + D, with B in int8.
#include <cstdio>

#include "ck/library/tensor_operation_instance/gpu/gemm_add.hpp"

using namespace ck::tensor_operation::device;
using namespace ck::tensor_operation::device::instance;

using Operation = DeviceGemmMultipleD<Row, Row, ck::Tuple<Row>, Row, F16, I8, ck::Tuple<F16>, F16,
                                      PassThrough, PassThrough, Add>;

int main() {
  for (const auto &kernel : DeviceOperationInstanceFactory<Operation>::GetInstances()) {
    std::puts(kernel->GetTypeString().c_str());
  }
}
