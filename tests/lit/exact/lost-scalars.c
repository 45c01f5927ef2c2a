// A scalar that no clause maps is passed by value, so a result in it is lost.
// DEFINE: %{all} = %exact teams_reduction | %check=TEAMS && %exact parallel_reduction | %check=PARALLEL && \
// DEFINE:   %exact stored | FileCheck %s --check-prefix=STORED && %exact ends_loop | %check=LOOP && \
// DEFINE:   %exact hidden | %check=HIDDEN && %exact by_call | %check=CALL && \
// DEFINE:   %quiet teams_reduction parallel_reduction ends_loop hidden by_call temporaries asked_for indices
// RUN: %rebuild_c -O2 %s -o %t && %{all}
// RUN: %rebuild_c -O0 %s -o %t && %{all}
#include "scenario.h"

SCENARIO(teams_reduction) {
  int sum = 0;
  if (faulty) {
#pragma omp target
#pragma omp teams distribute parallel for reduction(+ : sum)
    for (int k = 0; k < 8; k++) sum += k;
    // TEAMS: :[[@LINE-3]]:{{.*}} warning: sum is passed to this kernel by value, so the result of its reduction is lost [lost-scalar-write]
  } else {
#pragma omp target map(tofrom : sum)
#pragma omp teams distribute parallel for reduction(+ : sum)
    for (int k = 0; k < 8; k++) sum += k;
  }
  // TEAMS: :[[@LINE+1]]:{{.*}} note: the old value of sum is read here
  return sum != 28;
}

SCENARIO(parallel_reduction) {
  int most = 0;
  if (faulty) {
#pragma omp target
    {
#pragma omp parallel for reduction(max : most)
      for (int k = 0; k < 8; k++)
        if (k > most) most = k;
    }
    // PARALLEL: :[[@LINE-6]]:{{.*}} warning: most is passed {{.*}} [lost-scalar-write]
    return most != 7;
  }
#if __GNUC__ == 11
  // It follows OpenMP 4.5, where a reduction on a combined directive implies no map.
#pragma omp target parallel for reduction(max : most) map(tofrom : most)
#else
#pragma omp target parallel for reduction(max : most)
#endif
  for (int k = 0; k < 8; k++)
    if (k > most) most = k;
  return most != 7;
}

SCENARIO(stored) {
  int data[2] = {3, 4}, product = 0;
#pragma omp target data map(to : data) map(from : product)
  if (faulty) {
#pragma omp target
    product = data[0] * data[1];
    // STORED: :[[@LINE-2]]:{{.*}} warning: product is passed to this kernel by value, so what the kernel stores in it is lost [lost-scalar-write]
    // STORED: :[[@LINE-2]]:{{.*}} note: the kernel's own copy of product is written here
  } else {
#pragma omp target map(from : product)
    product = data[0] * data[1];
  }
  return product != 12;
}

#define HALF(error) ((error) / 2)

static int steps_to_converge(void) {
  int data[2] = {8, 16}, error = 1, steps = 0;
  while (error > 0 && steps < 9) {
    // LOOP: :[[@LINE+3]]:{{.*}} warning: error is passed {{.*}} [lost-scalar-write]
    // LOOP: :[[@LINE-2]]:{{.*}} note: the old value of error is read here
    error = 0;
#pragma omp target
    for (int k = 0; k < 2; k++) {
      data[k] = HALF(data[k]);
      if (data[k] > error) error = data[k];
    }
    steps++;
  }
  return steps;
}

SCENARIO(ends_loop) {
  if (faulty) return steps_to_converge() != 5;
  int data[2] = {8, 16}, most = 0, steps = 0;
  for (; most < 1 && steps < 2; steps++) {
    // The kernel uses its own copy, so the old value may be meant.
#pragma omp target
    for (int k = 0; k < 2; k++) {
      if (data[k] > most) most = data[k], data[k] = 0;
    }
  }
  return steps != 2;
}

typedef double Real;
#define ADD(value) total += (value)

SCENARIO(hidden) {
  Real total = 0;
  if (faulty) {
#pragma omp target
    for (int k = 0; k < 8; k++) ADD(k);
    // HIDDEN: :[[@LINE-2]]:{{.*}} warning: total is passed {{.*}} [lost-scalar-write]
    // HIDDEN: fix: add map(tofrom: total) to the target directive and, if its loop is parallel, reduction(+: total) to the loop
  } else {
#pragma omp target map(total)
    for (int k = 0; k < 8; k++) ADD(k);
  }
  return total != 28;
}

#pragma omp declare target
static void add_to(int* total, const int* amount) { *total += *amount; }
#pragma omp end declare target

SCENARIO(by_call) {
  int total = 0, amount = 3;
  if (faulty) {
#pragma omp target
    add_to(&total, &amount);
    // CALL: :[[@LINE-2]]:{{.*}} warning: total is passed {{.*}} [lost-scalar-write]
  } else {
#pragma omp target map(total)
    add_to(&total, &amount);
  }
  return total != amount;
}

SCENARIO(temporaries) {
  int data[8], k = 0, twice = 0, left = 8, total = 0, unused = 0;
#pragma omp target map(from : data)
  {
    for (k = 0; k < 8; k++) {
      twice = 2 * k;
      data[k] = twice;
      unused += k;
    }
    for (; left--;) data[0]++;
#pragma omp parallel for reduction(+ : total)
    for (int each = 0; each < 8; each++) total += each;
    data[1] = total;
  }
  unused = 0;
  return k + twice + total + unused != 0 || left != 8 || data[1] != 28;
}

// The index of a simd loop is stored at its end.
SCENARIO(indices) {
  int data[8] = {0}, k;
#pragma omp target teams distribute parallel for simd
  for (k = 0; k < 8; k++) data[k]++;
#pragma omp target simd
  for (k = 0; k < 8; k++) data[k]++;
#pragma omp target
  for (k = 0; k < 8; k++) data[k]++;
  return data[3] != 3;
}

SCENARIO(asked_for) {
  int kept = 1;
#pragma omp target firstprivate(kept)
  kept += 2;
  return kept != 1;
}
