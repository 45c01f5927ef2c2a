// What orders the accesses of a kernel, and what does not.
// DEFINE: %{all} = %exact barrier | %check=BARRIER && %exact between_teams | %check=TEAMS && \
// DEFINE:   %exact repeated | %check=REPEATED && %exact no_distribute | %check=DISTRIBUTE && \
// DEFINE:   %exact critical | %check=CRITICAL && %exact two_names | %check=NAMES && \
// DEFINE:   %exact ordered | %check=ORDERED && %exact inner_reduction | %check=INNER && \
// DEFINE:   %exact teams_array | %check=ARRAY && %exact sections | %check=SECTIONS && \
// DEFINE:   %exact peeks | %check=PEEKS && \
// DEFINE:   %quiet barrier between_teams repeated no_distribute critical two_names ordered \
// DEFINE:     inner_reduction teams_array sections peeks by_numbers tickets one_thread clauses tasks
// RUN: %rebuild_c -O2 %s -o %t
// RUN: %{all}
// RUN: %exact by_numbers | %check=NUMBERS
// RUN: %exact tasks | %check=TASKS
// RUN: %exact lanes | %check=LANES
// RUN: %exact combined_lanes | %check=COMBINED --implicit-check-not="simd loops"
// RUN: export OMP_NUM_THREADS=1 OMP_NUM_TEAMS=1 && %{all}
// RUN: %exact by_numbers | %check=ALONE
// RUN: %rebuild_c -O0 %s -o %t
// RUN: export OMP_NUM_THREADS=3 && %{all}
#include "scenario.h"

enum { N = 120 };

SCENARIO(barrier) {
  int first[N] = {0}, second[N] = {0}, third[N] = {0};
#pragma omp target parallel
  {
#pragma omp for schedule(static) nowait
    for (int i = 0; i < N; i++) first[i] = i + 1;
    // The same iteration goes to the same thread.
#pragma omp for schedule(static) nowait
    for (int i = 0; i < N; i++) second[i] = first[i];
    if (!faulty) {
#pragma omp barrier
    }
#pragma omp for
    for (int i = 0; i < N; i++) third[i] = second[N - 1 - i];
  }
  // BARRIER: error: {{.*}} second {{.*}} [kernel-race]
  // BARRIER: fix: {{.*}}put a barrier between them, or remove the nowait clause
  return third[0] != N;
}

SCENARIO(between_teams) {
  int first[N] = {0}, second[N] = {0};
#pragma omp target teams
  {
#pragma omp distribute parallel for dist_schedule(static)
    for (int i = 0; i < N; i++) first[i] = i + 1;
#pragma omp distribute parallel for dist_schedule(static)
    for (int i = 0; i < N; i++) second[i] = first[faulty ? N - 1 - i : i];
  }
  // TEAMS: error: {{.*}} first {{.*}} [kernel-race]
  // TEAMS: fix: {{.*}}put them in separate kernels, since teams cannot wait for each other
  return second[0] != 1;
}

SCENARIO(repeated) {
  int count = 0, flag = 0;
#pragma omp target parallel map(count, flag)
  {
    flag = 1;
    if (faulty) {
      count++;
    } else {
#pragma omp single
      count++;
#pragma omp master
      count++;
#pragma omp master
      count++;
    }
  }
  // REPEATED: error: {{.*}} threads of a kernel{{.*}} count{{.*}} [kernel-race]
  // REPEATED: fix: every thread runs this code
  return count != 3 || flag != 1;
}

SCENARIO(no_distribute) {
  int data[N] = {0};
#pragma omp target teams num_teams(1 + faulty)
#pragma omp parallel for
  for (int i = 0; i < N; i++) data[i]++;
  // DISTRIBUTE: error: {{.*}} teams of a kernel{{.*}} data{{.*}} [kernel-race]
  // DISTRIBUTE: fix: {{.*}} add distribute to its loop
  return data[3] != 1;
}

SCENARIO(critical) {
  int count = 0;
#pragma omp target teams distribute parallel for map(count) num_teams(1 + faulty)
  for (int i = 0; i < N; i++) {
#pragma omp critical
    count++;
  }
  // CRITICAL: error: {{.*}} count, and their lock or critical construct does not hold between teams [kernel-race]
  return count != N;
}

SCENARIO(two_names) {
  int counts[2] = {0};
#pragma omp target parallel for
  for (int i = 0; i < N; i++) {
#pragma omp critical(one)
    counts[0]++;
#pragma omp critical(other)
    counts[!faulty]++;
  }
  // NAMES: error: {{.*}} counts{{.*}} [kernel-race]
  // NAMES: fix: {{.*}} the same lock or critical name
  return counts[1] != N;
}

SCENARIO(ordered) {
  int own[N] = {0}, sums[N] = {0}, count = 0;
#pragma omp target parallel for ordered map(count)
  for (int i = 1; i < N; i++) {
    own[i] = i;
#pragma omp ordered
    sums[i] = sums[i - 1] + own[i - 1];
    if (faulty) count++;
  }
  // ORDERED: error: {{.*}} count, {{.*}} [kernel-race]
  return sums[5] != 10;
}

