// Each side has to stay in its own memory, and device blocks have bounds and a lifetime.
// RUN: %rebuild_c -O2 %s -o %t
// RUN: %exact past_section | %check=SECTION
// RUN: %exact past_block | %check=BLOCK
// RUN: %exact never_filled | %check=UNSET
// RUN: %exact freed | %check=FREED
// RUN: %exact member_pointer | %check=MEMBER
// RUN: %exact stack_pointer | %check=STACK
// RUN: %exact device_address | %check=ADDRESS
// RUN: %exact rectangle | %check=RECTANGLE
// RUN: %exact only_if_followed | %check=FOLLOWED
// RUN: %quiet only_if_followed rectangle past_section past_block never_filled freed member_pointer
// RUN: %quiet only_fetched stack_pointer device_address stand_in own_memory reserved_host many_threads
// RUN: %rebuild_c -O2 -g1 %s -o %t
// RUN: %exact only_fetched | %check=FETCHED
#include <sys/mman.h>

#include "scenario.h"

enum { N = 100, kSize = N * sizeof(int) };

SCENARIO(past_section) {
  char* text = calloc(N, 1);
#pragma omp target map(tofrom : text[2 : 5])
  for (int i = 2; i < 7 + faulty; i++) text[i] += i;
  // SECTION: memory.c:[[@LINE-1]]:{{[0-9]+}}: error: the kernel {{reads|writes}} text[7], outside the mapped text[2:5] [device-out-of-bounds]
  return text[6] != 6;
}

SCENARIO(past_block) {
  int* block = omp_target_alloc(kSize, 0);
#pragma omp target is_device_ptr(block)
  for (int i = 0; i < N + faulty; i++) block[i] = i;
  // BLOCK: memory.c:[[@LINE-1]]:{{[0-9]+}}: error: the kernel writes {{.*}}block{{.*}}, outside its block of 400 bytes [device-out-of-bounds]
  // BLOCK: memory.c:[[@LINE-4]]:{{[0-9]+}}: note: the block was allocated here
  omp_target_free(block, 0);
  return 0;
}

SCENARIO(never_filled) {
  int *sums = omp_target_alloc(kSize, 0), *host = ints(N), device = omp_get_initial_device();
  if (!faulty) omp_target_memcpy(sums, host, kSize, 0, 0, 0, device);
#pragma omp target is_device_ptr(sums)
  for (int i = 0; i < N; i++) sums[i] += i;
  // UNSET: memory.c:[[@LINE-1]]:{{[0-9]+}}: error: the kernel computes with {{.*}}sums{{.*}}, which nothing has written on the device [uninitialized-read]
  omp_target_memcpy(host, sums, kSize, 0, 0, device, 0);
  omp_target_free(sums, 0);
  return host[5] != 5;
}

// No kernel names the block, and the debug information may lack its pointer.
SCENARIO(only_fetched) {
  int* sums = omp_target_alloc(kSize, 0);
  int *host = ints(N), device = omp_get_initial_device();
#pragma omp target map(tofrom : host[0 : N])
  host[0] = 1;
  if (!faulty) omp_target_memcpy(sums, host, kSize, 0, 0, 0, device);
  omp_target_memcpy(host, sums, kSize / 2, 0, kSize / 2, device, 0);
  return host[5] + 1 != 1;
  // FETCHED: error: the host computes with a copy of {{.*}}sums{{.*}}, which a copy back has filled with unset device memory [uninitialized-read]
}

// Two columns of four rows are sent, and the third column is stale in any case.
SCENARIO(rectangle) {
  int *grid = ints(N), *block = omp_target_alloc(kSize, 0), sum = 0;
#pragma omp target map(to : grid[0 : N])
  grid[32] = grid[31 + !faulty] = 1;
  size_t volume[] = {4, 2}, offsets[] = {0, 0}, dimensions[] = {10, 10};
  omp_target_memcpy_rect(block, grid, sizeof(int), 2, volume, offsets, offsets, volume, dimensions,
                         0, omp_get_initial_device());
#pragma omp target is_device_ptr(block) map(tofrom : sum)
  for (int i = 0; i < 8; i++) sum += block[i];
  // RECTANGLE: memory.c:[[@LINE-1]]:{{[0-9]+}}: warning: the kernel is sent, and reads, a copy of the host's grid[31], which device 0 has since changed
  omp_target_free(block, 0);
  return sum;
}

struct View {
  int* data;
};

