// With no option, a program that is not rebuilt is checked at a late step as at the first, in any element.
// REQUIRES: decoder
// DEFINE: %{options} =
// DEFINE: %{run} = %cc -g %{options} %s -o %t \
// DEFINE:   && %exact checkpoint | %check=CHECKPOINT \
// DEFINE:   && %exact forcing | %check=FORCING \
// DEFINE:   && %exact mapped_pages | %check=PAGES \
// DEFINE:   && %exact beside_own_stores | %check=BESIDE \
// DEFINE:   && %exact summed | %check=SUMMED \
// DEFINE:   && %exact scattered | %check=SCATTERED \
// DEFINE:   && %exact many_rows | %check=ROWS \
// DEFINE:   && %exact beside_name | %check=NAME \
// DEFINE:   && %exact compared | %check=COMPARED \
// DEFINE:   && %exact past_block | %check=BLOCK \
// DEFINE:   && %exact past_slice | %check=SLICE \
// DEFINE:   && %exact cleared_past_slice | %check=CLEARED \
// DEFINE:   && %exact half_words | %check=HALF \
// DEFINE:   && %exact as_condition | %check=CONDITION \
// DEFINE:   && %correct checkpoint forcing mapped_pages beside_own_stores summed scattered compared past_block past_slice \
// DEFINE:        many_rows beside_name cleared_past_slice half_words narrowed as_condition
// REDEFINE: %{options} = -O0
// RUN: %{run} && %exact narrowed | %check=NARROWED
// REDEFINE: %{options} = -O3
// RUN: %{run}
// In the code of GCC 14 this read is missed.
// RUN: %if !gcc-since13 %{ %exact narrowed | %check=NARROWED %}
#include <sys/mman.h>

#include "scenario.h"

enum { N = 70000, kSteps = 400, kLate = 337 };

SCENARIO(checkpoint) {
  int *u = ints(N), wrong = 0;
#pragma omp target data map(to : u[0 : N])
  for (int step = 1; step <= kSteps; step++) {
#pragma omp target
    u[43210] = step;
#pragma omp target update from(u[0 : N]) if (!faulty || step != kLate)
    // CHECKPOINT: :[[@LINE+1]]:{{.*}} warning: the host reads u[43210], {{.*}} [stale-host-read]
    wrong |= u[43210] != step;
  }
  return wrong;
}

SCENARIO(forcing) {
  int *force = ints(N), total = 0;
#pragma omp target data map(to : force[0 : N])
  for (int step = 1; step <= kSteps; step++) {
    force[step * 100] = 1;
#pragma omp target update to(force[step * 100 : 1]) if (!faulty || step != kLate)
#pragma omp target map(total)
    // FORCING: :[[@LINE+1]]:{{.*}} warning: the kernel reads force[33700], {{.*}} [stale-device-read]
    total += force[step * 100];
  }
  return total != kSteps;
}

// The pages are closed already when the array is mapped for the second time.
SCENARIO(mapped_pages) {
  volatile char* u = mmap(NULL, 100, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int step = 1; step <= 2; step++) {
#pragma omp target data map(tofrom : u[0 : 100])
    {
      u[21] = step;
#pragma omp target update to(u[21 : 1]) if (!faulty)
    }
  }
  // PAGES: warning: the copy back of u[0:100] overwrites u[21], {{.*}} [overwritten-host-write]
  return u[21] != 2;
}

SCENARIO(beside_own_stores) {
  volatile char* u = calloc(8, 1);
#pragma omp target data map(tofrom : u[0 : 8]) if (!faulty)
#pragma omp target map(to : u[0 : 8])
  for (int k = 0; k < 8; k++) u[k] = 1;
  for (int k = 1; k < 8; k += 3) u[k] = 2;
  // BESIDE: :[[@LINE+1]]:{{.*}} warning: the host reads u[0], {{.*}} [stale-host-read]
  return u[0] != 1;
}

__attribute__((noinline)) static long sum(const long* u, int count) {
  long total = 0;
  // SUMMED: :[[@LINE+1]]:{{.*}}: the host {{.*}} u[{{.*}} [uninitialized-read]
  for (int k = 0; k < count; k++) total += u[k];
  return total;
}

SCENARIO(summed) {
  long* u = calloc(64, sizeof *u);
#pragma omp target data map(from : u[0 : 64])
  {
#pragma omp target update to(u[0 : 64]) if (!faulty)
  }
  return sum(u, 64) != 0;
}

// A vector has set and unset elements in turn.
SCENARIO(scattered) {
  short* u = calloc(64, sizeof *u);
#pragma omp target map(from : u[0 : 64])
  for (int k = 0; k < 64; k++) {
    if (!faulty || (k != 9 && k != 12)) u[k] = 1;
  }
  long total = 0;
  // SCATTERED: :[[@LINE+1]]:{{.*}}: the host {{.*}} u[9], {{.*}} [uninitialized-read]
  for (int k = 0; k < 64; k++) total += u[k] * k;
  return total != 63 * 32;
}

