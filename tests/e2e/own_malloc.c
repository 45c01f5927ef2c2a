// An allocator that keeps a header before each block, and forwards to the next one.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>

typedef struct {
  void* whole;
  size_t size;
} Header;

void* aligned_alloc(size_t alignment, size_t size) {
  static void* (*next)(size_t);
  if (!next) next = (void* (*)(size_t))dlsym(RTLD_NEXT, "malloc");
  if (alignment < sizeof(Header)) alignment = sizeof(Header);
  char* whole = next(size + (2 * alignment));
  if (!whole) return NULL;
  Header* block = (Header*)(((uintptr_t)whole + (2 * alignment)) / alignment * alignment);
  block[-1] = (Header){whole, size};
  return block;
}

void free(void* block) {
  static void (*next)(void*);
  if (!next) next = (void (*)(void*))dlsym(RTLD_NEXT, "free");
  if (block) next(((Header*)block)[-1].whole);
}

void* malloc(size_t size) { return aligned_alloc(1, size); }

void* calloc(size_t count, size_t size) {
  void* block = malloc(count * size);
  return block ? memset(block, 0, count * size) : NULL;
}

void* realloc(void* old, size_t size) {
  void* block = malloc(size);
  if (!block || !old) return block;
  const size_t old_size = ((Header*)old)[-1].size;
  memcpy(block, old, old_size < size ? old_size : size);
  free(old);
  return block;
}

int posix_memalign(void** block, size_t alignment, size_t size) {
  *block = aligned_alloc(alignment, size);
  return *block ? 0 : ENOMEM;
}
