// What depends on the size of a page. One run of this under the emulator has pages of 64 KiB.
// RUN: %build
// RUN: %faulty unmapped_page | %check=UNMAPPED
// RUN: %faulty partly_written --level=data | %check=SKIPPED
// RUN: for each in unmapped_page partly_written; do mapsan --strict --level=data %t $each || exit 1; done
// RUN: %rebuild_c -O1 %s -o %t
// RUN: mapsan --strict --level=data %t exchanged
#include <sys/mman.h>
#include <unistd.h>

#include "scenario.h"

static char* pages(int count) {
  return mmap(0, count * getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

// Unmapping one byte takes its whole page.
SCENARIO(unmapped_page) {
  const int page = getpagesize();
  char *all = pages(2), *last = all + page - 8;
#pragma omp target enter data map(to : last[0 : 8])
  munmap(faulty ? all : all + page, 1);
  // UNMAPPED: :[[@LINE-2]]:{{.*}} [freed-while-mapped]
#pragma omp target exit data map(release : last[0 : 8])
  return 0;
}

SCENARIO(partly_written) {
  const int size = 3 * getpagesize();
  char *all = pages(3), seen = 0;
#pragma omp target data map(to : all[0 : size])
  {
    all[size - 1] = 7;
#pragma omp target update to(all[0 : size]) if (!faulty)
#pragma omp target map(to : all[0 : size]) map(from : seen)
    // SKIPPED: :[[@LINE-1]]:{{.*}} warning: {{.*}} [skipped-copy-to]
    seen = all[size - 1];
  }
  return seen != 7;
}

enum { kLarge = 600001 };
#pragma omp declare target
char before[5], large[kLarge], after[5];
#pragma omp end declare target

// The virtual device moves the pages of such a variable, and none of its neighbours.
SCENARIO(exchanged) {
  before[4] = after[0] = large[0] = large[kLarge - 1] = 1;
#pragma omp target
  for (int k = 0; k < kLarge; k++) large[k] = 2;
  int wrong = large[0] != 1 || large[kLarge / 2] != 0 || large[kLarge - 1] != 1;
#pragma omp target update from(large)
  for (int k = 0; k < kLarge; k++) wrong |= large[k] != 2;
  return wrong || before[4] != 1 || after[0] != 1;
}
