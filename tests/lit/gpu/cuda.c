// libgomp's own nvptx plugin on the double of the CUDA driver, in programs that call the driver too.
// REQUIRES: cuda
// RUN: %build -I%cuda_include %lib/tests/cuda/libcuda.so.1 -ldl
// RUN: %correct own_block peer managed freed_copy copied_by_hand reused_address dies canary poison
// RUN: %correct padded_structs pinned_part reused_unseen forked
// RUN: mapsan %t set_by_hand 2>&1 | %check=SET
// RUN: %faulty padded_structs --level=access | %check=PADDED
// RUN: mapsan %t profiled_later
// RUN: %faulty own_block | %check=OWN
// RUN: %faulty peer | %check=PEER
// RUN: env CUDA_VISIBLE_DEVICES=1,0 %faulty peer | %check=PEER
// RUN: %faulty freed_copy | %check=FREED
// RUN: %faulty dies | %check=DIES
// RUN: env DOUBLE_OLD_CUPTI=1 %faulty dies | %check=DIES
// RUN: env DOUBLE_DRIVER_VERSION=12040 %faulty dies | %check=DIES
// RUN: env DOUBLE_DRIVER_VERSION=13000 %faulty dies | %check=DIES
// RUN: %faulty canary --level=access | %check=CANARY
// RUN: %faulty poison --level=access | %check=POISON
// RUN: mapsan %t profiled 2>&1 | %check=PROFILED
// RUN: env DOUBLE_DROP_COPIES=1 not mapsan --level=map %t poison 2>&1 | %check=DROPPED
// RUN: env DOUBLE_COUNTS=1 mapsan %t resident 2>&1 | %check=RESIDENT
// RUN: env LD_DEBUG=files mapsan %t managed 2>&1 | grep -o 'libmapsan-[a-z]*.so' | sort -u | %check=LOADED
// LOADED-NOT: {{cpu|hsa}}
// LOADED: libmapsan-cuda.so
// LOADED-NOT: hsa
#include <cuda.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

// As the CUDA runtime does for cudaMalloc: in the device's primary context.
static int* driver_block(int ordinal) {
  CUcontext context;
  CUdeviceptr block;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, ordinal);
  cuCtxPushCurrent(context);
  cuMemAlloc(&block, 400);
  cuCtxPopCurrent(&context);
  return (int*)block;
}

SCENARIO(own_block) {
  int *block = driver_block(0), *host = ints(101), n = faulty ? 404 : 400;
#pragma omp target is_device_ptr(block)
  block[5] = 7;
  omp_target_memcpy(host, block, n, 0, 0, omp_get_initial_device(), 0);
  // OWN: :[[@LINE-1]]:{{.*}} error: omp_target_memcpy: the source runs 4 bytes past the end of a block of 400 bytes on device 0 [copy-out-of-bounds]
  return host[5] != 7;
}

SCENARIO(peer) {
  CUcontext other;
  int* block = (int*)omp_target_alloc(400, 1);
  cuPointerGetAttribute(&other, CU_POINTER_ATTRIBUTE_CONTEXT, (CUdeviceptr)block);
#pragma omp target device(0)
  {
  }
  if (!faulty) cuCtxEnablePeerAccess(other, 0);
#pragma omp target device(0) is_device_ptr(block)
  // PEER: :[[@LINE-1]]:{{.*}} warning: a kernel on device 0 gets block, which points into a block of 400 bytes on device 1 [wrong-device]
  if (!faulty) block[0] = 1;
  omp_target_free(block, 1);
  return 0;
}

SCENARIO(managed) {
  CUdeviceptr address;
#pragma omp target
  {
  }
  cuMemAllocManaged(&address, 400, CU_MEM_ATTACH_GLOBAL);
  int* both = (int*)address;
#pragma omp target is_device_ptr(both)
  both[1] = 3;
#pragma omp target map(tofrom : both[0 : 100])
  both[1]++;
  return both[1] != 4;
}

SCENARIO(freed_copy) {
  int* host = ints(100);
#pragma omp target enter data map(to : host[0 : 100])
#pragma omp target data use_device_ptr(host)
  if (faulty) cuMemFree((CUdeviceptr)host);
  // FREED: :[[@LINE-1]]:{{.*}} error: the driver is told to free the copy of host[0:100] on device 0, which is still mapped [invalid-free]
  if (faulty) _Exit(0);
#pragma omp target exit data map(release : host[0 : 100])
  return 0;
}

SCENARIO(copied_by_hand) {
  int *host = ints(100), *original = host, seen = 0;
#pragma omp target data map(to : host[0 : 100])
  {
    host[3] = 9;
#pragma omp target data use_device_ptr(host)
    cuMemcpyHtoD((CUdeviceptr)host, original, 400);
#pragma omp target map(to : host[0 : 100]) map(from : seen)
    seen = host[3];
  }
  return seen != 9;
}

// What the program has set itself is not a kernel's result that gets lost.
SCENARIO(set_by_hand) {
  int *work = ints(1024), *on_device, seen = 0;
#pragma omp target data map(to : work[0 : 1024])
  {
#pragma omp target data use_device_ptr(work)
    on_device = work;
#pragma omp target map(to : work[0 : 1024]) map(from : seen)
    seen = work[3];
    cuMemsetD32Async((CUdeviceptr)on_device, 7, 1024, NULL);
#pragma omp target map(to : work[0 : 1024]) map(from : seen)
    seen = work[3];
  }
  // SET: mapsan: 0 errors, 0 warnings, 0 notes
  return seen != 7;
}

