// Stale reads on both sides, in each kind of storage, at the step at which they happen.
// RUN: %rebuild_c -O0 %s -o %t
// RUN: %exact heap | %check=HOST
// RUN: %exact on_device | %check=DEVICE
// RUN: %quiet heap on_device same_value next_byte
// RUN: %rebuild_c -O3 %s -o %t
// RUN: %exact heap | %check=HOST
// RUN: %exact stack | %check=HOST
// RUN: %exact global | %check=HOST
// RUN: %exact pages | %check=HOST
// RUN: %exact other_thread | %check=HOST
// RUN: %exact in_handler | %check=HOST
// RUN: %exact handler_exits | %check=HOST
// RUN: %exact on_device | %check=DEVICE
// RUN: %exact declared | %check=DECLARED
// RUN: %exact unmapped | %check=UNMAPPED
// RUN: %exact skipped | %check=SKIPPED
// RUN: %exact next_byte | %check=BYTE
// RUN: %exact two_arrays | %check=TWO
// RUN: %quiet heap stack global pages other_thread in_handler on_device declared unmapped skipped
// RUN: %exact late_library | %check=LIBRARY
// RUN: %exact by_value | %check=VALUE
// RUN: %exact swapped | %check=SWAPPED
// RUN: %exact last_store | %check=LAST
// RUN: %exact fetched_first | %check=FIRST
// RUN: %quiet fetched_first late_library by_value swapped last_store
// RUN: %quiet same_value next_byte two_arrays only_if_wanted library_writes busy_handler
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "scenario.h"

enum { N = 1000 };
static double* field;
static volatile double total;

static void* add_up(void* unused) {
  for (int i = 0; i < N; i++) total += field[i];
  // HOST: stale.c:[[@LINE-1]]:{{[0-9]+}}: warning: the host reads {{u.0.|byte 0 of u.0:N.}}, which device 0 has since changed [stale-host-read]
  return NULL;
}

__attribute__((noinline)) static int run(double* u, int faulty, void (*output)(void)) {
  field = u;
  memset(u, 0, N * sizeof *u);
#pragma omp target data map(tofrom : u[0 : N])
  // HOST: stale.c:[[@LINE-1]]:{{[0-9]+}}: note: u[0:{{N|1000}}] was mapped here
  for (int step = 1; step <= 400; step++) {
#pragma omp target
    // HOST: stale.c:[[@LINE-1]]:{{[0-9]+}}: note: this kernel changed it
    for (int i = 0; i < N; i++) u[i] += 1;
    // HOST: stale.c:[[@LINE-1]]:{{[0-9]+}}: note: this store changed it on the device
    // HOST: fix: put target update from({{u.0:N.|field.0:1000.}}) before the read
    if (step % 100 != 0) continue;
#pragma omp target update from(u[0 : N]) if (!faulty || step != 300)
    output();
  }
  return total != 1000 * N;
}

static void directly(void) { add_up(NULL); }
static void by_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, add_up, NULL);
  pthread_join(thread, NULL);
}
static void handle(int signal) {
  add_up(NULL);
  if (signal == SIGUSR2 && total > 400 * N) _exit(0);
}
static void by_handler(void) { signal(SIGUSR1, handle), raise(SIGUSR1); }
static void by_last_handler(void) { signal(SIGUSR2, handle), raise(SIGUSR2); }

