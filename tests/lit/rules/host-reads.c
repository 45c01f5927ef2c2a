// Level access catches a stale read of any element on the heap and in large globals, without watchpoints.
// REQUIRES: decoder
// RUN: %build -fno-builtin
// RUN: %faulty heap --level=access | %check=HEAP
// RUN: %faulty many_arrays --level=access | %check=MANY
// RUN: %faulty pool --level=access | %check=POOL
// RUN: %faulty global --level=access | %check=GLOBAL
// RUN: %faulty compared --level=access | %check=COMPARED
// RUN: %faulty copied --level=access | %check=COPIED
// RUN: %faulty in_parallel --level=access | %check=PARALLEL
// RUN: %faulty after_stores --level=access | %check=STORES
// RUN: %faulty library_writes --level=access | %check=LIBRARY
// RUN: %faulty received --level=access | %check=RECEIVED
// RUN: %faulty last_byte --level=access | %check=BYTE
// RUN: %faulty wrong_direction --level=access | %check=DIRECTION
// RUN: %faulty late_step --level=access | %check=LATE
// RUN: %correct wrong_direction reset late_step
// RUN: %correct last_byte heap many_arrays pool global compared copied in_parallel after_stores
// RUN: %correct library_writes received same_values_stored frame_reused system_calls strings forks
// RUN: %correct name_beside_array path_in_parallel late_handler runtime_shut_down
// RUN: %correct checkpoint_handler
// RUN: %cc -g -O3 %s -o %t && %correct other_member place_reused cleared_in_parallel
// RUN: %correct opened_while_cleared
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "scenario.h"

enum { N = 5000 };

__attribute__((constructor)) static void refuse_watchpoints(void) {
  struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps});
}

// A kernel changes `count` elements from `first` on. The host gets them unless the twin is faulty.
static void change(int* a, int size, int first, int count, int faulty) {
#pragma omp target data map(to : a[0 : size])
  {
#pragma omp target
    for (int k = first; k < first + count; k++) a[k] = 7;
#pragma omp target update from(a[0 : size]) if (!faulty)
  }
}

static int sum(const volatile int* a, int count) {
  int total = 0;
  for (int k = 0; k < count; k++) total += a[k];
  // HEAP: :[[@LINE-1]]:{{[0-9]+}}: warning: the host reads a[3210], {{.*}} [stale-host-read]
  // POOL: :[[@LINE-2]]:{{[0-9]+}}: warning: the host reads a[17], {{.*}} [stale-host-read]
  // GLOBAL: :[[@LINE-3]]:{{[0-9]+}}: warning: the host reads a[2013], {{.*}} [stale-host-read]
  return total;
}

SCENARIO(heap) {
  int* a = ints(N);
  change(a, N, 3210, 1, faulty);
  return sum(a, N) != 7;
}

SCENARIO(many_arrays) {
  int* all[100];
  for (int k = 0; k < 100; k++) change(all[k] = ints(40), 40, 0, 40, k != 50 || faulty);
  return all[50][11] != 7;
  // MANY: :[[@LINE-1]]:{{[0-9]+}}: warning: the host reads a[11], {{.*}} [stale-host-read]
}

// The neighbours in the same page are read and written freely.
SCENARIO(pool) {
  int* block = ints(300);
  change(block, 100, 0, 100, 1);
  change(block + 200, 100, 17, 1, faulty);
  for (int k = 100; k < 150; k++) ((volatile int*)block)[k] = 1;
  return sum(block + 100, 200) != 57;
}

static int table[N];

SCENARIO(global) {
  change(table, N, 2005, 30, faulty);
  puts("a system call is made in between");
  fflush(stdout);
  return sum(table + 2013, 1) != 7;
}

// The copy back ends in the middle of a word.
SCENARIO(last_byte) {
  volatile char* spins = calloc(N, 1);
#pragma omp target enter data map(alloc : spins[0 : N])
#pragma omp target
  for (int k = 0; k < N; k++) spins[k] = 1;
#pragma omp target exit data map(from : spins[0 : N - faulty])
  // BYTE: :[[@LINE+1]]:{{[0-9]+}}: warning: the host reads spins[4999], {{.*}} [stale-host-read]
  return spins[N - 1] != 1;
}

