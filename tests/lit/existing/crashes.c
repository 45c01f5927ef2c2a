// A kernel that dies of a signal gets a finding at each level, whichever thread it is and whoever handles it.
// RUN: %build
// RUN: %crashing far_index | %check=FAR
// RUN: %crashing far_index --level=data | %check=FAR
// RUN: %crashing null_pointer | %check=NULL
// RUN: %crashing null_pointer --level=access | %check=NULL
// RUN: %crashing division | %check=DIVISION
// RUN: %crashing division --level=access | %check=DIVISION
// RUN: %crashing beside_faults --level=access | %check=BESIDE
// RUN: %crashing assertion | %check=ASSERTION
// RUN: %crashing own_handler | %check=HANDLER
// RUN: %crashing raised_again --level=access | %check=RAISED
// RUN: %crashing deep_recursion --level=access | %check=DEEP
// RUN: %crashing blocked | %check=BLOCKED
// RUN: %crashing just_past --level=data | %check=PAST
// RUN: %crashing on_the_host | %check=HOST
// RUN: %correct far_index null_pointer division assertion own_handler raised_again deep_recursion recovered
// RUN: %correct blocked just_past
#include <assert.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <unistd.h>

#include "scenario.h"

enum { N = 64 };

SCENARIO(far_index) {
  int* a = ints(N);
  volatile long far = faulty ? 1L << 55 : 0;
  const long offset = far;
  // FAR: crashes.c:[[#@LINE+5]]:{{.*}} error: the kernel has died of SIGSEGV at address 0x{{[0-9a-f]+}}; no mapping is near, and the nearest is that of a[0:{{N|64}}] [kernel-crash]
  // FAR: crashes.c:[[#@LINE+3]]:{{.*}} note: the kernel was launched here
  // FAR-NOT: still running
  // FAR: mapsan: 1 error, 0 warnings
#pragma omp target teams distribute parallel for map(tofrom : a[0 : N])
  for (int i = 0; i < N; i++) a[i + offset] = i;
  return a[1] != 1;
}

SCENARIO(null_pointer) {
  int* volatile given = faulty ? NULL : ints(N);
  int *a = given, length = faulty ? 0 : N;
  // NULL: error: the kernel has died of SIGSEGV at address 0x14{{.*}} null{{.*}} [kernel-crash]
#pragma omp target map(tofrom : a[0 : length])
  a[5] = 1;
  return a[5] != 1;
}

SCENARIO(division) {
  int* a = ints(N);
  for (int i = 0; i < N; i++) a[i] = faulty ? N - 1 - i : 2;
  // DIVISION: crashes.c:[[#@LINE+2]]:{{.*}} error: the kernel has died of SIGFPE, as a division of integers by zero raises [kernel-crash]
#pragma omp target parallel for map(tofrom : a[0 : N]) num_threads(2)
  for (int i = 0; i < N; i++) a[i] = 100 / a[i];
  return a[1] != 50;
}

SCENARIO(assertion) {
  // ASSERTION: crashes.c:[[#@LINE+2]]:{{.*}} error: the kernel has died of SIGABRT, as a failed assertion raises [kernel-crash]
#pragma omp target
  assert(!faulty);
  return 0;
}

static int divide_on_device(int divisor) {
  int result = 0;
#pragma omp target map(from : result)
  result = 100 / divisor;
  return result;
}

static void leave(int signal) { _exit(signal == SIGFPE); }

SCENARIO(own_handler) {
  signal(SIGFPE, leave);
  // HANDLER: error: the kernel has died of SIGFPE{{.*}} [kernel-crash]
  return divide_on_device(!faulty) != 100;
}

static void raise_again(int number) {
  signal(number, SIG_DFL);
  raise(number);
}

SCENARIO(raised_again) {
  signal(SIGFPE, raise_again);
  // RAISED: error: the kernel has died of SIGFPE{{.*}} [kernel-crash]
  // RAISED-NEXT: result = 100 / divisor;
  return divide_on_device(!faulty) != 100;
}

#pragma omp declare target
__attribute__((noinline)) static int descend(volatile char* outer, long depth) {
  volatile char own[1024];
  own[0] = outer ? outer[0] : 1;
  return depth == 0 ? own[0] : descend(own, depth - 1) * own[0];
}
#pragma omp end declare target

SCENARIO(deep_recursion) {
  int result = 0;
  const long depth = faulty ? 1L << 24 : 10;
  // DEEP: crashes.c:[[#@LINE+1]]:{{.*}} error: the program has died of SIGSEGV while this kernel ran, and cannot tell the address or the thread, since it had run out of stack{{.*}} [kernel-crash]
#pragma omp target map(from : result)
  result = descend(NULL, depth);
  return result != 1;
}

SCENARIO(blocked) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGFPE);
  sigprocmask(SIG_BLOCK, &signals, NULL);
  // BLOCKED: error: the program has died of SIGFPE while this kernel ran, {{.*}} had blocked the signal [kernel-crash]
  return divide_on_device(!faulty) != 100;
}

SCENARIO(just_past) {
  int* a = ints(N);
  volatile long far = faulty ? 1L << 28 : 0;
  const long offset = far;
  // PAST: error: the kernel has died of SIGSEGV at {{.*}}; the nearest mapping is that of a[0:{{N|64}}], which ends {{[0-9]+}} bytes earlier, so that this would be a[268435456] [kernel-crash]
#pragma omp target map(tofrom : a[0 : N])
  a[offset] = 1;
  return a[0] != 1;
}

SCENARIO(on_the_host) {
  // HOST: mapsan: the program was ended by signal 11
  // HOST: mapsan: 0 errors
  volatile int* none = NULL;
  return divide_on_device(1) + (faulty ? *none : 0) != 100;
}

static sigjmp_buf before_fault;
static void go_back(int signal) { siglongjmp(before_fault, signal); }

SCENARIO(recovered) {
  volatile int* none = NULL;
  const int first = divide_on_device(1);
  signal(SIGSEGV, go_back);
  if (sigsetjmp(before_fault, 1) == 0) *none = faulty;
  exit(first != divide_on_device(1));
}

// At that moment another thread often holds a lock of mapsan's, in the handler for a closed page.
SCENARIO(beside_faults) {
  enum { kPages = 60000, kInPage = 1024 };
  int* a = ints(kPages * kInPage);
  int done = 0;
#pragma omp target data map(to : a[0 : kPages * kInPage])
  // BESIDE: error: the kernel has died of SIGFPE, {{.*}} [kernel-crash]
#pragma omp target parallel map(tofrom : done) num_threads(4)
  if (omp_get_thread_num() == 0) {
    while (__atomic_load_n(&done, __ATOMIC_RELAXED) < 200) sched_yield();
    done = 100 / (1 - faulty);
  } else {
    for (int page = omp_get_thread_num(); page < kPages; page += 3) {
      a[page * 997 % kPages * kInPage] = 1;
      __atomic_fetch_add(&done, 1, __ATOMIC_RELAXED);
    }
  }
  return 0;
}
