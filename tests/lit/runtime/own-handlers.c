// At level access the program keeps its signal handlers, its system calls and its own crashes.
// REQUIRES: decoder
// RUN: %build
// RUN: %correct handlers system_calls forked blocked_workers many_blocks
// RUN: not --crash mapsan --level=access %t crashes 2>&1 | FileCheck %s --check-prefix=CRASH
// CRASH: [kernel-crash]
// CRASH: mapsan: 1 error, 0 warnings
// RUN: (ulimit -v 4000000; mapsan --level=access %t system_calls) 2>&1 | FileCheck %s --check-prefix=CRAMPED
// CRAMPED: mapsan: unchecked: the rules of level access{{.*}} the system refuses them
// RUN: mapsan --level=access %t forbids_watchpoints 2>&1 | FileCheck %s --check-prefix=FORBIDDEN
// FORBIDDEN: warning: the host reads data[0]
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

static int* stale_data(void) {
  int* data = ints(64);
#pragma omp target map(to : data[0 : 64])
  data[0] = 1;
  return data;
}

static sigjmp_buf recovery;
static volatile int traps;
static void recover(int signal) { siglongjmp(recovery, 1); }
static void count_trap(int signal) { traps++; }

SCENARIO(handlers) {
  struct sigaction old;
  if (signal(SIGSEGV, recover) != SIG_DFL || signal(SIGTRAP, count_trap) != SIG_DFL) return 1;
  *(volatile int*)stale_data() = 0;
  raise(SIGTRAP);
  sigaction(SIGSEGV, NULL, &old);
  if (sigsetjmp(recovery, 1)) return traps != 1 || old.sa_handler != recover;
  return 1 + *(volatile int*)mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

SCENARIO(system_calls) {
  int ends[2], five = 5, *data = stale_data();
  return pipe(ends) || write(ends[1], &five, 4) != 4 || read(ends[0], data, 4) != 4 || data[0] != 5;
}

SCENARIO(forked) {
  int* data = ints(8);
#pragma omp target data map(tofrom : data[0 : 8])
  {
    if (fork() == 0) {
#pragma omp target
      data[0] = 1;
      _exit(0);
    }
    wait(NULL);
  }
  return data[0];
}

SCENARIO(crashes) {
  int* volatile nowhere = NULL;
  uintptr_t address = (uintptr_t)nowhere;
#pragma omp target
  *(volatile int*)address = 1;
  return 0;
}

SCENARIO(forbids_watchpoints) {
  struct sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  struct sock_fprog filter = {4, steps};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
  return stale_data()[0];
}

SCENARIO(many_blocks) {
  int* data = ints(5000);
  for (int k = 0; k < 5000; k++) {
#pragma omp target enter data map(to : data[k : 1])
  }
#pragma omp target map(always, from : data[4999 : 1])
  data[4999] = 1;
  for (int k = 0; k < 5000; k++) {
#pragma omp target exit data map(release : data[k : 1])
  }
  return data[4999] != 1;
}

SCENARIO(blocked_workers) {
  int* data = ints(100);
#pragma omp target parallel for num_threads(2) map(tofrom : data[0 : 100])
  for (int k = 0; k < 100; k++) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    data[k] = k;
  }
  return data[99] != 99;
}