SCENARIO(wrong_direction) {
  int *a = ints(N), seen;
#pragma omp target data map(to : a[0 : N])
  {
#pragma omp target
    a[100] = 7;
#pragma omp target update to(a[0 : N]) if (faulty)
    // DIRECTION: :[[@LINE-1]]:1: note: the device has changed a[100], which this update overwrites {{.*}} [lost-device-write]
#pragma omp target update from(a[0 : N]) if (!faulty)
    seen = ((volatile int*)a)[100];
    // DIRECTION: :[[@LINE-1]]:{{[0-9]+}}: warning: the host reads a[100], {{.*}} [stale-host-read]
    // DIRECTION: :[[@LINE-5]]:1: note: this update went to the device
    // DIRECTION: fix: to fetch the device's values, write from in place of to
  }
  return seen != 7;
}

// The same update restores a kernel's input. The host may use that once a kernel has, or it has stored it anew.
SCENARIO(reset) {
  int *a = ints(N), total = 0;
#pragma omp target data map(to : a[0 : N])
  for (int round = 0; round < 2; round++) {
#pragma omp target
    a[100] = 7;
    if (round == 1) memset(a, 0, N * sizeof *a);
#pragma omp target update to(a[0 : N])
#pragma omp target map(tofrom : total) if (round == 0)
    total += a[100];
    total += ((volatile int*)a)[100];
  }
  return total;
}

SCENARIO(late_step) {
  int *a = ints(100), seen;
#pragma omp target data map(to : a[0 : 100])
  {
    for (int step = 1; step <= 100; step++) {
#pragma omp target
      a[0] = step;
#pragma omp target update from(a[0 : 100]) if (step == 70 || !faulty)
    }
    seen = *(volatile int*)a;
    // LATE: :[[@LINE-1]]:{{[0-9]+}}: warning: the host reads a[0], {{.*}} [stale-host-read]
  }
  return seen != 100;
}

SCENARIO(compared) {
  int *a = ints(N), *expected = ints(N);
  expected[777] = 7;
  change(a, N, 777, 1, faulty);
  if (memcmp(a, expected, 777 * sizeof *a) != 0) return 1;
  return memcmp(a, expected, N * sizeof *a) != 0;
  // COMPARED: :[[@LINE-1]]:{{[0-9]+}}: warning: the host reads a[777], {{.*}} [stale-host-read]
}

SCENARIO(copied) {
  int *a = ints(N), *copy = ints(N);
  change(a, N, 2000, 1, faulty);
  memcpy(copy, a, N * sizeof *a);
  // COPIED: :[[@LINE-1]]:{{[0-9]+}}: warning: the host copies a[2000], {{.*}} [stale-host-read]
  // COPIED: :[[@LINE+1]]:{{[0-9]+}}: note: the host reads the copy here
  return copy[2000] != 7;
}

SCENARIO(in_parallel) {
  int *a = ints(N), total = 0;
  change(a, N, 0, N, faulty);
#pragma omp parallel for reduction(+ : total)
  for (int k = 100; k < N - 100; k++) total += a[k];
  // PARALLEL: :[[@LINE-1]]:{{[0-9]+}}: warning: the host reads {{.*}} [stale-host-read]
  return total != 7 * (N - 200);
}

SCENARIO(after_stores) {
  volatile int* a = ints(N);
  change((int*)a, N, 0, N, faulty);
  for (int k = 0; k < N; k += 50) a[k] = 0;
  if (a[100] != 0) return 1;
  return a[101] != 7;
  // STORES: :[[@LINE-1]]:{{[0-9]+}}: warning: the host reads a[101], {{.*}} [stale-host-read]
}

// The CPU device's memory lets the host stand in for a library that writes on the device.
SCENARIO(library_writes) {
  int *a = ints(N), seen;
#pragma omp target data map(to : a[0 : N])
  {
#pragma omp target data use_device_ptr(a)
    a[1234] = 7;
#pragma omp target update from(a[0 : N]) if (!faulty)
    seen = ((volatile int*)a)[1234];
    // LIBRARY: :[[@LINE-1]]:{{[0-9]+}}: warning: the host reads a[1234], {{.*}} [stale-host-read]
  }
  return seen != 7;
}