SCENARIO(freed) {
  struct View view = {omp_target_alloc(kSize, 0)};
  if (faulty) omp_target_free(view.data, 0);
#pragma omp target map(to : view)
  view.data[3] = 1;
  // FREED: memory.c:[[@LINE-1]]:{{[0-9]+}}: error: the kernel writes {{.*}}, after that block was freed [use-after-free]
  // FREED: memory.c:[[@LINE-4]]:{{[0-9]+}}: note: it was freed here
  if (!faulty) omp_target_free(view.data, 0);
  return 0;
}

static int follow(int* data, int faulty) {
  struct View view = {data};
  int seen = 0;
#pragma omp target data map(to : view)
#pragma omp target data map(to : view.data[0 : N]) if (!faulty)
#pragma omp target map(from : seen)
  seen = view.data[3] + 1;
  // MEMBER: memory.c:[[@LINE-1]]:{{[0-9]+}}: error: the kernel reads host memory through a pointer that nothing maps [unmapped-pointer]
  // MEMBER: memory.c:[[@LINE-3]]:{{[0-9]+}}: note: {{.*}}view{{.*}} reaches device 0 as a host address
  // STACK: memory.c:[[@LINE-3]]:{{[0-9]+}}: error: the kernel reads host memory through a pointer that nothing maps [unmapped-pointer]
  return seen != 1;
}

SCENARIO(only_if_followed) {
  int *extra = ints(N), seen = 1;
#pragma omp target map(tofrom : seen)
  if (faulty) seen += extra[3];
  // FOLLOWED: memory.c:[[@LINE-1]]:{{[0-9]+}}: error: the kernel reads host memory through a pointer that nothing maps [unmapped-pointer]
  // FOLLOWED: note: extra points
  return seen != 1;
}

SCENARIO(member_pointer) { return follow(ints(N), faulty); }
SCENARIO(stack_pointer) {
  int local[N] = {0};
  return follow(local, faulty);
}

SCENARIO(device_address) {
  int *data = ints(N), *on_host = data, seen = 0;
#pragma omp target data map(to : data[0 : N])
#pragma omp target data use_device_ptr(data)
  seen = (faulty ? data : on_host)[5];
  // ADDRESS: memory.c:[[@LINE-1]]:{{[0-9]+}}: error: the host reads data[5] in the memory of device 0, which a GPU does not allow [address-mixup]
  // ADDRESS: memory.c:[[@LINE-3]]:{{[0-9]+}}: note: the program got its device address here
  return seen;
}

__attribute__((noinline)) void library_fill(int* on_device) {
  for (int i = 0; i < N; i++) on_device[i] = i;
}

SCENARIO(stand_in) {
  int* data = ints(N);
#pragma omp target data map(from : data[0 : N])
#pragma omp target data use_device_ptr(data)
  library_fill(data);
  return data[5] != 5;
}

#pragma omp declare target
static const int kPrimes[] = {2, 3, 5, 7};

__attribute__((noinline)) static int with_own_storage(const int* table, int index) {
  static int calls;
  int local[8], *block = malloc(sizeof local);
  snprintf((char*)local, sizeof local, "%d", table[index]);
  memcpy(block, local, sizeof local);
  int digit = *(volatile char*)block - '0' + calls++;
  free(block);
  return digit;
}
#pragma omp end declare target

SCENARIO(own_memory) {
  int seen = 0, private_copy[4] = {1, 2, 3, 4};
#pragma omp target map(from : seen) firstprivate(private_copy)
  seen = with_own_storage(kPrimes, 2) + private_copy[faulty + 1];
  return seen != 7;
}

// The host's addresses only name an array that lives on the device.
SCENARIO(reserved_host) {
  int *data = mmap(NULL, kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), sum = 0;
#pragma omp target map(alloc : data[0 : N]) map(tofrom : sum)
  for (int i = 0; i < N; i++) sum += data[i] = 1;
  return sum != N;
}

SCENARIO(many_threads) {
  int wrong = 0;
#pragma omp parallel num_threads(8) reduction(+ : wrong)
  for (int step = 0; step < 50; step++) {
    int *data = ints(N + step), sum = 0;
#pragma omp target parallel for map(tofrom : data[0 : N], sum) reduction(+ : sum) num_threads(2)
    for (int i = 0; i < N; i++) sum += ++data[i];
    wrong += sum != N || data[1] != 1;
    free(data);
  }
  return wrong;
}
