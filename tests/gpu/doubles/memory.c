#include "memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static const size_t kArenaSize = 4ul << 30;
enum { kMaxBlocks = 1 << 16 };

// Raw system calls and a static table: mapsan's hooks must not take any of this for host storage.
static char* arenas;
static struct block blocks[kMaxBlocks];
static int block_count;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t engine_lock = PTHREAD_MUTEX_INITIALIZER;

static void protect(const void* start, size_t size, int protection) {
  size_t skew = (uintptr_t)start % getpagesize();
  if (syscall(SYS_mprotect, (const char*)start - skew, size + skew, protection)) abort();
}

static char* arena(int number) { return arenas + number * kArenaSize; }

__attribute__((constructor)) static void reserve(void) {
  arenas = (char*)syscall(SYS_mmap, NULL, (kGpus + 1) * kArenaSize, PROT_NONE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0ul);
  if (arenas == MAP_FAILED) abort();
  protect(arena(kHostArena), kArenaSize, PROT_READ | PROT_WRITE);
}

int parse_gpus(const char* list, int order[kGpus]) {
  int count = 0;
  for (list = list ? list : "0,1"; count < kGpus; list++) {
    char* end;
    long gpu = strtol(list, &end, 10);
    if (end == list || gpu < 0 || gpu >= kGpus || (count && order[0] == gpu)) break;
    order[count++] = gpu;
    if (*(list = end) != ',') break;
  }
  return count;
}

static char* first_fit(int number, size_t size, size_t alignment) {
  char *start = arena(number), *limit = arena(number + 1);
  for (struct block* block = blocks; block < blocks + block_count; block++) {
    if (block->start < start) continue;
    if (block->start >= limit || (size_t)(block->start - start) >= size) break;
    start = block->start + (block->size + alignment - 1) / alignment * alignment;
  }
  return (size_t)(limit - start) >= size ? start : NULL;
}

void* block_add(struct block block, size_t alignment) {
  pthread_mutex_lock(&table_lock);
  if (!block.start) block.start = first_fit(block.arena, block.size, alignment);
  if (block_count == kMaxBlocks) block.start = NULL;
  if (block.start) {
    int at = block_count++;
    for (; at && blocks[at - 1].start > block.start; at--) blocks[at] = blocks[at - 1];
    blocks[at] = block;
  }
  pthread_mutex_unlock(&table_lock);
  return block.start;
}

static struct block* holding(const void* address) {
  for (struct block* block = blocks; block < blocks + block_count; block++) {
    if ((uintptr_t)address - (uintptr_t)block->start < block->size) return block;
  }
  return NULL;
}

bool block_find(const void* address, struct block* found) {
  pthread_mutex_lock(&table_lock);
  struct block* block = holding(address);
  if (block) *found = *block;
  pthread_mutex_unlock(&table_lock);
  return block;
}

bool block_find_owned(uintptr_t owner, struct block* found) {
  pthread_mutex_lock(&table_lock);
  int at = block_count - 1;
  while (at >= 0 && blocks[at].owner != owner) at--;
  if (at >= 0) *found = blocks[at];
  pthread_mutex_unlock(&table_lock);
  return at >= 0;
}

bool block_remove(const void* start) {
  pthread_mutex_lock(&table_lock);
  struct block* block = holding(start);
  bool known = block && block->start == start;
  if (known) memmove(block, block + 1, (blocks + --block_count - block) * sizeof *block);
  pthread_mutex_unlock(&table_lock);
  return known;
}

bool block_set_access(const void* start, unsigned access) {
  pthread_mutex_lock(&table_lock);
  struct block* block = holding(start);
  if (block) block->access = access;
  pthread_mutex_unlock(&table_lock);
  return block;
}

static void protect_if_gpu(const void* start, size_t size, int protection) {
  if ((uintptr_t)start - (uintptr_t)arenas < kGpus * kArenaSize) protect(start, size, protection);
}

void memory_copy(void* to, const void* from, size_t size) {
  pthread_mutex_lock(&engine_lock);
  protect_if_gpu(to, size, PROT_READ | PROT_WRITE);
  protect_if_gpu(from, size, PROT_READ | PROT_WRITE);
  memmove(to, from, size);
  protect_if_gpu(to, size, PROT_NONE);
  protect_if_gpu(from, size, PROT_NONE);
  pthread_mutex_unlock(&engine_lock);
}

static void protect_gpus(unsigned gpus, int protection) {
  for (int gpu = 0; gpu < kGpus; gpu++) {
    if (gpus >> gpu & 1) protect(arena(gpu), kArenaSize, protection);
  }
}

void memory_open(unsigned gpus) {
  pthread_mutex_lock(&engine_lock);
  protect_gpus(gpus, PROT_READ | PROT_WRITE);
}

void memory_close(unsigned gpus) {
  protect_gpus(gpus, PROT_NONE);
  pthread_mutex_unlock(&engine_lock);
}