SCENARIO(received) {
  int ends[2], seven = 7, seen, *a = ints(N);
  if (pipe(ends) != 0 || write(ends[1], &seven, 4) != 4) return 1;
#pragma omp target data map(to : a[0 : N])
  {
#pragma omp target
    a[0] = 1;
    if (read(ends[0], a + 9, 4) != 4) exit(1);
#pragma omp target update to(a[9 : 1]) if (!faulty)
#pragma omp target map(from : seen)
    seen = a[9];
    // RECEIVED: :[[@LINE-1]]:{{[0-9]+}}: warning: the kernel reads a[9], {{.*}} [stale-device-read]
    // RECEIVED: :[[@LINE-5]]:{{[0-9]+}}: note: read stored the host's newer values here
  }
  return seen != 7;
}

// The host stores the zeros that it already has, in each way that it can.
SCENARIO(same_values_stored) {
  int total = 0, local[40] = {0};
  for (int way = 0; way < 16; way++) {
    const int size = (int[]){100 * N, 60, 40, 40}[way / 4];
    int* a = (int*[]){ints(size), ints(size), local, table}[way / 4];
    change(a, size, 0, size, 1);
    if (way % 4 == 0) memset(a, 0, size * sizeof *a);
    for (int k = 0; way % 4 == 1 && k < size; k++) ((volatile int*)a)[k] = 0;
    for (int k = size; way % 4 == 2 && k-- > 0;) ((volatile int*)a)[k] = 0;
    if (way % 4 == 3) {
#pragma omp parallel for
      for (int k = 0; k < size; k++) ((volatile int*)a)[k] = 0;
    }
    total += sum(a, size);
  }
  return total;
}

__attribute__((noinline)) static void leave_stale_local(void) {
  int array[3000] = {0};
  change(array, 3000, 0, 3000, 1);
}

__attribute__((noinline)) static int read_into_local(int file) {
  int array[3000];
  return syscall(SYS_read, file, array, sizeof array) != sizeof array || sum(array, 3000) != 0;
}

SCENARIO(frame_reused) {
  const int file = open("/dev/zero", O_RDONLY);
  leave_stale_local();
  return read_into_local(file);
}

// Calls that no hook sees get pointers into the pages of stale arrays.
SCENARIO(system_calls) {
  static struct {
    int array[40];
    char path[16];
    struct stat status;
  } global = {.path = "/dev/zero"};
  __typeof__(global) local = {.path = "/dev/zero"};
  change(global.array, 40, 0, 40, 1);
  change(local.array, 40, 0, 40, 1);
  return syscall(SYS_stat, global.path, &local.status) != 0 ||
         syscall(SYS_stat, local.path, &global.status) != 0;
}

SCENARIO(name_beside_array) {
  struct {
    char path[16];
    char command[16];
    int scratch[N];
    struct stat status;
  }* run = calloc(1, sizeof *run);
  strcpy(run->path, "/dev/zero");
  strcpy(run->command, "true");
  change(run->scratch, N, 0, N, 1);
  return !fopen(run->path, "r") || stat(run->path, &run->status) != 0 ||
         system(run->command) != 0 || mlock(run->scratch, sizeof run->scratch) != 0;
}

SCENARIO(path_in_parallel) {
  struct {
    int array[40];
    char path[16];
  } local = {.path = "/dev/zero"};
  static int failed;
  static const char* path;
  path = local.path;
  change(local.array, 40, 0, 40, 1);
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 1) failed = access(path, R_OK);
  return failed;
}

static volatile sig_atomic_t rang;
static void ring(int number) { rang = number; }

// The handler needs the page of the stack that holds the stale array.
SCENARIO(late_handler) {
  static const struct itimerval soon = {.it_value.tv_usec = 1000};
  int local[40] = {0};
  change(local, 40, 0, 40, 1);
  signal(SIGALRM, ring);
  setitimer(ITIMER_REAL, &soon, NULL);
  while (!rang) continue;
  return 0;
}

// A batch system may send this signal to ask for a checkpoint.
SCENARIO(checkpoint_handler) {
  static struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGXCPU};
  static const struct itimerspec soon = {.it_value.tv_nsec = 20000000};
  static timer_t timer;
  signal(SIGXCPU, ring);
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  int local[2000] = {0};
  change(local, 2000, 0, 2000, 1);
  timer_settime(timer, 0, &soon, NULL);
  while (!rang) continue;
  return 0;
}