SCENARIO(reused_address) {
  void* first = omp_target_alloc(400, 0);
  omp_target_free(first, 0);
  CUdeviceptr second;
  cuMemAlloc(&second, 400);
  return omp_target_memcpy((void*)second, ints(100), 400, 0, 0, 0, omp_get_initial_device());
}

// The double's cuMemAllocPitch is not traced, like any allocator that mapsan does not know.
SCENARIO(reused_unseen) {
  char *first = omp_target_alloc(256, 0), *second = omp_target_alloc(256, 0);
  omp_target_free(first, 0);
  omp_target_free(second, 0);
  CUdeviceptr rows;
  size_t pitch;
  cuMemAllocPitch(&rows, &pitch, 1024, 4, 4);
  return omp_target_memcpy(second, ints(1), 4, 0, 0, 0, omp_get_initial_device());
}

SCENARIO(pinned_part) {
  static int table[4096];
#pragma omp target
  {
  }
  cuMemHostRegister(table, sizeof table / 2, 0);
#pragma omp target map(tofrom : table)
  table[4095] = 1;
  return table[4095] != 1;
}

SCENARIO(forked) {
  int *data = ints(100), status = 0;
#pragma omp target data map(tofrom : data[0 : 100])
  {
#pragma omp target map(from : data[0 : 100])
    data[0] = 1;
    if (fork() == 0) exit(0);
    wait(&status);
  }
  return status != 0 || data[0] != 1;
}

SCENARIO(padded_structs) {
  struct {
    double sum;
    int count;
  } total;
  struct {
    char kind;
    _Alignas(16) double value;
  } cells[10];
  int n = 10 - faulty;
#pragma omp target map(from : total, cells)
  // PADDED: :[[@LINE-1]]:{{.*}} warning: the copy back reads cells[{{.*}} [uninitialized-read]
  {
    total.sum = total.count = 1;
    for (int k = 0; k < n; k++) cells[k].value = cells[k].kind = 1;
  }
  return total.count != 1 || cells[8].value != 1;
}

SCENARIO(dies) {
  int *in = ints(100), *out = ints(100);
#pragma omp target data map(to : in[0 : 100]) if (!faulty)
#pragma omp target map(from : out[0 : 50])
  // DIES: :[[@LINE-1]]:{{.*}} warning: in points into {{.*}} [unmapped-pointer]
  // DIES: :[[@LINE-2]]:{{.*}} error: this kernel has died of an illegal address on device 0 [device-out-of-bounds]
  // DIES: note: in points into a host heap block of 400 bytes, which is not mapped
  // DIES: note: out[0:50] is only 200 bytes of a host heap block of 400 bytes
  for (int k = 0; k < 50; k++) out[k] = in[k];
  return in[0];
}

SCENARIO(canary) {
  int *out = ints(100), n = faulty ? 51 : 50;
#pragma omp target map(tofrom : out[0 : 50])
  // CANARY: :[[@LINE-1]]:{{.*}} error: the kernel writes out[50], outside the mapped out[0:50] [device-out-of-bounds]
  for (int k = 0; k < n; k++) out[k] = k;
  return out[49] != 49;
}

SCENARIO(poison) {
  int *out = ints(100), n = faulty ? 90 : 100;
#pragma omp target data map(from : out[0 : 100])
  // POISON: :[[@LINE-1]]:{{.*}} warning: the copy back reads out[90:10], which nothing has written on the device [uninitialized-read]
  // DROPPED: unchecked: some mappings, from a construct on: the driver's copies were not those
#pragma omp target
  for (int k = 0; k < n; k++) out[k] = k;
  return out[89] != 89;
}

static void ignore(void) {}

static void* open_cupti(void) {
  return dlopen(CUDA_VERSION >= 13000 ? "libcupti.so.13" : "libcupti.so.12", RTLD_NOW);
}

static int subscribe(void* cupti) {
  void* handle;
  return ((int (*)(void**, void (*)(void), void*))dlsym(cupti, "cuptiSubscribe"))(&handle, ignore,
                                                                                  NULL);
}

SCENARIO(profiled_later) {
  void* cupti = open_cupti();
  return canary(0) || subscribe(cupti);
}

SCENARIO(profiled) {
  subscribe(open_cupti());
  // PROFILED: unchecked: the driver's own allocations{{.*}}: a profiler or debugger holds CUPTI
  // PROFILED: mapsan: 0 errors, 0 warnings, 0 notes in 1 construct (level data, GCC {{[0-9]+}}, cuda)
  return canary(0);
}

// 32 MiB go each way. Level data reads them twice more, however many kernels there are.
SCENARIO(resident) {
  int n = 8 << 20, *grid = ints(n);
#pragma omp target data map(tofrom : grid[0 : n])
  for (int step = 0; step < 1000; step++) {
#pragma omp target
    grid[step]++;
  }
  // RESIDENT: double: 33{{[0-9]+}} bytes to device, 100{{......}} bytes to host
  return grid[999] != 1;
}
