#pragma once

#include <vector>

// Each value's square, added to the squares before it. Throws if CUDA fails.
std::vector<long> running_sums_of_squares(const std::vector<long> &values);