struct record {
  int step;
  char name[252];
};

__attribute__((noinline)) static void describe(struct record* record, int step) {
  record->step = step;
  snprintf(record->name, sizeof record->name, "step %d", step);
}

__attribute__((always_inline)) static inline int with_scratch(int step) {
  int scratch[64] = {0}, total = 0;
#pragma omp target map(to : scratch) map(tofrom : total)
  for (int k = 0; k < 64; k++) total += scratch[k] = k + step + 1;
  return total;
}

// The record gets the place of the scratch array, and is copied with the bytes that it has not set.
SCENARIO(place_reused) {
  struct record* all = malloc(3 * sizeof *all);
  for (int step = 0; step < 3; step++) {
    printf("%d\n", with_scratch(step));
    struct record next;
    describe(&next, step);
    all[step] = next;
  }
  return puts(all[1].name) < 0 || puts(all[2].name) < 0 || puts(all[0].name) < 0;
}

// The main thread's first store in the parallel region is the C library's.
SCENARIO(cleared_in_parallel) {
  static volatile size_t piece = 100 * sizeof(int);
  int *a = ints(2000), total = 0;
  for (int round = 0; round < 10; round++) {
#pragma omp target map(alloc : a[0 : 2000])
    for (int k = 0; k < 2000; k++) a[k] = 7;
#pragma omp parallel for num_threads(3) schedule(dynamic)
    for (int k = 0; k < 2000; k += 100) memset(a + k, 0, piece);
    total += sum(a, 2000);
  }
  return total;
}

// One thread's stores open the pages while mapsan fills them for the other.
SCENARIO(opened_while_cleared) {
  enum { kCount = 1 << 18 };
  static volatile size_t size = (kCount - 1) * sizeof(int);
  int *a = ints(kCount), total = 0;
  for (int round = 0; round < 300; round++) {
    int is_cleared = 0;
#pragma omp target map(alloc : a[0 : kCount])
    for (int k = 0; k < kCount; k++) a[k] = 7;
#pragma omp parallel sections num_threads(2)
    {
      {
        memset(a, 0, size);
        __atomic_store_n(&is_cleared, 1, __ATOMIC_RELEASE);
      }
#pragma omp section
      do {
        a[kCount - 1] = 0;
        sched_yield();
      } while (!__atomic_load_n(&is_cleared, __ATOMIC_ACQUIRE));
    }
    total += a[round];
  }
  return total;
}

// A runtime that a trap had started again would have read the environment too early.
SCENARIO(runtime_shut_down) {
  struct {
    int array[40];
    volatile int beside;
  } local = {0};
  change(local.array, 40, 0, 40, 1);
  omp_pause_resource(omp_pause_hard, omp_get_initial_device());
  local.beside = 1;
  setenv("OMP_NUM_THREADS", "3", 1);
  printf("%d\n", omp_get_max_threads());
  return 0;
}

// The vector loads take in both members, and then drop the stale one.
SCENARIO(other_member) {
  struct Pair {
    float kept, scratch;
  }* pairs = calloc(N, sizeof *pairs);
  float* kept = calloc(N, sizeof *kept);
#pragma omp target map(to : pairs[0 : N])
  for (int k = 0; k < N; k++) pairs[k].scratch = 1.5f;
  for (int k = 0; k < N; k++) kept[k] = pairs[k].kept;
  return ((volatile float*)kept)[N / 2] != 0;
}

// The C library hands a long string straight to the system, and reads a little past its end.
SCENARIO(strings) {
  char* text = memset(ints(N), 'x', 3 * N);
  change((int*)text, N, (3 * N / 4) + 1, 1000, 1);
  setvbuf(stdout, NULL, _IONBF, 0);
  return puts(text) < 0;
}

SCENARIO(forks) {
  int status = 1, local[40] = {0}, *a = ints(N);
  change(a, N, 0, 10, 1);
  change(local, 40, 0, 10, 1);
  if (fork() == 0) _exit(sum(a + 10, 10) + sum(local + 10, 10));
  wait(&status);
  change(local, 40, 0, 10, 1);
  return status != 0 || system("exit 0") != 0;
}
