// Races and lost scalars in C++.
// RUN: %rebuild_xx -O2 %s -o %t
// RUN: %quiet allocates by_reference of_team own_numbers
// RUN: %exact by_reference | %check=REFERENCE
// RUN: export OMP_NUM_THREADS=1 && %exact of_team | %check=TEAM
#include "scenario.h"

// What an iteration allocates is its own, also if the next one gets the same address.
SCENARIO(allocates) {
  int out[50];
#pragma omp target teams distribute parallel for map(from : out)
  for (int i = 0; i < 50; i++) {
    volatile int* work = new int[4];
    work[1] = i;
    out[i] = work[1];
    delete[] work;
  }
  return out[7] != 7;
}

static void add_up(double& total, int faulty) {
  if (faulty) {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < 8; i++) total += i;
    // REFERENCE: {{error|warning}}: {{.*}}total{{.*}} [{{kernel-race|lost-scalar-write}}]
    // REFERENCE: fix: {{.*}}reduction(+: total)
  } else {
#pragma omp target teams distribute parallel for reduction(+ : total) map(tofrom : total)
    for (int i = 0; i < 8; i++) total += i;
  }
}

SCENARIO(by_reference) {
  double total = 0;
  add_up(total, faulty);
  return total != 28;
}

SCENARIO(of_team) {
  int out[8];
#pragma omp target teams distribute num_teams(2) map(from : out)
  for (int row = 0; row < 8; row++) {
    int count = 0;
    if (faulty) {
#pragma omp parallel for
      for (int i = 0; i < 50; i++) count++;
      // TEAM: error: {{.*}} count{{.*}} [kernel-race]
      // TEAM: fix: add reduction(+: count) to the loop
    } else {
#pragma omp parallel for reduction(+ : count)
      for (int i = 0; i < 50; i++) count++;
    }
    out[row] = count;
  }
  return out[3] != 50;
}

// C++ calls the routines that tell these numbers as if they might throw.
SCENARIO(own_numbers) {
  int out[2 * 64] = {};
#pragma omp target teams num_teams(2) map(tofrom : out)
#pragma omp parallel
  {
    int* own = out + (omp_get_team_num() * 64);
    if (omp_get_thread_num() == 0) {
      for (int i = 1; i < 64; i++) own[i] = own[i - 1] + 1;
    }
  }
  return out[63] != 63;
}
