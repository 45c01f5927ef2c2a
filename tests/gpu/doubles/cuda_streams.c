// The CUDA double's copies and synchronisation.
// DOUBLE_COUNTS prints totals at exit. DOUBLE_DROP_COPIES loses every copy to the host.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver.h"

enum { kToDevice, kToHost, kOnDevice, kMaxPending = 64 };

static atomic_size_t copied[3], synchronisations;
static atomic_bool faulted, broken;

// An asynchronous copy to the host lands as late as it may, which exposes a missing wait.
static struct {
  void* to;
  const void* from;
  size_t size;
} pending[kMaxPending];
static int pending_count;
static pthread_mutex_t pending_lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((destructor)) static void print_counts(void) {
  if (!getenv("DOUBLE_COUNTS")) return;
  fprintf(stderr, "double: %zu bytes to device, %zu bytes to host, %zu synchronisations\n",
          copied[kToDevice], copied[kToHost], synchronisations);
}

void note_kernel_fault(void) { faulted = true; }

CUresult need_working_context(void) {
  TRY(need_context());
  return broken ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

CUresult need_stream(CUstream stream) {
  TRY(need_working_context());
  bool known = !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
  return known ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult drain(void) {
  pthread_mutex_lock(&pending_lock);
  if (faulted) broken = true;
  for (int k = 0; k < pending_count && !broken; k++) {
    memory_copy(pending[k].to, pending[k].from, pending[k].size);
  }
  pending_count = 0;
  pthread_mutex_unlock(&pending_lock);
  return broken ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

static bool defer(void* to, const void* from, size_t size) {
  pthread_mutex_lock(&pending_lock);
  bool fits = pending_count < kMaxPending;
  if (fits) pending[pending_count++] = (__typeof__(*pending)){to, from, size};
  pthread_mutex_unlock(&pending_lock);
  return fits;
}

static bool is_valid(const char* start, size_t size, bool on_device) {
  struct block block;
  if (!block_find(start, &block)) return start && !on_device;
  if (!on_device) return block.arena == kHostArena;
  return size <= (size_t)(block.start + block.size - start);
}

static CUresult copy(int way, void* to, const void* from, size_t size, CUstream stream, bool late) {
  TRY(need_stream(stream));
  if (!size) return CUDA_SUCCESS;
  if (!is_valid(to, size, way != kToHost) || !is_valid(from, size, way != kToDevice)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  copied[way] += size;
  if (late && defer(to, from, size)) return CUDA_SUCCESS;
  TRY(drain());
  memory_copy(to, from, size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
  TRACED(cuMemcpyHtoD_v2, copy(kToDevice, (void*)to, from, size, NULL, false), to, from, size);
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size, CUstream stream) {
  TRACED(cuMemcpyHtoDAsync_v2, copy(kToDevice, (void*)to, from, size, stream, false), to, from,
         size, stream);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
  if (getenv("DOUBLE_DROP_COPIES")) return need_stream(NULL);
  TRACED(cuMemcpyDtoH_v2, copy(kToHost, to, (void*)from, size, NULL, false), to, from, size);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size, CUstream stream) {
  if (getenv("DOUBLE_DROP_COPIES")) return need_stream(stream);
  TRACED(cuMemcpyDtoHAsync_v2, copy(kToHost, to, (void*)from, size, stream, true), to, from, size,
         stream);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
  TRACED(cuMemcpyDtoD_v2, copy(kOnDevice, (void*)to, (void*)from, size, NULL, false), to, from,
         size);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  TRACED(cuMemcpyDtoDAsync_v2, copy(kOnDevice, (void*)to, (void*)from, size, stream, false), to,
         from, size, stream);
}

static CUresult synchronize(CUstream stream) {
  TRY(need_stream(stream));
  synchronisations++;
  return drain();
}

CUresult cuCtxSynchronize(void) { TRACED_CALL(cuCtxSynchronize, NULL, NULL, synchronize(NULL)); }

CUresult cuStreamSynchronize(CUstream stream) {
  TRACED(cuStreamSynchronize, synchronize(stream), stream);
}
