// A correct program behaves as it does bare while its pages are closed for a stale array.
// REQUIRES: decoder
// RUN: %cc -g -O2 %s -lm -o %t
// RUN: %correct full_mask stream_in_pool own_protection system_calls instructions moved_block forks
// RUN: %correct timer_thread small_stacks slices struct_members
// RUN: %cc -g -O3 -march=native %s -lm -o %t && %correct instructions
// RUN: %cc -g -O0 %s -lm -o %t && %correct instructions
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "scenario.h"

enum { kPage = 4096, kPages = 6 };

// One byte in the middle of each page is stale, but for the third page. The other bytes are the program's to use.
static char* pool(void) {
  char* bytes = aligned_alloc(kPage, kPages * kPage);
  memset(bytes, 0, kPages * kPage);
  for (int page = 0; page < kPages; page++) {
#pragma omp target map(to : bytes[page * kPage + 2048 : 1]) if (page != 2)
    bytes[page * kPage + 2048] = page != 2;
  }
  return bytes;
}

static char* volatile shared;

static void note(int signal) { shared[16] = signal; }

SCENARIO(full_mask) {
  shared = pool();
  struct sigaction action = {.sa_handler = note};
  sigfillset(&action.sa_mask);
  sigaction(SIGUSR1, &action, NULL);
  raise(SIGUSR1);
  return shared[16] != SIGUSR1;
}

SCENARIO(stream_in_pool) {
  setvbuf(stdout, pool() + 64, _IOFBF, 512);
  for (int line = 0; line < 200; line++) printf("line %d\n", line);
  return fflush(stdout);
}

static sigjmp_buf recovery;

static void recover(int signal) { siglongjmp(recovery, 1); }

SCENARIO(own_protection) {
  volatile char* bytes = pool();
  mprotect((void*)bytes, kPage, PROT_READ);
  signal(SIGSEGV, recover);
  if (sigsetjmp(recovery, 1)) return bytes[8];
  bytes[8] = 1;
  return 1;
}

SCENARIO(system_calls) {
  char* bytes = pool();
  int* ends = (int*)(bytes + kPage);
  errno = 0;
  return !getcwd(bytes, 1024) || stat(bytes, (struct stat*)(bytes + 1024)) || pipe(ends) ||
         write(ends[1], bytes, 1) != 1 || read(ends[0], bytes + 3 * kPage, 1) != 1 ||
         bytes[3 * kPage] != '/' || errno != 0;
}

typedef double unaligned __attribute__((aligned(1)));

// The loops cross from closed pages into an open one and back, with calls, atomics and flags that stay live.
SCENARIO(instructions) {
  char* bytes = pool();
  double total = 0;
  for (int page = 0; page < kPages - 1; page++) {
    unaligned* u = (unaligned*)(bytes + page * kPage + 3001);
    long* count = (long*)(bytes + page * kPage + 2560);
    for (int k = 0; k < 300; k++) u[k] = k + page;
    for (int k = 1; k < 300; k++) u[k] = fmax(u[k - 1] / 2, sin(u[k]) > 0 ? u[k] : -u[k]);
    memmove(u + 1, u, 299 * sizeof *u);
    for (int k = 0; k < 300; k++) __atomic_fetch_add(count, (long)u[k], __ATOMIC_RELAXED);
    total += u[137] + *count;
  }
  double* grid = calloc(1000, sizeof *grid);
#pragma omp target map(tofrom : grid[0 : 1000], total)
  for (int k = 1; k < 1000; k++) total += grid[k] = fmax(grid[k - 1], k % 7 ? k : -k);
  printf("%.17g\n", total);
  return 0;
}

SCENARIO(moved_block) {
  char* bytes = pool();
  bytes[kPage + 5] = 9;
  bytes = realloc(bytes, 1000 * kPage);
  return bytes[kPage + 5] != 9;
}

SCENARIO(forks) {
  volatile char* bytes = pool();
  bytes[5] = 9;
  if (fork() == 0) _exit(bytes[5]++);
  int status = 0;
  wait(&status);
  return WEXITSTATUS(status) != 9 || bytes[5] != 9;
}

static void note_timer(union sigval value) { shared[16] = value.sival_int; }

SCENARIO(timer_thread) {
  shared = pool();
  struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_value.sival_int = 3};
  event.sigev_notify_function = note_timer;
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000}, NULL);
  while (((volatile char*)shared)[16] != 3) usleep(1000);
  return 0;
}

static void* look(void* bytes) { return (void*)(long)((volatile char*)bytes)[24]; }

SCENARIO(small_stacks) {
  char *bytes = pool(),
       *room = mmap(NULL, 5 * kPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(room + 3 * kPage, 2 * kPage, PROT_READ | PROT_WRITE);
  stack_t now;
  sigaltstack(&(stack_t){.ss_sp = room + 3 * kPage, .ss_size = 2 * kPage}, NULL);
  sigaction(SIGSEGV, &(struct sigaction){.sa_handler = _exit, .sa_flags = SA_ONSTACK}, NULL);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 16384);
  pthread_t thread;
  void* seen = bytes;
  if (pthread_create(&thread, &attributes, look, bytes) || pthread_join(thread, &seen)) return 1;
  sigaltstack(NULL, &now);
  return seen || ((volatile char*)bytes)[32] || (now.ss_sp && now.ss_sp != room + 3 * kPage);
}

// One thread opens a page while another is copying to it.
SCENARIO(slices) {
  enum { kSlice = 3001 };
  double* all = calloc(4 * kSlice, sizeof *all);
#pragma omp parallel for num_threads(4)
  for (int part = 0; part < 4; part++) {
    double* own = all + part * kSlice;
    for (int step = 0; step < 100; step++) {
#pragma omp target data map(tofrom : own[0 : kSlice])
#pragma omp target
      for (int k = 0; k < kSlice; k++) own[k] += 1;
    }
  }
  return all[2 * kSlice] != 100;
}

// Only the member `x` is stale.
SCENARIO(struct_members) {
  struct Record {
    char tag[8];
    double x;
  }* all = calloc(1000, sizeof *all);
#pragma omp target map(to : all[0 : 1000])
  for (int k = 0; k < 1000; k++) all[k].x = 1;
  int empty = 0;
  const char* volatile nothing = "";
  for (int k = 0; k < 1000; k++) empty += all[k].tag[1] == 0 && strcmp(all[k].tag, nothing) == 0;
  return empty != 1000;
}
