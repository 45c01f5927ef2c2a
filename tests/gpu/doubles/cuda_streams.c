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

static bool is_on_device(CUdeviceptr address) {
  struct block block;
  return block_find((void*)address, &block) && block.arena != kHostArena;
}

static CUresult copy_either_way(CUdeviceptr to, CUdeviceptr from, size_t size) {
  int way = !is_on_device(to) ? kToHost : is_on_device(from) ? kOnDevice : kToDevice;
  return copy(way, (void*)to, (void*)from, size, NULL, false);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
  TRACED(cuMemcpy, copy_either_way(to, from, size), to, from, size);
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                      CUcontext from_context, size_t size) {
  TRACED(cuMemcpyPeer, copy(kOnDevice, (void*)to, (void*)from, size, NULL, false), to, to_context,
         from, from_context, size);
}

// Only from the host to the device.
static CUresult copy_box(const CUDA_MEMCPY3D* box) {
  if (box->srcMemoryType != CU_MEMORYTYPE_HOST || box->dstMemoryType != CU_MEMORYTYPE_DEVICE)
    return CUDA_ERROR_NOT_SUPPORTED;
  for (size_t z = 0; z < box->Depth; z++) {
    for (size_t y = 0; y < box->Height; y++) {
      size_t to = ((box->dstZ + z) * box->dstHeight + box->dstY + y) * box->dstPitch;
      size_t from = ((box->srcZ + z) * box->srcHeight + box->srcY + y) * box->srcPitch;
      TRY(copy(kToDevice, (char*)box->dstDevice + to + box->dstXInBytes,
               (char*)box->srcHost + from + box->srcXInBytes, box->WidthInBytes, NULL, false));
    }
  }
  return CUDA_SUCCESS;
}

CUresult cuMemcpy3D(const CUDA_MEMCPY3D* box) { TRACED(cuMemcpy3D_v2, copy_box(box), box); }

static CUresult fill(CUdeviceptr start, size_t pitch, const void* value, size_t element,
                     size_t width, size_t rows) {
  TRY(need_working_context());
  for (size_t k = 0; k < rows * width; k++) {
    char* place = (char*)start + k / width * pitch + k % width * element;
    if (!is_valid(place, element, true)) return CUDA_ERROR_INVALID_VALUE;
    memory_copy(place, value, element);
  }
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8(CUdeviceptr start, unsigned char value, size_t count) {
  TRACED(cuMemsetD8_v2, fill(start, 0, &value, sizeof value, count, 1), start, value, count);
}

CUresult cuMemsetD32Async(CUdeviceptr start, unsigned value, size_t count, CUstream stream) {
  TRACED(cuMemsetD32Async, fill(start, 0, &value, sizeof value, count, 1), start, value, count,
         stream);
}

CUresult cuMemsetD2D16(CUdeviceptr start, size_t pitch, unsigned short value, size_t width,
                       size_t rows) {
  TRACED(cuMemsetD2D16_v2, fill(start, pitch, &value, sizeof value, width, rows), start, pitch,
         value, width, rows);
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
