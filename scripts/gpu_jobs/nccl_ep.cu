// Dispatches tokens to experts and combines them again, on one rank, with both of NCCL EP's
// algorithms. Each expert returns its input, so each token must come back as it left.
#include <cuda_bf16.h>
#include <nccl_ep.h>

#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <vector>

#define CHECK(call)                                              \
  if (int status = (call)) {                                     \
    fprintf(stderr, "%s failed with status %d\n", #call, status); \
    exit(1);                                                     \
  }

constexpr size_t TOKENS = 128, HIDDEN = 2048, EXPERTS = 8, TOP_K = 2;

// A tensor in device memory, whose item `i` starts as `value(i)`.
template <class Item, class Value>
static ncclEpTensor_t *tensor(ncclDataType_t type, std::initializer_list<size_t> sizes, Value value) {
  size_t count = 1;
  for (size_t size : sizes) count *= size;
  std::vector<Item> items;
  for (size_t i = 0; i < count; i++) items.push_back(value(i));
  ncclEpTensor_t *made;
  CHECK(ncclEpTensorAlloc(&made, sizes.size(), type, sizes.begin(), nullptr));
  CHECK(cudaMalloc(&made->data, count * sizeof(Item)));
  CHECK(cudaMemcpy(made->data, items.data(), count * sizeof(Item), cudaMemcpyHostToDevice));
  return made;
}

static float zero(size_t) { return 0; }
static float half_weight(size_t) { return 0.5; }
static float token_value(size_t i) { return 1 + i % 61; }  // Exact in bfloat16.

static int count_wrong(ncclComm_t comm, cudaStream_t stream, bool low_latency) {
  ncclEpGroupConfig_t config = NCCL_EP_GROUP_CONFIG_INIT;
  config.algorithm = low_latency ? NCCL_EP_ALGO_LOW_LATENCY : NCCL_EP_ALGO_HIGH_THROUGHPUT;
  config.num_experts = EXPERTS;
  config.max_dispatch_tokens_per_rank = TOKENS;
  config.max_recv_tokens_per_rank = low_latency ? NCCL_EP_AUTO : TOKENS;
  config.max_token_bytes = HIDDEN * sizeof(nv_bfloat16);
  config.timeout_ns = 5'000'000'000;
  ncclEpGroup_t group;
  CHECK(ncclEpCreateGroup(&group, comm, &config));

  auto routes = tensor<int64_t>(ncclInt64, {TOKENS, TOP_K}, [](size_t i) { return i % EXPERTS; });
  auto weights = tensor<float>(ncclFloat32, {TOKENS, TOP_K}, half_weight);
  ncclEpLayout_t layout = low_latency ? NCCL_EP_LAYOUT_EXPERT_MAJOR : NCCL_EP_LAYOUT_FLAT;
  ncclEpHandle_t handle;
  CHECK(ncclEpCreateHandle(&handle, group, layout, routes, nullptr, nullptr, stream));

  ncclEpDispatchInputs_t sent = NCCL_EP_DISPATCH_INPUTS_INIT;
  ncclEpDispatchOutputs_t received = NCCL_EP_DISPATCH_OUTPUTS_INIT;
  ncclEpLayoutInfo_t counters = NCCL_EP_LAYOUT_INFO_INIT;
  ncclEpCombineInputs_t returned = NCCL_EP_COMBINE_INPUTS_INIT;
  ncclEpCombineOutputs_t combined = NCCL_EP_COMBINE_OUTPUTS_INIT;
  sent.tokens = tensor<nv_bfloat16>(ncclBfloat16, {TOKENS, HIDDEN}, token_value);
  combined.tokens = tensor<nv_bfloat16>(ncclBfloat16, {TOKENS, HIDDEN}, zero);
  if (low_latency) {  // A token arrives once for each expert, and the combination weighs the copies.
    received.tokens = tensor<nv_bfloat16>(ncclBfloat16, {EXPERTS, TOKENS, HIDDEN}, zero);
    counters.expert_counters = tensor<int>(ncclInt32, {EXPERTS}, zero);
    combined.topk_weights = weights;
  } else {  // A token arrives once for each rank.
    sent.topk_weights = weights;
    received.tokens = tensor<nv_bfloat16>(ncclBfloat16, {TOKENS, HIDDEN}, zero);
    received.topk_weights = tensor<float>(ncclFloat32, {TOKENS, TOP_K}, zero);
    received.topk_idx = tensor<int64_t>(ncclInt64, {TOKENS, TOP_K}, zero);
  }
  returned.tokens = received.tokens;
  CHECK(cudaDeviceSynchronize());
  CHECK(ncclEpDispatch(handle, &sent, &received, low_latency ? &counters : nullptr, nullptr, stream));
  CHECK(ncclEpCombine(handle, &returned, &combined, nullptr, stream));
  CHECK(cudaStreamSynchronize(stream));

  std::vector<nv_bfloat16> result(TOKENS * HIDDEN);
  CHECK(cudaMemcpy(result.data(), combined.tokens->data, result.size() * sizeof(nv_bfloat16),
                   cudaMemcpyDeviceToHost));
  int wrong = 0;
  for (size_t i = 0; i < result.size(); i++) wrong += float(result[i]) != token_value(i);
  fprintf(stderr, "%s: %d wrong\n", low_latency ? "low latency" : "high throughput", wrong);
  CHECK(ncclEpHandleDestroy(handle));
  CHECK(ncclEpGroupDestroy(group));
  return wrong;
}

int main() {
  ncclUniqueId id;
  ncclComm_t comm;
  cudaStream_t stream;
  CHECK(cudaStreamCreate(&stream));
  CHECK(ncclGetUniqueId(&id));
  CHECK(ncclCommInitRank(&comm, 1, id, 0));
  int wrong = count_wrong(comm, stream, true);
  wrong += count_wrong(comm, stream, false);
  printf("%d of %zu values wrong\n", wrong, 2 * TOKENS * HIDDEN);
  CHECK(ncclCommDestroy(comm));
  return wrong != 0;
}
