// Makes the mistakes that its arguments name, in order, and ends as they say.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int data[8];

static void leave(int signal) { _exit(100 + signal); }

int main(int argc, char** argv) {
#pragma omp target enter data map(to : data[0 : 4])
  for (char** word = argv + 1; *word; word++) {
    if (strcmp(*word, "error") == 0) {
#pragma omp target update to(data[0 : 8])
    } else if (strcmp(*word, "warning") == 0) {
#pragma omp target update to(data[4 : 4])
    } else if (strcmp(*word, "abort") == 0) {
#pragma omp target enter data map(to : data[0 : 8])
    } else if (strcmp(*word, "kill") == 0) {
      raise(SIGKILL);
    } else if (strcmp(*word, "crash") == 0) {
      raise(SIGSEGV);
    } else if (strcmp(*word, "fail") == 0) {
      return 3;
    } else if (strcmp(*word, "read") == 0) {
      for (int c; (c = getchar()) != EOF;) putchar(c);
    } else if (strcmp(*word, "wait") == 0) {
      signal(SIGTERM, leave);
      puts("ready");
      fflush(stdout);
      pause();
    } else {
      puts(*word);
      fflush(stdout);
    }
  }
#pragma omp target exit data map(release : data[0 : 4])
  return 0;
}
