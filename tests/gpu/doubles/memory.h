// The memory of two GPUs, which the host cannot touch, and a table of what a driver knows about.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Two doubles in one process each have their own.
#pragma GCC visibility push(hidden)

// Arenas 0 and 1 belong to the GPUs of those physical numbers.
enum { kGpus = 2, kHostArena = kGpus };

struct block {
  char* start;
  size_t size;
  int arena;
  // The rest means what each driver wants it to.
  int kind;
  uintptr_t owner;
  unsigned access;
};

// Fills `order` from a list such as "1,0", up to its first bad entry; NULL lists every GPU.
int parse_gpus(const char* list, int order[kGpus]);

// Allocates from the block's arena unless it has a start already. Returns the start, or NULL.
void* block_add(struct block block, size_t alignment);
bool block_find(const void* address, struct block* found);
bool block_find_owned(uintptr_t owner, struct block* found);
bool block_remove(const void* start);
bool block_set_access(const void* start, unsigned access);

void memory_copy(void* to, const void* from, size_t size);

// Bit N of `gpus` opens GPU N's memory. Copies and kernels of other threads wait until it closes.
void memory_open(unsigned gpus);
void memory_close(unsigned gpus);

#pragma GCC visibility pop
