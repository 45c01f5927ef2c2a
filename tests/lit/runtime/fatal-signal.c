// The program dies of its own signal, and its findings are reported, even if malloc can no longer be
// called. A kernel's crash is left to the dying process to report.
// REQUIRES: x86-64
// RUN: %build
// RUN: ulimit -c 0
// DEFINE: %{dies} = sh -c 'mapsan --level=access "$@"; echo "status $?"' - %t
// RUN: %{dies} frees_twice 2>&1 | FileCheck %s --check-prefixes=READ,LOCKED,ABORT
// RUN: %{dies} corrupts_heap 2>&1 | FileCheck %s --check-prefixes=READ,ABORT
// RUN: %{dies} faults_in_malloc 2>&1 | FileCheck %s --check-prefixes=READ,SEGV
// RUN: %{dies} frees_twice in-kernel 2>&1 | FileCheck %s --check-prefixes=READ,KERNEL,LOCKED,ABORT
// RUN: %{dies} corrupts_heap in-kernel 2>&1 | FileCheck %s --check-prefixes=READ,KERNEL,ABORT
// RUN: %{dies} faults_in_malloc in-kernel 2>&1 | FileCheck %s --check-prefixes=READ,KERNEL,SEGV
#include <pthread.h>
#include <unistd.h>

#include "scenario.h"

// Too large for the thread's cache, so that glibc takes the arena's lock.
enum { kBlock = 4096, kHeader = 16 };

// Level access does not give its blocks pages of their own.
void* __libc_malloc(size_t size);

static void* idle(void* unused) {
  for (;;) pause();
}

// Reporting the read allocates memory, and could reuse a freed block. So the heap is damaged only afterwards.
static void read_stale(void) {
  // glibc takes no lock in a process with one thread.
  pthread_t thread;
  pthread_create(&thread, NULL, idle, NULL);
  volatile int* data = ints(64);
#pragma omp target map(to : data[0 : 64])
  for (int k = 0; k < 64; k++) data[k] = k + 1;
  (void)data[0];
  // READ-DAG: :[[@LINE-1]]:{{[0-9]+}}: warning: the host reads data[0]{{.*}} [stale-host-read]
}
// LOCKED-DAG: double free or corruption (!prev)
// KERNEL-DAG: error: {{.*}} [kernel-crash]
// ABORT: status 134
// SEGV: status 139

#pragma omp declare target
// A freed block between two that are in use, so that it is merged with nothing. It lies on glibc's list
// of unsorted blocks, which malloc walks, and begins with the two links of that list.
static void* volatile* freed_block(void) {
  char* volatile before = NULL;
  char* volatile block = NULL;
  for (;;) {
    char* after = __libc_malloc(kBlock);
    if (block - before == kBlock + kHeader && after - block == kBlock + kHeader) break;
    before = block;
    block = after;
  }
  free(block);
  return (void* volatile*)block;
}

// glibc aborts with the lock held.
static void free_twice(void) { free((void*)freed_block()); }

// No lock is held, but the next malloc would crash.
static void corrupt_heap(void) {
  void* volatile* links = freed_block();
  links[0] = links[1] = (void*)8;
}

// Both at once.
static void fault_in_malloc(void) {
  corrupt_heap();
  void* volatile next = __libc_malloc(2 * kBlock);
}
#pragma omp end declare target

#define DIES(id, statement)                \
  SCENARIO(id) {                           \
    read_stale();                          \
    if (faulty) {                          \
      _Pragma("omp target") { statement; } \
    } else {                               \
      statement;                           \
    }                                      \
    return 0;                              \
  }

DIES(frees_twice, free_twice())
DIES(corrupts_heap, corrupt_heap(); abort())
DIES(faults_in_malloc, fault_in_malloc())