SCENARIO(inner_reduction) {
  int totals[4] = {0};
#pragma omp target teams distribute
  for (int block = 0; block < 4; block++) {
    int* total = &totals[faulty ? 0 : block];
#pragma omp parallel for reduction(+ : total[0 : 1])
    for (int i = 0; i < N; i++) total[0]++;
  }
  // INNER: error: {{.*}} totals{{.*}} [kernel-race]
  // INNER: fix: name totals in a reduction clause of the teams construct
  return totals[3] != N;
}

// It is private to a team, and shared by that team's threads.
SCENARIO(teams_array) {
  int out[4] = {0};
#pragma omp target teams distribute
  for (int block = 0; block < 4; block++) {
    int tile[N] = {0};
#pragma omp parallel for
    for (int i = 0; i < N; i++) tile[faulty ? i / 2 : i] = block + i;
    out[block] = tile[7];
  }
  // ARRAY: error: {{.*}} store different values in tile, {{.*}} [kernel-race]
  return out[3] != 10;
}

SCENARIO(sections) {
  int out[2] = {0};
#pragma omp target parallel
#pragma omp sections
  {
#pragma omp section
    out[0] = 1;
#pragma omp section
    out[!faulty] = 2;
  }
  // SECTIONS: error: {{.*}} out, {{.*}} [kernel-race]
  return out[0] != 1;
}

SCENARIO(peeks) {
  int count = 0;
#pragma omp target teams distribute parallel for map(count)
  for (int i = 0; i < N; i++) {
    if (faulty && count > 2 * N) continue;
#pragma omp atomic
    count++;
  }
  // PEEKS: warning: {{.*}} one reads count and the other changes it{{.*}} [kernel-race]
  return count != N;
}

// Only real threads can show this one.
SCENARIO(by_numbers) {
  int out[64] = {0};
#pragma omp target parallel num_threads(omp_get_max_threads())
  {
    const int own = omp_get_thread_num(), next = (own + 1) % omp_get_num_threads();
    out[own] = own + 1;
    if (!faulty) {
#pragma omp barrier
    }
    out[32 + own] = out[next];
  }
  // NUMBERS: error: of two threads of a kernel, one reads out and the other changes it{{.*}} [kernel-race]
#pragma omp target parallel
  out[omp_get_thread_num() % 32] = 0;
  // ALONE: unchecked: races between the threads or teams of kernels that use their numbers
  return out[32] == 0;
}

SCENARIO(tickets) {
  int data[N] = {0}, next = 0;
#pragma omp target parallel map(next)
  for (;;) {
    int own;
#pragma omp atomic capture
    own = next++;
    if (own >= N) break;
    data[own]++;
  }
  return data[9] != 1;
}

SCENARIO(one_thread) {
  int count = 0;
#pragma omp target parallel for map(count) num_threads(1)
  for (int i = 0; i < N; i++) count++;
#pragma omp target parallel for map(count) if (parallel : faulty)
  for (int i = 0; i < N; i++) count++;
#pragma omp target teams distribute parallel for map(count) num_teams(1) thread_limit(1)
  for (int i = 0; i < N; i++) count++;
#pragma omp target simd map(count)
  for (int i = 0; i < N; i++) count++;
  return count != 4 * N;
}

SCENARIO(clauses) {
  int last = 0, step = 0, bins[4] = {0}, seen[N] = {0}, start[2] = {1, 2};
#pragma omp target teams distribute parallel for simd lastprivate(last) reduction(+ : bins) \
    firstprivate(start) map(last)
  for (int i = 0; i < N; i++) bins[i % 4]++, last = i + start[i % 2];
#pragma omp target parallel map(step)
  for (int round = 0; round < 3; round++) {
    int own;
#pragma omp single copyprivate(own)
    own = step;
#pragma omp for schedule(dynamic, 7) reduction(+ : step)
    for (int i = 0; i < N; i++) seen[i] += own, step++;
  }
  return last != N + 1 || bins[1] != N / 4 || seen[5] != 3 * N;
}

SCENARIO(tasks) {
  int count[1] = {0};
#pragma omp target parallel
#pragma omp single
  for (int i = 0; i < N; i++) {
#pragma omp task depend(inout : count[0])
    count[0]++;
  }
  // TASKS: unchecked: races in the tasks, scans and doacross loops of kernels
  return count[0] != N;
}

SCENARIO(lanes) {
  int a[4][N];
#pragma omp target teams distribute map(from : a)
  for (int i = 0; i < 4; i++) {
#pragma omp simd
    for (int j = 0; j < N; j++) a[i][j] = i + j;
  }
  // LANES: unchecked: races between the iterations of simd loops in kernels
  return a[1][2] != 3;
}

SCENARIO(combined_lanes) {
  int a[N];
#pragma omp target teams distribute parallel for simd map(from : a)
  for (int i = 0; i < N; i++) a[i] = i;
#pragma omp target parallel for simd schedule(dynamic, 8) map(a)
  for (int i = 0; i < N; i++) a[i]++;
#pragma omp target teams distribute simd map(a)
  for (int i = 0; i < N; i++) a[i]--;
  // COMBINED: mapsan: 0 errors
  return a[3] != 3;
}
