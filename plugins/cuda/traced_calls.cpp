#include "plugins/cuda/traced_calls.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

namespace mapsan::cuda {
namespace {

using Kind = DriverEvent::Kind;

template <typename Call>
DriverEvents allocated(const Call& call) {
  return {{Kind::allocated, {DeviceAddress(*call.dptr), call.bytesize}}};
}

DriverEvents allocated_rows(const cuMemAllocPitch_v2_params& call) {
  return {{Kind::allocated, {DeviceAddress(*call.dptr), *call.pPitch * call.Height}}};
}

DriverEvents mapped_pages(const cuMemMap_params& call) {
  return {{Kind::allocated, {DeviceAddress(call.ptr), call.size}}};
}

DriverEvents frees(const cuMemFree_v2_params& call) {
  return {{Kind::frees, {DeviceAddress(call.dptr), 0}}};
}

template <typename Call>
DriverEvents to_device(const Call& call) {
  return {{Kind::copied_to_device,
           {DeviceAddress(call.dstDevice), call.ByteCount},
           HostAddress(call.srcHost)}};
}

template <typename Call>
DriverEvents to_host(const Call& call) {
  return {{Kind::copied_to_host,
           {DeviceAddress(call.srcDevice), call.ByteCount},
           HostAddress(call.dstHost)}};
}

DriverEvents wrote_device(CUdeviceptr begin, std::size_t size) {
  return {{Kind::wrote_device, {DeviceAddress(begin), size}}};
}

template <typename Call>
DriverEvents on_device(const Call& call) {
  return wrote_device(call.dstDevice, call.ByteCount);
}

// Only the driver knows on which side each address lies, and a callback may not ask it. So the copy is
// told in both directions. No address is on both sides, so the wrong direction meets no mapping.
DriverEvents either_way(CUdeviceptr to, CUdeviceptr from, std::size_t size) {
  return {{Kind::copied_to_device, {DeviceAddress(to), size}, HostAddress(from)},
          {Kind::copied_to_host, {DeviceAddress(from), size}, HostAddress(to)}};
}

template <typename Call>
DriverEvents generic(const Call& call) {
  return either_way(call.dst, call.src, call.ByteCount);
}

// The parameters of each form of cuMemcpyBatchAsync begin with these.
struct Batch {
  const CUdeviceptr* dsts;
  const CUdeviceptr* srcs;
  const std::size_t* sizes;
  std::size_t count;
};

DriverEvents batch(const void* parameters) {
  Batch call{};
  std::memcpy(&call, parameters, sizeof call);
  DriverEvents events;
  for (std::size_t index = 0; index < call.count; ++index) {
    for (const DriverEvent& each :
         either_way(call.dsts[index], call.srcs[index], call.sizes[index]))
      events.push_back(each);
  }
  return events;
}

// From the first byte of the first row to the last of the last. What lies between rows counts as written.
std::size_t span_of_rows(std::size_t rows, std::size_t pitch, std::size_t width) {
  return rows == 0 || width == 0 ? 0 : ((rows - 1) * pitch) + width;
}

template <typename Call>
DriverEvents rectangle(const Call& call) {
  const auto& copy = *call.pCopy;
  if (copy.dstMemoryType == CU_MEMORYTYPE_ARRAY) return {};
  std::size_t first_row = copy.dstY;
  std::size_t rows = copy.Height;
  if constexpr (requires { copy.Depth; }) {
    first_row += copy.dstZ * copy.dstHeight;
    rows = span_of_rows(copy.Depth, copy.dstHeight, copy.Height);
  }
  const CUdeviceptr base = copy.dstMemoryType == CU_MEMORYTYPE_HOST
                               ? reinterpret_cast<CUdeviceptr>(copy.dstHost)
                               : copy.dstDevice;
  return either_way(base + (first_row * copy.dstPitch) + copy.dstXInBytes, 0,
                    span_of_rows(rows, copy.dstPitch, copy.WidthInBytes));
}

// The size of an element shows in the type of the value.
template <typename Call>
DriverEvents set(const Call& call) {
  std::size_t element = 1;
  if constexpr (requires { call.us; }) element = sizeof call.us;
  if constexpr (requires { call.ui; }) element = sizeof call.ui;
  if constexpr (requires { call.N; }) {
    return wrote_device(call.dstDevice, call.N * element);
  } else {
    return wrote_device(call.dstDevice,
                        span_of_rows(call.Height, call.dstPitch, call.Width * element));
  }
}

template <Kind kKind>
DriverEvents plain(const void* /*parameters*/) {
  return {{kKind}};
}

// CUPTI never changes a number, so a mapsan that was built with an older CUDA can follow these calls too. The number
// after a batch's is that of its twin.
constexpr CUpti_CallbackId kBatchOfCuda12 = 776;
constexpr CUpti_CallbackId kBatch = 796;
constexpr CUpti_CallbackId kSynchroniseContext = 800;
#if CUDA_VERSION >= 13000
static_assert(kBatchOfCuda12 == CUPTI_DRIVER_TRACE_CBID_cuMemcpyBatchAsync &&
              kBatchOfCuda12 + 1 == CUPTI_DRIVER_TRACE_CBID_cuMemcpyBatchAsync_ptsz);
static_assert(kBatch == CUPTI_DRIVER_TRACE_CBID_cuMemcpyBatchAsync_v2 &&
              kBatch + 1 == CUPTI_DRIVER_TRACE_CBID_cuMemcpyBatchAsync_v2_ptsz);
static_assert(offsetof(Batch, count) == offsetof(cuMemcpyBatchAsync_params, count) &&
              offsetof(Batch, count) == offsetof(cuMemcpyBatchAsync_v2_params, count));
static_assert(kSynchroniseContext == CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize_v2);
#endif

#define ID(function) CUPTI_DRIVER_TRACE_CBID_##function
// NOLINTBEGIN(bugprone-macro-parentheses)
#define READ(how, function)                                                                        \
  TracedCall {                                                                                     \
    ID(function), [](const void* raw) { return how(*static_cast<const function##_params*>(raw)); } \
  }
// A call has a twin for programs that are built with a default stream for each thread.
#define BLOCKING(how, function) READ(how, function), READ(how, function##_ptds)
#define QUEUED(how, function) READ(how, function), READ(how, function##_ptsz)
#define PLAIN(read, function) \
  TracedCall{ID(function), read}, TracedCall { ID(function##_ptsz), read }
// NOLINTEND(bugprone-macro-parentheses)
constexpr std::array kTraced = {READ(allocated, cuMemAlloc_v2),
                                READ(allocated, cuMemAllocManaged),
                                QUEUED(allocated, cuMemAllocAsync),
                                QUEUED(allocated, cuMemAllocFromPoolAsync),
                                READ(allocated_rows, cuMemAllocPitch_v2),
                                READ(mapped_pages, cuMemMap),
                                READ(frees, cuMemFree_v2),
                                BLOCKING(to_device, cuMemcpyHtoD_v2),
                                QUEUED(to_device, cuMemcpyHtoDAsync_v2),
                                BLOCKING(to_host, cuMemcpyDtoH_v2),
                                QUEUED(to_host, cuMemcpyDtoHAsync_v2),
                                BLOCKING(on_device, cuMemcpyDtoD_v2),
                                QUEUED(on_device, cuMemcpyDtoDAsync_v2),
                                BLOCKING(on_device, cuMemcpyPeer),
                                QUEUED(on_device, cuMemcpyPeerAsync),
                                BLOCKING(generic, cuMemcpy),
                                QUEUED(generic, cuMemcpyAsync),
                                BLOCKING(rectangle, cuMemcpy2D_v2),
                                BLOCKING(rectangle, cuMemcpy2DUnaligned_v2),
                                QUEUED(rectangle, cuMemcpy2DAsync_v2),
                                BLOCKING(rectangle, cuMemcpy3D_v2),
                                QUEUED(rectangle, cuMemcpy3DAsync_v2),
                                BLOCKING(rectangle, cuMemcpy3DPeer),
                                QUEUED(rectangle, cuMemcpy3DPeerAsync),
                                TracedCall{kBatchOfCuda12, batch},
                                TracedCall{kBatchOfCuda12 + 1, batch},
                                TracedCall{kBatch, batch},
                                TracedCall{kBatch + 1, batch},
                                BLOCKING(set, cuMemsetD8_v2),
                                BLOCKING(set, cuMemsetD16_v2),
                                BLOCKING(set, cuMemsetD32_v2),
                                BLOCKING(set, cuMemsetD2D8_v2),
                                BLOCKING(set, cuMemsetD2D16_v2),
                                BLOCKING(set, cuMemsetD2D32_v2),
                                QUEUED(set, cuMemsetD8Async),
                                QUEUED(set, cuMemsetD16Async),
                                QUEUED(set, cuMemsetD32Async),
                                QUEUED(set, cuMemsetD2D8Async),
                                QUEUED(set, cuMemsetD2D16Async),
                                QUEUED(set, cuMemsetD2D32Async),
                                PLAIN(plain<Kind::launched>, cuLaunchKernel),
                                PLAIN(plain<Kind::launched>, cuLaunchKernelEx),
                                PLAIN(plain<Kind::launched>, cuLaunchCooperativeKernel),
                                PLAIN(plain<Kind::launched>, cuGraphLaunch),
                                TracedCall{ID(cuCtxSynchronize), plain<Kind::synchronised>},
                                TracedCall{kSynchroniseContext, plain<Kind::synchronised>},
                                PLAIN(nullptr, cuStreamSynchronize),
                                PLAIN(nullptr, cuStreamQuery)};

}  // namespace

std::span<const TracedCall> traced_calls() { return kTraced; }

DriverEvents events_of(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  // Before a free, as another thread may be given the address before it returns.
  const bool early = id == ID(cuMemFree_v2);
  if ((call.callbackSite == CUPTI_API_ENTER) != early) return {};
  const CUresult result =
      early ? CUDA_SUCCESS : *static_cast<const CUresult*>(call.functionReturnValue);
  if (result == CUDA_ERROR_ILLEGAL_ADDRESS) return {{Kind::illegal_address}};
  const auto* traced = std::ranges::find(kTraced, id, &TracedCall::id);
  if (result != CUDA_SUCCESS || traced == kTraced.end() || !traced->read) return {};
  return traced->read(call.functionParams);
}

}  // namespace mapsan::cuda
