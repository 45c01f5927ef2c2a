// Slices of a device block that are associated with arrays.
// RUN: %rebuild_c -O2 %s -o %t
// RUN: %exact past_slice | %check=SLICE
// RUN: %exact fill_past_slice | %check=FILL
// RUN: %exact never_sent | %check=UNSENT
// RUN: %exact fetched_unset | %check=FETCHED
// RUN: %exact reused_slice | %check=REUSED
// RUN: %exact shorter_than_before | %check=SHORTER
// RUN: %exact changed_in_between | %check=BETWEEN
// RUN: %exact fetched_later | %check=LATER
// RUN: %quiet past_slice rest_of_pool reused_slice shorter_than_before changed_in_between
// RUN: %quiet fetched_later left_in_block filled_in_between pointer_in_variable pointer_in_block
// RUN: %quiet pointer_in_table pointer_to_slice one_buffer wiped_in_between
// RUN: %quiet never_sent fetched_unset fill_past_slice
#include "scenario.h"

enum { N = 100, kSize = N * sizeof(int) };

struct View {
  int* data;
};

SCENARIO(past_slice) {
  int *pool = omp_target_alloc(4 * kSize, 0), *slice = ints(N);
  omp_target_associate_ptr(slice, pool, kSize, 0, 0);
#pragma omp target
  for (int i = 0; i < N + faulty; i++) slice[i] = i;
  // SLICE: slices.c:[[@LINE-1]]:{{[0-9]+}}: error: the kernel writes {{.*}}slice{{.*}}, outside the mapped {{.*}} [device-out-of-bounds]
  omp_target_disassociate_ptr(slice, 0);
  omp_target_free(pool, 0);
  return 0;
}

// One store begins inside the slice and ends outside.
SCENARIO(fill_past_slice) {
  int *pool = omp_target_alloc(4 * kSize, 0), *slice = ints(N);
  omp_target_associate_ptr(slice, pool, kSize, 0, 0);
#pragma omp target
  memset(slice, 0, (N + faulty) * sizeof(int));
  // FILL: slices.c:[[@LINE-1]]:{{[0-9]+}}: error: the kernel writes {{.*}}slice{{.*}}, outside the mapped {{.*}} [device-out-of-bounds]
  omp_target_disassociate_ptr(slice, 0);
  omp_target_free(pool, 0);
  return 0;
}

SCENARIO(rest_of_pool) {
  int *pool = omp_target_alloc(4 * kSize, 0), *slice = ints(N);
  omp_target_associate_ptr(slice, pool, kSize, 0, 0);
  struct View rest = {pool + N};
#pragma omp target map(to : rest)
  for (int i = 0; i < N; i++) slice[i] = rest.data[i] = i;
  omp_target_disassociate_ptr(slice, 0);
  omp_target_free(pool, 0);
  return 0;
}

SCENARIO(never_sent) {
  int *pool = omp_target_alloc(kSize, 0), *slice = ints(N), sum = 0;
  omp_target_associate_ptr(slice, pool, kSize, 0, 0);
#pragma omp target update to(slice[0 : N]) if (!faulty)
#pragma omp target map(tofrom : sum)
  for (int i = 0; i < N; i++) sum += slice[i];
  // UNSENT: slices.c:[[@LINE-1]]:{{[0-9]+}}: error: the kernel computes with {{.*}} [uninitialized-read]
  // UNSENT: fix: put target update to({{.*}}) before the kernel
  omp_target_disassociate_ptr(slice, 0);
  omp_target_free(pool, 0);
  return sum != 0;
}

