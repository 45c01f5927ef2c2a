// Signal handlers that interrupt the allocator may read and write mapped arrays, and are checked.
// RUN: %build
// RUN: %on_device saves loads forks
// RUN: %faulty saves --level=data | %check SAVES
// RUN: %faulty saves --level=access | %check SAVES
// RUN: %rebuild_c -O1 %s -o %t
// RUN: %quiet saves loads forks
// RUN: %exact saves | %check SAVES
#include <fcntl.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

enum { N = 4096, ROUNDS = 20 };
static int* state;
static int file;
static volatile sig_atomic_t rounds, failures;
static int (*work)(void);

static void on_alarm(int number) {
  if (rounds == ROUNDS) return;
  failures += work();
  rounds++;
}

static int while_allocating(int (*in_handler)(void)) {
  work = in_handler;
  struct sigaction action = {.sa_handler = on_alarm};
  sigfillset(&action.sa_mask);
  sigaction(SIGALRM, &action, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
  while (rounds < ROUNDS) {
    void* volatile blocks[64];
    for (int k = 0; k < 64; k++) blocks[k] = malloc(1200 + 16 * k);
    for (int k = 0; k < 64; k++) free(blocks[k]);
  }
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
  return failures;
}

// The threads that the kernel starts make the allocator take its locks.
static int with_array(int updated, int (*in_handler)(void)) {
  int* u = state = ints(N);
  int failed;
#pragma omp target data map(to : u[0 : N])
  {
#pragma omp target parallel for
    for (int i = 0; i < N; i++) u[i] += 1;
#pragma omp target update from(u[0 : updated])
    failed = while_allocating(in_handler);
  }
  return failed;
}

// The bytes that it writes share a page with stale ones.
// SAVES: handlers.c:[[#@LINE+1]]:{{.*}}pwrite writes {{.*}} [stale-host-read]
static int save(void) { return pwrite(file, state, 2048, 0) != 2048; }

SCENARIO(saves) {
  file = fileno(tmpfile());
  return with_array(faulty ? 128 : 512, save);
}

static int load(void) { return read(file, state, N * sizeof *state) != N * sizeof *state; }

SCENARIO(loads) {
  file = open("/dev/zero", O_RDONLY);
  return with_array(N, load);
}

static int save_in_child(void) {
  const pid_t child = fork();
  if (child == 0) _exit(save());
  int status = 1;
  waitpid(child, &status, 0);
  return status != 0;
}

// The C library's fork is safe in a handler only while the process has had no second thread.
SCENARIO(forks) {
  file = fileno(tmpfile());
  int* u = state = ints(N);
  int failed;
#pragma omp target data map(tofrom : u[0 : N])
  failed = while_allocating(save_in_child);
  return failed;
}
