// A test double of libcuda with two devices: its devices and contexts.
// DOUBLE_PAGEABLE lists the physical devices that can access pageable memory.
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver.h"

enum { kMaxContexts = 64, kMaxDepth = 32 };

static atomic_bool initialized;
static int gpus[kGpus], device_count;
// The first ones are the primary contexts. None is reused, so a stale handle stays invalid.
static struct CUctx_st contexts[kMaxContexts];
static atomic_int context_count = kGpus;
static _Thread_local CUcontext stack[kMaxDepth];
static _Thread_local int depth;

__attribute__((constructor)) static void find_devices(void) {
  device_count = parse_gpus(getenv("CUDA_VISIBLE_DEVICES"), gpus);
}

CUresult need_init(void) {
  refuse_in_callback();
  return initialized ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult need_context(void) {
  TRY(need_init());
  if (!depth) return CUDA_ERROR_INVALID_CONTEXT;
  return current_context()->alive ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static CUresult need_device(CUdevice device) {
  TRY(need_init());
  return device >= 0 && device < device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static CUresult need_valid(CUcontext context) {
  TRY(need_init());
  bool ours = (uintptr_t)context - (uintptr_t)contexts < sizeof contexts;
  return ours && context->alive ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUcontext current_context(void) { return depth ? stack[depth - 1] : NULL; }

CUresult cuInit(unsigned flags) {
  refuse_in_callback();
  if (flags) return CUDA_ERROR_INVALID_VALUE;
  if (!device_count) return CUDA_ERROR_NO_DEVICE;
  initialized = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  refuse_in_callback();
  const char* chosen = getenv("DOUBLE_DRIVER_VERSION");
  *version = chosen ? atoi(chosen) : CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
  refuse_in_callback();
  *text = error == CUDA_SUCCESS                 ? "no error"
          : error == CUDA_ERROR_ILLEGAL_ADDRESS ? "an illegal memory access was encountered"
          : error == CUDA_ERROR_INVALID_CONTEXT ? "invalid device context"
          : error == CUDA_ERROR_INVALID_VALUE   ? "invalid argument"
          : error == CUDA_ERROR_NOT_FOUND       ? "named symbol not found"
                                                : "refused by the test double";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  TRY(need_init());
  *count = device_count;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  TRY(need_device(ordinal));
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  TRY(need_device(device));
  snprintf(name, size, "Test double %d", gpus[device]);
  return CUDA_SUCCESS;
}

static bool is_pageable(int gpu) {
  const char* list = getenv("DOUBLE_PAGEABLE");
  int listed[kGpus], count = list ? parse_gpus(list, listed) : 0;
  while (count && listed[count - 1] != gpu) count--;
  return count;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  static const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
      [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,
      [CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM] = 1,
      [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1000000,
      [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = 1,
      [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = 1,
      [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 65536,
      [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
      [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
      [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
      [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 1,
      [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
      [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
  };
  TRY(need_device(device));
  if (!value || attribute < 1 || attribute >= CU_DEVICE_ATTRIBUTE_MAX) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  *value = attribute == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS ? is_pageable(gpus[device])
                                                                   : values[attribute];
  return CUDA_SUCCESS;
}

static CUcontext activate(unsigned uid, CUdevice device) {
  if (!contexts[uid].alive) {
    contexts[uid] = (struct CUctx_st){true, device, gpus[device], uid, 0, 1u << gpus[device]};
  }
  return &contexts[uid];
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  TRY(need_device(device));
  *context = activate(device, device);
  return CUDA_SUCCESS;
}

// The header has moved on to a later version than the one that libgomp asks for.
CUresult cuCtxCreate_v2(CUcontext* context, unsigned, CUdevice device) {
  TRY(need_device(device));
  int uid = context_count++;
  if (uid >= kMaxContexts) return CUDA_ERROR_OUT_OF_MEMORY;
  return cuCtxPushCurrent(*context = activate(uid, device));
}

CUresult cuCtxDestroy(CUcontext context) {
  TRY(need_valid(context));
  drain();
  for (struct block block; block_find_owned((uintptr_t)context, &block);) block_remove(block.start);
  context->alive = false;
  if (context == current_context()) depth--;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  TRY(need_valid(context));
  if (depth == kMaxDepth) return CUDA_ERROR_INVALID_VALUE;
  stack[depth++] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  TRY(need_init());
  if (!depth) return CUDA_ERROR_INVALID_CONTEXT;
  if (context) *context = current_context();
  depth--;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  TRY(context ? need_valid(context) : need_init());
  if (depth) depth--;
  if (context) stack[depth++] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  TRY(need_init());
  *context = current_context();
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  TRY(need_context());
  *device = current_context()->ordinal;
  return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  TRY(need_working_context());
  TRY(need_valid(peer));
  CUcontext context = current_context();
  if (peer == context) return CUDA_ERROR_INVALID_CONTEXT;
  if (flags) return CUDA_ERROR_INVALID_VALUE;
  if (context->peers >> peer->uid & 1) return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
  context->peers |= 1ull << peer->uid;
  context->reachable_gpus |= 1u << peer->gpu;
  return CUDA_SUCCESS;
}
