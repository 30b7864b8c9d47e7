#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/transform.h>

#include "device_link/square.cuh"
#include "device_link/sums.h"

std::vector<long> running_sums_of_squares(const std::vector<long> &values) {
  thrust::device_vector<long> items = values;
  thrust::transform(items.begin(), items.end(), items.begin(),
                    [] __device__(long x) -> long { return square(x); });
  thrust::inclusive_scan(items.begin(), items.end(), items.begin());
  std::vector<long> sums(values.size());
  thrust::copy(items.begin(), items.end(), sums.begin());
  return sums;
}