SCENARIO(fetched_unset) {
  int *pool = omp_target_alloc(kSize, 0), *slice = ints(N);
  omp_target_associate_ptr(slice, pool, kSize, 0, 0);
#pragma omp target update to(slice[0 : N]) if (!faulty)
#pragma omp target
  for (int i = 1; i < N; i++) slice[i] = i;
#pragma omp target update from(slice[0 : N])
  int sum = slice[0] + slice[1];
  // FETCHED: slices.c:[[@LINE-1]]:{{[0-9]+}}: {{.*}}, which a copy back has filled with unset device memory
  // FETCHED: fix: put target update to({{.*}}) before the kernel
  omp_target_disassociate_ptr(slice, 0);
  omp_target_free(pool, 0);
  return sum != 1;
}

SCENARIO(reused_slice) {
  int *pool = omp_target_alloc(kSize, 0), *first = ints(N), *second = ints(N), sum = 0;
  omp_target_associate_ptr(first, pool, kSize, 0, 0);
#pragma omp target update to(first[0 : N])
  omp_target_disassociate_ptr(first, 0);
  omp_target_associate_ptr(second, pool, kSize, 0, 0);
#pragma omp target update to(second[0 : N]) if (!faulty)
#pragma omp target map(tofrom : sum)
  for (int i = 0; i < N; i++) sum += second[i];
  // REUSED: slices.c:[[@LINE-1]]:{{[0-9]+}}: warning: the kernel computes with {{.*}}, which holds what an earlier array has left in the pool [uninitialized-read]
  omp_target_disassociate_ptr(second, 0);
  omp_target_free(pool, 0);
  return sum;
}

// Leaves the numbers from 0 up in the block.
static void count_in(int* pool, int* slice, int fetch) {
  omp_target_associate_ptr(slice, pool, kSize, 0, 0);
#pragma omp target
  for (int i = 0; i < N; i++) slice[i] = i;
#pragma omp target update from(slice[0 : N]) if (fetch)
  omp_target_disassociate_ptr(slice, 0);
}

SCENARIO(shorter_than_before) {
  int *pool = omp_target_alloc(kSize, 0), *slice = ints(N), sum = 0;
  count_in(pool, slice, 1);
  omp_target_associate_ptr(slice, pool, kSize / 2, 0, 0);
#pragma omp target map(tofrom : sum)
  for (int i = 48; i < N / 2 + faulty; i++) sum += slice[i];
  // SHORTER: slices.c:[[@LINE-1]]:{{[0-9]+}}: error: the kernel reads {{.*}}slice{{.*}}, outside the mapped {{.*}} [device-out-of-bounds]
  omp_target_disassociate_ptr(slice, 0);
  omp_target_free(pool, 0);
  return sum != 48 + 49;
}

SCENARIO(changed_in_between) {
  int *pool = omp_target_alloc(kSize, 0), *slice = ints(N), sum = 0;
  count_in(pool, slice, 1);
  slice[2] = 5;
  omp_target_associate_ptr(slice, pool, kSize, 0, 0);
#pragma omp target update to(slice[2 : 1]) if (!faulty)
#pragma omp target map(tofrom : sum)
  for (int i = 0; i < 4; i++) sum += slice[i];
  // BETWEEN: slices.c:[[@LINE-1]]:{{[0-9]+}}: warning: the kernel reads {{.*}}slice{{.*}}, which the host has since changed [stale-device-read]
  omp_target_disassociate_ptr(slice, 0);
  omp_target_free(pool, 0);
  return sum != 9;
}

SCENARIO(fetched_later) {
  int *pool = omp_target_alloc(kSize, 0), *slice = ints(N);
  count_in(pool, slice, 0);
  omp_target_associate_ptr(slice, pool, kSize, 0, 0);
#pragma omp target update from(slice[0 : N]) if (!faulty)
  int seen = slice[7];
  // LATER: slices.c:[[@LINE-1]]:{{[0-9]+}}: warning: the host reads {{.*}}slice{{.*}}, which device 0 has since changed [stale-host-read]
  omp_target_disassociate_ptr(slice, 0);
  omp_target_free(pool, 0);
  return seen != 7;
}

