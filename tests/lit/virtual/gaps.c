// Memory in a gap between the executable's segments is not its static storage. RHEL 8's linker leaves such gaps.
// The emulator fills those gaps.
// UNSUPPORTED: emulated
// RUN: %rebuild_c -O1 -no-pie -Wl,-z,max-page-size=0x200000 %s -o %t
// RUN: %exact in_gap | %check=STALE
// RUN: %quiet in_gap
#include <sys/mman.h>

#include "scenario.h"

extern char etext;

SCENARIO(in_gap) {
  char* wanted = (char*)(((unsigned long)&etext + 0x40000) & -0x10000UL);
  int* a = mmap(wanted, 400, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if ((char*)a != wanted) return 2;
#pragma omp target enter data map(to : a[0 : 100])
#pragma omp target
  a[5] = 7;
#pragma omp target update from(a[0 : 100]) if (!faulty)
  const int is_wrong = a[5] != 7;
  // STALE: :[[@LINE-1]]:{{.*}} warning: the host reads a[5], {{.*}} [stale-host-read]
#pragma omp target exit data map(delete : a[0 : 100])
  return is_wrong;
}