SCENARIO(compared) {
  int *u = ints(N), *expected = ints(N);
#pragma omp target data map(from : u[0 : N])
  {
#pragma omp target update to(u[0 : N]) if (!faulty)
  }
  // COMPARED: :[[@LINE+1]]:{{.*}} error: the host computes with u[0], {{.*}} [uninitialized-read]
  return memcmp(u, expected, N * sizeof *u) != 0;
}

SCENARIO(past_block) {
  int* block = omp_target_alloc(100 * sizeof *block, 0);
  for (int step = 1; step <= kSteps; step++) {
    const int count = faulty && step == kLate ? 101 : 100;
#pragma omp target is_device_ptr(block)
    // BLOCK: :[[@LINE+1]]:{{.*}} error: the kernel writes {{.*}}, outside its block of 400 bytes [device-out-of-bounds]
    for (int k = 0; k < count; k++) block[k] = step;
  }
  omp_target_free(block, 0);
  return 0;
}

SCENARIO(past_slice) {
  int *u = ints(11), *pool = omp_target_alloc(256, 0);
  omp_target_associate_ptr(u, pool, 10 * sizeof *u, 64, 0);
#pragma omp target map(alloc : u[0 : 10])
  // SLICE: :[[@LINE+1]]:{{.*}} error: the kernel writes {{.*}}, outside the mapped {{.*}} [device-out-of-bounds]
  for (int k = 0; k < 10 + faulty; k++) u[k] = k;
  omp_target_disassociate_ptr(u, 0);
  omp_target_free(pool, 0);
  return 0;
}

SCENARIO(many_rows) {
  static int* rows[3000];
  for (int row = 0; row < 3000; row++) rows[row] = ints(50);
  int* u = rows[2500];
#pragma omp target data map(tofrom : u[0 : 50]) if (!faulty)
#pragma omp target map(to : u[0 : 50])
  for (int k = 0; k < 50; k++) u[k] = 1;
  // ROWS: :[[@LINE+1]]:{{.*}} warning: the host reads u[7], {{.*}} [stale-host-read]
  return u[7] != 1;
}

// The C library has had the page opened at an earlier step.
SCENARIO(beside_name) {
  char* name = calloc(1, 1000);
  int *u = (int*)(name + 200), wrong = 0;
#pragma omp target data map(to : u[0 : 100])
  for (int step = 1; step <= 5; step++) {
#pragma omp target
    for (int k = 0; k < 100; k++) u[k] = step;
    if (step == 1) puts(name);
#pragma omp target update from(u[0 : 100]) if (!faulty || step != 4)
    // NAME: :[[@LINE+1]]:{{.*}} warning: the host reads u[7], {{.*}} [stale-host-read]
    wrong |= u[7] != step;
  }
  return wrong;
}

SCENARIO(cleared_past_slice) {
  int *u = ints(11), *pool = omp_target_alloc(256, 0);
  omp_target_associate_ptr(u, pool, 10 * sizeof *u, 64, 0);
#pragma omp target map(alloc : u[0 : 10])
  // CLEARED: error: the kernel writes {{.*}}, outside the mapped {{.*}} [device-out-of-bounds]
  memset(u, 0, (10 + faulty) * sizeof *u);
  omp_target_disassociate_ptr(u, 0);
  omp_target_free(pool, 0);
  return 0;
}

// The unset elements end in the middle of a word, and of a vector.
SCENARIO(half_words) {
  short* u = calloc(32, sizeof *u);
  long total = 0;
#pragma omp target data map(from : u[0 : 3])
  {
#pragma omp target update to(u[0 : 3]) if (!faulty)
  }
  // HALF: :[[@LINE+1]]:{{.*}} the host {{.*}} u[{{.*}} [uninitialized-read]
  for (int k = 0; k < 32; k++) total += (long)u[k] * (k + 1);
  return total == 0 ? 0 : puts("wrong");
}

// The vector of results is narrowed with a mask that is loaded only then.
SCENARIO(narrowed) {
  char* u = calloc(16, 1);
#pragma omp target data map(alloc : u[0 : 16])
  {
#pragma omp target update to(u[0 : 16]) if (!faulty)
#pragma omp target
    // NARROWED: :[[@LINE+1]]:{{.*}} the kernel {{.*}} u[{{.*}} [uninitialized-read]
    for (int k = 0; k < 16; k++) u[k] = (3U * u[k] + faulty + 15) % 101;
  }
  return 0;
}

// Optimised code makes a mask of the comparison. The correct twin has unset elements where they decide nothing.
SCENARIO(as_condition) {
  int *u = ints(64), *is_set = ints(64), total = 0;
  for (int k = 1; k < 64; k++) is_set[k] = 1;
#pragma omp target data map(alloc : u[0 : 64]) map(to : is_set[0 : 64])
  {
#pragma omp target update to(u[1 : 63])
#pragma omp target map(total)
    {
      int sum = 0;
      // CONDITION: :[[@LINE+1]]:{{.*}} the kernel {{.*}} u[0], {{.*}} [uninitialized-read]
      for (int k = 0; k < 64 * faulty; k++) sum += u[k] > 50 ? k + 1 : 0;
      for (int k = 0; k < 64 * !faulty; k++) sum += is_set[k] && u[k] > 50 ? k + 1 : 0;
      total = sum;
    }
  }
  return total != 0;
}