static double* heap_array(void) { return malloc(N * sizeof(double)); }
SCENARIO(heap) { return run(heap_array(), faulty, directly); }
SCENARIO(stack) {
  double u[N];
  return run(u, faulty, directly);
}
SCENARIO(global) {
  static double u[N];
  return run(u, faulty, directly);
}
SCENARIO(pages) {
  return run(
      mmap(NULL, N * sizeof(double), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
      faulty, directly);
}
SCENARIO(other_thread) { return run(heap_array(), faulty, by_thread); }
SCENARIO(in_handler) { return run(heap_array(), faulty, by_handler); }
SCENARIO(handler_exits) { return run(heap_array(), faulty, by_last_handler); }

SCENARIO(on_device) {
  int *source = ints(N), sum = 0;
#pragma omp target data map(to : source[0 : N])
  for (int step = 0; step < 300; step++) {
    source[7] = step;
#pragma omp target update to(source[7 : 1]) if (!faulty || step != 250)
#pragma omp target map(tofrom : sum)
    for (int i = 0; i < N; i++) sum += source[i];
    // DEVICE: stale.c:[[@LINE-1]]:{{[0-9]+}}: warning: the kernel reads source[7], which the host has since changed [stale-device-read]
    // DEVICE: stale.c:[[@LINE-5]]:{{[0-9]+}}: note: this store changed it on the host
    // DEVICE: fix: put target update to(source[0:N]) after that store and before the kernel
  }
  return sum != 299 * 150;
}

#pragma omp declare target
double gravity = 1;
#pragma omp end declare target

SCENARIO(declared) {
  double weight = 0;
  gravity = 10;
#pragma omp target update to(gravity) if (!faulty)
#pragma omp target map(from : weight)
  weight = 2 * gravity;
  // DECLARED: stale.c:[[@LINE-1]]:{{[0-9]+}}: warning: the kernel reads gravity, which the host has since changed [stale-device-read]
  // DECLARED: stale.c:[[@LINE-5]]:{{[0-9]+}}: note: this store changed it on the host
  return weight != 20;
}

SCENARIO(fetched_first) {
  gravity = 10;
#pragma omp target update from(gravity) if (faulty)
  // FIRST: stale.c:[[@LINE-1]]:{{[0-9]+}}: warning: the copy back of gravity overwrites gravity, which only the host has changed
#pragma omp target update to(gravity)
  return gravity != 10;
}

SCENARIO(unmapped) {
  int* data = ints(N);
#pragma omp target enter data map(to : data[0 : N])
#pragma omp target
  data[5] = 1;
#pragma omp target update from(data[0 : N]) if (!faulty)
#pragma omp target exit data map(delete : data[0 : N])
  return data[4] + data[5] != 1;
  // UNMAPPED: stale.c:[[@LINE-1]]:{{[0-9]+}}: warning: the host reads data[5], which device 0 has since changed [stale-host-read]
  // UNMAPPED: stale.c:[[@LINE-3]]:{{[0-9]+}}: note: it was unmapped here, without a copy back
}

SCENARIO(skipped) {
  int *data = ints(N), seen = 0;
#pragma omp target data map(to : data[0 : N]) if (faulty)
  {
    data[3] = 1;
#pragma omp target map(to : data[0 : N]) map(from : seen)
    seen = data[3] + 1;
    // SKIPPED: stale.c:[[@LINE-1]]:{{[0-9]+}}: error: the kernel reads data[3], which the host has since changed [stale-device-read]
    // SKIPPED: stale.c:[[@LINE-3]]:{{[0-9]+}}: note: this copied nothing, since it was already present
  }
  return seen != 2;
}

SCENARIO(same_value) {
  volatile int* data = ints(N);
  int sum = 0;
#pragma omp target data map(to : data[0 : N])
  {
#pragma omp target
    for (int i = 0; i < N; i++) data[i] = 0;
    for (int i = 0; i < N; i++) sum += data[i];
    for (int i = 0; i < N; i++) data[i] = 0;
#pragma omp target map(tofrom : sum)
    for (int i = 0; i < N; i++) sum += data[i];
  }
  return sum;
}

// The two sides write neighbouring bytes of one word.
SCENARIO(next_byte) {
  char* flags = calloc(8, 1);
  int seen = 0;
#pragma omp target data map(to : flags[1 : 6])
  {
#pragma omp target map(alloc : flags[1 : 6])
    flags[1] = 1;
    flags[2] = 2;
#pragma omp target map(alloc : flags[1 : 6]) map(from : seen)
    seen = flags[1] + flags[3];
    seen += flags[2 - faulty];
    // BYTE: stale.c:[[@LINE-1]]:{{[0-9]+}}: warning: the host reads flags[1], which
  }
  return seen != 3;
}

// One finding does not hide another at the same instruction.
SCENARIO(two_arrays) {
  int *first = ints(N), *second = ints(N), sum = 0;
#pragma omp target data map(to : first[0 : N], second[0 : N])
  {
#pragma omp target
    first[0] = second[0] = 1;
#pragma omp target update from(first[0 : 1], second[0 : 1]) if (!faulty)
    for (volatile int which = 0; which < 2; which++) sum += (which ? second : first)[0];
    // TWO: warning: the host reads first[0], which
    // TWO: warning: the host reads second[0], which
  }
  return sum != 2;
}

// The optimiser would load the variable before the loop, although the program never does.
static double scale;
__attribute__((noinline)) static double sum_if(const int* wanted, int count) {
  double sum = 0;
  for (int i = 0; i < count; i++) sum += wanted[i] ? scale : 1;
  return sum;
}

SCENARIO(only_if_wanted) {
#pragma omp target map(to : scale)
  *(volatile double*)&scale = 2;
  return sum_if(ints(N), N + faulty) != N;
}

// The C library is not rebuilt, and gives one of the two numbers the value that it had.
SCENARIO(library_writes) {
  int* data = ints(N);
#pragma omp target map(to : data[0 : N])
  for (int i = 0; i < 2; i++) data[i] = 9;
  sscanf("0 4", "%d %d", &data[0], &data[1]);
  return data[0] + data[1] != 4;
}

SCENARIO(late_library) {
  int rate[2] = {1, 1}, sum = 0;
#pragma omp target data map(to : rate)
  for (int step = 0; step < 400; step++) {
    if (step == 300) sscanf("2", "%d", &rate[0]);
#pragma omp target update to(rate) if (!faulty)
#pragma omp target map(tofrom : sum)
    sum += rate[0];
    // LIBRARY: stale.c:[[@LINE-1]]:{{[0-9]+}}: warning: the kernel reads {{.*}}rate{{.*}}, which the host has since changed
  }
  return sum != 500;
}

SCENARIO(by_value) {
  double weights[4] = {0}, seen = 0;
#pragma omp target data map(to : weights)
  {
#pragma omp target
    weights[2] = 5;
#pragma omp target update from(weights) if (!faulty)
#pragma omp target firstprivate(weights) map(from : seen)
    // VALUE: warning: firstprivate sends {{.*}}weights{{.*}}, which device 0 has since changed [stale-host-read]
    seen = weights[2];
  }
  return seen != 5;
}

SCENARIO(swapped) {
  int *old = ints(N), *next = ints(N);
#pragma omp target data map(to : old[0 : N], next[0 : N])
  {
    for (int step = 0; step < 5; step++) {
#pragma omp target
      for (int i = 0; i < N; i++) next[i] = old[i] + 1;
      int* result = next;
      next = old, old = result;
    }
#pragma omp target update from(old[0 : N]) if (!faulty)
  }
  return old[3] != 5;
  // SWAPPED: stale.c:[[@LINE-1]]:{{[0-9]+}}: warning: the host reads
  // SWAPPED: fix: {{.*}}; it was mapped as next, but is also called old, so write the name that it has
}

SCENARIO(last_store) {
  int* data = ints(N);
#pragma omp target data map(tofrom : data[0 : N])
  {
#pragma omp target
    for (int i = 0; i < N; i++) data[i] = 1;
    data[3] = 100;
#pragma omp target update to(data[3 : 1]) if (!faulty)
  }
  // LAST: warning: the copy back of {{.*}} overwrites data[3], which only the host has changed
  return data[3] != 100;
}

// The handler interrupts mapsan itself, which is at work for most of the time.
static int* counts;
static void count(int signal) { counts[signal]++; }

SCENARIO(busy_handler) {
  counts = ints(N);
  int *data = ints(N), *on_host = counts;
  signal(SIGALRM, count);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
#pragma omp target data map(to : data[0 : N])
  while (((volatile int*)on_host)[SIGALRM] < 200) {
    for (int i = 0; i < N; i++) data[i]++;
#pragma omp target update to(data[0 : N])
  }
  return 0;
}