SCENARIO(left_in_block) {
  int *pool = omp_target_alloc(2 * kSize, 0), *slice = ints(N), *other = ints(N), sum = 0;
  count_in(pool, slice, 0);
  omp_target_memcpy(other, pool, kSize / 2, 0, 0, omp_get_initial_device(), 0);
  omp_target_associate_ptr(slice, pool, kSize, kSize, 0);
#pragma omp target map(tofrom : sum) is_device_ptr(pool)
  for (int i = 0; i < N; i++) sum += slice[i] = pool[i];
  omp_target_disassociate_ptr(slice, 0);
  omp_target_free(pool, 0);
  return other[7] != 7 || sum != N * (N - 1) / 2;
}

SCENARIO(filled_in_between) {
  int *pool = omp_target_alloc(kSize, 0), *slice = ints(N), *zeros = ints(N), sum = 0;
  count_in(pool, slice, 1);
  omp_target_memcpy(pool, zeros, kSize, 0, 0, 0, omp_get_initial_device());
  omp_target_associate_ptr(slice, pool, kSize, 0, 0);
#pragma omp target map(tofrom : sum)
  for (int i = 0; i < N; i++) sum += slice[i];
  omp_target_disassociate_ptr(slice, 0);
  omp_target_free(pool, 0);
  return sum;
}

#pragma omp declare target
int* remembered;
#pragma omp end declare target

// In these the kernel uses one slice, and has a pointer that leads to what was another.
static int* with_two_slices(int* slice) {
  int* pool = omp_target_alloc(2 * kSize, 0);
  count_in(pool + N, ints(N), 0);
  omp_target_associate_ptr(slice, pool, kSize, 0, 0);
  return pool + N;
}

SCENARIO(pointer_in_variable) {
  int *slice = ints(N), *other = with_two_slices(slice), seen = 0;
#pragma omp target is_device_ptr(other)
  remembered = other;
#pragma omp target map(from : seen)
  seen = slice[0] = remembered[7];
  return seen != 7;
}

SCENARIO(pointer_in_block) {
  int *slice = ints(N), *other = with_two_slices(slice), seen = 0;
  int** table = omp_target_alloc(sizeof other, 0);
  omp_target_memcpy(table, &other, sizeof other, 0, 0, 0, omp_get_initial_device());
#pragma omp target map(from : seen) is_device_ptr(table)
  seen = slice[0] = table[0][7];
  return seen != 7;
}

SCENARIO(pointer_in_table) {
  int *slice = ints(N), seen = 0;
  uintptr_t* table = malloc(sizeof *table);
  *table = (uintptr_t)with_two_slices(slice);
#pragma omp target enter data map(to : table[0 : 1])
#pragma omp target map(from : seen)
  seen = slice[0] = ((int*)table[0])[7];
  return seen != 7;
}

SCENARIO(pointer_to_slice) {
  int *slice = ints(N), *pool = with_two_slices(slice) - N, seen = 0;
#pragma omp target map(from : seen) is_device_ptr(pool)
  seen = slice[0] = pool[N + 7];
  return seen != 7;
}

static int fetch(int* buffer, int* block) {
  omp_target_associate_ptr(buffer, block, kSize, 0, 0);
#pragma omp target update from(buffer[0 : N])
  omp_target_disassociate_ptr(buffer, 0);
  return buffer[7];
}

SCENARIO(one_buffer) {
  int *first = omp_target_alloc(kSize, 0), *second = omp_target_alloc(kSize, 0), *buffer = ints(N);
  count_in(first, buffer, 1);
  omp_target_associate_ptr(buffer, second, kSize, 0, 0);
  buffer[7] = 1;
#pragma omp target update to(buffer[0 : N])
  omp_target_disassociate_ptr(buffer, 0);
  return fetch(buffer, first) != 7 || fetch(buffer, second) != 1;
}

SCENARIO(wiped_in_between) {
  int *block = omp_target_alloc(kSize, 0), *buffer = ints(N);
  count_in(block, buffer, 1);
  memset(buffer, 0, kSize);
  return fetch(buffer, block) != 7;
}
