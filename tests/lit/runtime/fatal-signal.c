// A stale read just before a fatal signal is reported, and the program dies of its own signal, even if
// malloc can no longer be called.
// REQUIRES: x86-64
// RUN: %build
// RUN: ulimit -c 0
// RUN: (mapsan --level=access %t frees_twice || echo "status $?") 2>&1 | FileCheck %s --check-prefixes=READ,ABORT
// RUN: (mapsan --level=access %t corrupts_heap || echo "status $?") 2>&1 | FileCheck %s --check-prefixes=READ,ABORT
// RUN: (mapsan --level=access %t faults_in_malloc || echo "status $?") 2>&1 | FileCheck %s --check-prefixes=READ,SEGV
#include <pthread.h>
#include <unistd.h>

#include "scenario.h"

// Too large for the thread's cache, so that glibc takes the arena's lock.
enum { kBlock = 4096 };

// Level access does not give its blocks pages of their own.
void* __libc_malloc(size_t size);

static void* idle(void* unused) {
  for (;;) pause();
}

// glibc takes no lock in a process with one thread.
static int* prepare(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, idle, NULL);
  int* data = ints(64);
#pragma omp target map(to : data[0 : 64])
  for (int k = 0; k < 64; k++) data[k] = k + 1;
  return data;
}

static void read_stale(volatile int* data) {
  (void)data[0];
  // READ: :[[@LINE-1]]:{{[0-9]+}}: warning: the host reads data[0]{{.*}} [stale-host-read]
}
// ABORT: status 134
// SEGV: status 139

// A freed block between two that are in use, so that it is merged with nothing. It lies on glibc's list
// of unsorted blocks, which malloc walks, and begins with the two links of that list.
static void* volatile* freed_block(void) {
  static void* volatile blocks[64];
  for (int k = 0; k < 64; k++) blocks[k] = __libc_malloc(kBlock);
  free(blocks[62]);
  return blocks[62];
}

// glibc aborts with the lock held.
SCENARIO(frees_twice) {
  int* data = prepare();
  void* block = (void*)freed_block();
  read_stale(data);
  free(block);
  return 0;
}

// No lock is held, but the next malloc would crash.
SCENARIO(corrupts_heap) {
  int* data = prepare();
  read_stale(data);
  void* volatile* links = freed_block();
  links[0] = links[1] = (void*)8;
  abort();
}

// Both at once.
SCENARIO(faults_in_malloc) {
  int* data = prepare();
  read_stale(data);
  void* volatile* links = freed_block();
  links[0] = links[1] = (void*)8;
  void* volatile next = __libc_malloc(2 * kBlock);
  return next == NULL;
}
