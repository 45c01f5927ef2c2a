// Makes one mistake that gets a warning, and then lives and ends as its argument says.
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kThreads = 64, kRounds = 20, kCount = 16, kLaunches = 100 };

static int absent[4];
static atomic_int stop;

int mistake(void) {
  int sum = 0;
#pragma omp target update to(absent)
  for (int round = 0; round < kLaunches; round++) {
#pragma omp target map(sum)
    sum++;
  }
  return sum;
}

static void* churn(void* unused) {
  while (!stop) {
    int* block = calloc(kCount, sizeof *block);
    for (int round = 0; round < kLaunches; round++) {
#pragma omp target map(block[0 : kCount])
      block[0]++;
    }
    free(block);
  }
  return unused;
}

static void* leave(void* unused) { exit(unused != NULL); }

// A child may not offload, but it may free mapped storage, and must not hang on a lock of mapsan's.
static int fork_among_threads(void) {
  int *live = calloc(kCount, sizeof *live), failures = 0;
  pthread_t threads[2];
#pragma omp target enter data map(to : live[0 : kCount])
  for (int each = 0; each < 2; each++) pthread_create(&threads[each], NULL, churn, NULL);
  for (int round = 0; round < kRounds; round++) {
    int status = 0;
    if (fork() == 0) {
      alarm(20);
      free(live);
      _exit(0);
    }
    wait(&status);
    failures += status != 0;
  }
  stop = 1;
  for (int each = 0; each < 2; each++) pthread_join(threads[each], NULL);
#pragma omp target exit data map(release : live[0 : kCount])
  return failures;
}

static int many_tasks(void) {
  int wrong = 0;
#pragma omp parallel num_threads(kThreads) reduction(+ : wrong)
  {
    int* own = calloc(kCount, sizeof *own);
#pragma omp target enter data map(to : own[0 : kCount]) nowait depend(out : own[0])
    for (int round = 0; round < kRounds; round++) {
#pragma omp target map(own[0 : kCount]) nowait depend(inout : own[0])
      own[1]++;
    }
#pragma omp target exit data map(from : own[0 : kCount]) nowait depend(inout : own[0])
#pragma omp taskwait
    wrong += own[1] != kRounds;
    free(own);
  }
  return wrong;
}

int main(int argc, char** argv) {
  const char* how = argc > 1 ? argv[1] : "";
  if (strcmp(how, "file") == 0) dprintf(open("own", O_WRONLY | O_CREAT, 0600), "mine");
  mistake();
  if (strcmp(how, "fork") == 0) return fork_among_threads();
  if (strcmp(how, "tasks") == 0) return many_tasks();
  if (strcmp(how, "exec") == 0) execl(argv[0], argv[0], "_exit", NULL);
  if (strcmp(how, "_exit") == 0) _exit(0);
  if (strcmp(how, "thread") == 0) {
    int local[4] = {0};
    pthread_t thread;
#pragma omp target data map(local)
    {
      pthread_create(&thread, NULL, leave, NULL);
      pause();
    }
  }
  return 0;
}
