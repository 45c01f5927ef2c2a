// The CUDA double's allocations, and what it says about pointers.
#include "driver.h"

enum { kDevice, kManaged, kPinned, kRegistered };

static CUresult add(int kind, void* start, size_t size, void** result) {
  TRY(need_working_context());
  if (!result || !size) return CUDA_ERROR_INVALID_VALUE;
  CUcontext context = current_context();
  int arena = kind == kDevice ? context->gpu : kHostArena;
  *result = block_add((struct block){start, size, arena, kind, (uintptr_t)context, 0}, 256);
  return *result ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult release(void* start, unsigned kinds) {
  TRY(need_working_context());
  TRY(drain());
  struct block block;
  bool known = block_find(start, &block) && kinds >> block.kind & 1 && block_remove(start);
  return known ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAlloc(CUdeviceptr* result, size_t size) {
  TRACED(cuMemAlloc_v2, add(kDevice, NULL, size, (void**)result), result, size);
}

CUresult cuMemAllocManaged(CUdeviceptr* result, size_t size, unsigned flags) {
  bool valid = flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST;
  TRACED(cuMemAllocManaged,
         valid ? add(kManaged, NULL, size, (void**)result) : CUDA_ERROR_INVALID_VALUE, result, size,
         flags);
}

CUresult cuMemAllocPitch(CUdeviceptr* result, size_t* pitch, size_t width, size_t height,
                         unsigned) {
  *pitch = width;
  return add(kDevice, NULL, width * height, (void**)result);
}

CUresult cuMemFree(CUdeviceptr start) {
  TRACED(cuMemFree_v2, release((void*)start, 1 << kDevice | 1 << kManaged), start);
}

CUresult cuMemAllocHost(void** result, size_t size) { return add(kPinned, NULL, size, result); }
CUresult cuMemFreeHost(void* start) { return release(start, 1 << kPinned); }

CUresult cuMemHostRegister(void* start, size_t size, unsigned) {
  TRY(need_working_context());
  struct block block;
  if (!start) return CUDA_ERROR_INVALID_VALUE;
  if (block_find(start, &block)) return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
  return add(kRegistered, start, size, &start);
}

CUresult cuMemHostUnregister(void* start) { return release(start, 1 << kRegistered); }

CUresult cuMemGetAddressRange(CUdeviceptr* start, size_t* size, CUdeviceptr address) {
  TRY(need_context());
  struct block block;
  if (!block_find((void*)address, &block)) return CUDA_ERROR_NOT_FOUND;
  if (start) *start = (CUdeviceptr)block.start;
  if (size) *size = block.size;
  return CUDA_SUCCESS;
}

static bool is_reachable(const struct block* block) {
  CUcontext owner = (CUcontext)block->owner, context = current_context();
  return owner && (block->kind != kDevice || owner == context || context->peers >> owner->uid & 1);
}

// An empty block gives the documented "default NULL values".
static CUresult describe(void* data, CUpointer_attribute attribute, const struct block* block,
                         CUdeviceptr address) {
  CUcontext owner = (CUcontext)block->owner;
  if (!data) return CUDA_ERROR_INVALID_VALUE;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      *(CUcontext*)data = owner;
      break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      *(unsigned*)data = !owner                    ? 0
                         : block->kind <= kManaged ? CU_MEMORYTYPE_DEVICE
                                                   : CU_MEMORYTYPE_HOST;
      break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      *(int*)data = owner ? owner->ordinal : 0;
      break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      *(unsigned*)data = block->kind == kManaged;
      break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      *(void**)data = block->start;
      break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      *(size_t*)data = block->size;
      break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      TRY(need_context());
      *(CUdeviceptr*)data = is_reachable(block) ? address : 0;
      break;
    default:
      return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr address) {
  bool for_kernels = attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER;
  TRY(for_kernels ? need_context() : need_init());
  struct block block;
  if (!block_find((void*)address, &block) || (for_kernels && !is_reachable(&block))) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return describe(data, attribute, &block, address);
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** data,
                                CUdeviceptr address) {
  TRY(need_init());
  if (!attributes || !data) return CUDA_ERROR_INVALID_VALUE;
  struct block block = {0};
  block_find((void*)address, &block);
  for (unsigned k = 0; k < count; k++) TRY(describe(data[k], attributes[k], &block, address));
  return CUDA_SUCCESS;
}
