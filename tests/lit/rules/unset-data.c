// Unset device memory is followed into results and back to the host, at each level of optimisation.
// REQUIRES: decoder
// DEFINE: %{options} =
// DEFINE: %{run} = %cc -g %{options} %s -lm -o %t \
// DEFINE:   && %faulty copied_back --level=access | %check=BACK \
// DEFINE:   && %faulty bytes --level=access | %check=BYTES \
// DEFINE:   && %faulty nibbles --level=access | %check=NIBBLES \
// DEFINE:   && %crashing runs_away --level=access | FileCheck %s --check-prefix=AWAY \
// DEFINE:   && %faulty maximum --level=access | %check=MAXIMUM \
// DEFINE:   && %faulty chosen --level=access | FileCheck %s --check-prefix=CHOSEN \
// DEFINE:   && %correct copied_back bytes maximum chosen first_step bit_fields only_moved \
// DEFINE:        byte_like_poison guarded_sum nibbles runs_away
// REDEFINE: %{options} = -O0
// RUN: %{run}
// REDEFINE: %{options} = -O2
// RUN: %{run}
// REDEFINE: %{options} = -O3 -march=native
// RUN: %{run}
// RUN: %cc -g -O3 -march=native -ffast-math %s -lm -o %t && %correct guarded_sum first_step
// RUN: %if avx2 %{ %cc -g -O3 -mavx2 %s -lm -o %t && %correct bit_fields %}
#include <math.h>

#include "scenario.h"

enum { N = 4000 };

SCENARIO(copied_back) {
  double *next = calloc(N, sizeof *next), sum = 0;
#pragma omp target data map(tofrom : next[0 : N]) if (!faulty)
#pragma omp target map(from : next[0 : N])
  for (int k = 100; k < N - 100; k++) next[k] = 1;
  for (int k = 50; k < N - 50; k++) sum += next[k];
  // BACK: :[[@LINE-1]]:{{[0-9]+}}: error: the host computes with next[50], {{.*}} [uninitialized-read]
  return sum != N - 200;
}

SCENARIO(bytes) {
  unsigned char *in = calloc(N, 1), *out = calloc(N, 1);
#pragma omp target data map(to : in[0 : N]) if (!faulty)
#pragma omp target map(alloc : in[0 : N]) map(from : out[0 : N])
  for (int k = 0; k < N; k++) out[k] = ((in[k] >> 2) & 7) + 1;
  // BYTES: :[[@LINE-1]]:{{[0-9]+}}: {{error|warning}}: {{.*}} in[{{.*}} [uninitialized-read]
  return out[0] != 1;
}

SCENARIO(nibbles) {
  unsigned char digits[256] = {0}, *text = calloc(N, 1), *out = calloc(N, 1);
#pragma omp target data map(to : digits) if (!faulty)
#pragma omp target map(alloc : digits) map(to : text[0 : N]) map(from : out[0 : N / 2])
  for (int k = 0; k < N / 2; k++) out[k] = digits[text[2 * k]] << 4 | digits[text[(2 * k) + 1]];
  // NIBBLES: :[[@LINE-1]]:{{[0-9]+}}: {{error|warning}}: {{.*}} digits[{{.*}} [uninitialized-read]
  return out[0] != 0;
}

// An unset length sends the kernel far beyond its array, and the program ends there.
SCENARIO(runs_away) {
  unsigned length[1] = {N}, sum = 0;
  int* a = ints(N);
#pragma omp target data map(to : length) if (!faulty)
#pragma omp target map(alloc : length) map(to : a[0 : N]) map(sum)
  for (unsigned k = 0; k < length[0]; k++) sum += a[k];
  // AWAY: error: {{.*}} length[0], {{.*}} [uninitialized-read]
  return sum;
}

SCENARIO(maximum) {
  float *in = calloc(N, sizeof *in), most = -1;
#pragma omp target data map(to : in[0 : N]) if (!faulty)
#pragma omp target map(alloc : in[0 : N]) map(most)
  for (int k = 0; k < N; k++) most = fmaxf(most, in[k]);
  // MAXIMUM: :[[@LINE-1]]:{{[0-9]+}}: error: {{.*}} in[{{.*}} [uninitialized-read]
  return most != 0;
}

// Optimised code loads all of `part` and computes on it. Only the faulty twin keeps such a result.
SCENARIO(chosen) {
  double part[256], out[256];
  int wanted[256];
  for (int k = 0; k < 256; k++) wanted[k] = k < (faulty ? 200 : 40);
#pragma omp target data map(alloc : part) map(to : wanted) map(from : out)
  {
#pragma omp target
    for (int k = 0; k < 40; k++) part[k] = k;
#pragma omp target
    for (int k = 0; k < 256; k++) out[k] = wanted[k] ? (2 * part[k]) + 1 : 0;
    // CHOSEN: :[[@LINE-1]]:{{[0-9]+}}: error: {{.*}} part[{{.*}} [uninitialized-read]
  }
  return out[100] != 0;
}

SCENARIO(first_step) {
  double sum, term = 1 + faulty;
#pragma omp target data map(from : sum)
  for (int step = 0; step < 3; step++) {
#pragma omp target map(sum)
    sum = step == 0 ? term : sum + term;
  }
  return sum != 3;
}

SCENARIO(bit_fields) {
  struct {
    unsigned low : 3, high : 9;
  } flags[300];
#pragma omp target map(from : flags)
  for (int k = 0; k < 300; k++) flags[k].low = k & 7;
  return flags[9].low != 1;
}

// The host copies the unset part along with the rest, and never looks at it.
SCENARIO(only_moved) {
  struct Pair {
    double set, unset;
  } *pairs = malloc(N * sizeof *pairs), *copy = malloc(N * sizeof *copy);
#pragma omp target map(from : pairs[0 : N])
  for (int k = 0; k < N; k++) pairs[k].set = 1;
  double sum = 0;
  for (int k = 0; k < 100; k++) copy[k] = pairs[k];
  for (int k = 0; k < N; k++) sum += pairs[k].set;
  return sum + copy[5].set != N + 1;
}

// With its padding, the byte looks like a word that nothing has set.
SCENARIO(byte_like_poison) {
  struct Cell {
    unsigned char kind;
    double value;
    int owner;
  }* cells = malloc(100 * sizeof *cells);
#pragma omp target map(from : cells[0 : 100])
  for (int k = 0; k < 100; k++) cells[k].kind = 0xa5, cells[k].value = 1, cells[k].owner = 2;
  int sum = 0;
  for (int k = 0; k < 100; k++) sum += cells[k].kind;
  return sum != 100 * 0xa5;
}

SCENARIO(guarded_sum) {
  static double parts[N];
  static int is_set[N];
  double on_device = 0, on_host = 0;
  for (int k = 0; k < N; k++) is_set[k] = k % 100 == 7;
#pragma omp target data map(from : parts) map(to : is_set)
  {
#pragma omp target
    for (int k = 7; k < N; k += 100) parts[k] = 1;
#pragma omp target map(on_device)
    for (int k = 0; k < N; k++)
      if (is_set[k]) on_device += parts[k];
  }
  for (int k = 0; k < N; k++)
    if (is_set[k]) on_host += parts[k];
  return on_device + on_host != 2 * N / 100;
}
