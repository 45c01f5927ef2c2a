// Races between the iterations of a loop. One thread must find what several do.
// DEFINE: %{all} = %exact histogram | %check=HISTOGRAM && %exact sum | %check=SUM && \
// DEFINE:   %exact largest | %check=LARGEST && %exact work_array | %check=WORK && \
// DEFINE:   %exact through_pointer | %check=POINTER && %exact dependence | %check=DEPENDENCE && \
// DEFINE:   %exact collapsed | %check=COLLAPSED && %exact bytes | %check=BYTES && \
// DEFINE:   %exact copied | %check=COPIED && %exact late | %check=LATE && \
// DEFINE:   %exact in_variable | %check=VARIABLE && \
// DEFINE:   %exact chosen | %check=CHOSEN && %exact appends | %check=APPENDS && \
// DEFINE:   %exact inner_index | %check=INDEX && %exact stops_early | %check=EARLY && \
// DEFINE:   %quiet histogram sum largest work_array through_pointer dependence collapsed bytes copied \
// DEFINE:     late in_variable same_value own_storage chosen appends inner_index stops_early
// RUN: %rebuild_c -O2 %s -o %t
// RUN: %{all}
// With GCC 14 the fix does not name the operator.
// RUN: %if !gcc-since13 %{ %exact chosen | %check=CHOSEN --check-prefix=LEAST %}
// With one thread, clang's code for this schedule runs only the first iteration.
// RUN: %exact one_by_one | %check=ONE
// RUN: export OMP_NUM_THREADS=1 OMP_NUM_TEAMS=1 && %{all}
// RUN: %rebuild_c -O0 %s -o %t
// RUN: export OMP_NUM_THREADS=3 && %{all}
#include "scenario.h"

enum { N = 200 };

SCENARIO(histogram) {
  int bins[16] = {0};
#pragma omp target teams distribute parallel for
  for (int i = 0; i < N; i++) {
    if (faulty) {
      bins[i % 16]++;
      // HISTOGRAM: races.c:[[@LINE-1]]:{{.*}} error: two iterations of a parallel loop change bins, and nothing orders the two [kernel-race]
      // HISTOGRAM: races.c:[[@LINE-2]]:{{.*}} note: another iteration stores to bins here
      // HISTOGRAM: races.c:[[@LINE-6]]:{{.*}} note: the iterations of this loop may run at the same time
      // HISTOGRAM: fix: put an atomic directive before each update of bins
    } else {
#pragma omp atomic
      bins[i % 16]++;
    }
  }
  return bins[3] != 13;
}

SCENARIO(sum) {
  double total = 0;
  if (faulty) {
#pragma omp target teams distribute parallel for map(total)
    for (int i = 0; i < N; i++) total += 0.5 * i;
    // SUM: races.c:[[@LINE-1]]:{{.*}} error: {{.*}} total, {{.*}} [kernel-race]
    // SUM: fix: add reduction(+: total) to the loop
  } else {
#pragma omp target teams distribute parallel for reduction(+ : total) map(tofrom : total)
    for (int i = 0; i < N; i++) total += 0.5 * i;
  }
  return total != 9950;
}

SCENARIO(largest) {
  int most = 0;
  if (faulty) {
#pragma omp target parallel for map(most)
    for (int i = 0; i < N; i++)
      if (i * 7 % N > most) most = i * 7 % N;
    // LARGEST: error: {{.*}} most{{.*}} [kernel-race]
    // LARGEST: fix: add reduction(max: most) to the loop
  } else {
#pragma omp target parallel for reduction(max : most) map(tofrom : most)
    for (int i = 0; i < N; i++)
      if (i * 7 % N > most) most = i * 7 % N;
  }
  return most != N - 1;
}

#pragma omp declare target
__attribute__((noinline)) static int through(int* work, int value) {
  for (int k = 0; k < 4; k++) work[k] = value + k;
  return work[value % 4];
}
#pragma omp end declare target

SCENARIO(work_array) {
  int work[4] = {0}, out[N];
  if (faulty) {
#pragma omp target teams distribute parallel for map(from : out)
    for (int i = 0; i < N; i++) out[i] = through(work, i);
    // WORK: error: two iterations of a parallel loop store different values in work, {{.*}} [kernel-race]
    // WORK: fix: if each iteration uses work only for itself, add private(work) to the loop
  } else {
#pragma omp target teams distribute parallel for map(from : out) private(work)
    for (int i = 0; i < N; i++) out[i] = through(work, i);
  }
  return out[5] != 6;
}

SCENARIO(through_pointer) {
  int *work = ints(4 * N), out[N];
#pragma omp target teams distribute parallel for map(from : out) map(to : work[0 : 4 * N])
  for (int i = 0; i < N; i++) out[i] = through(work + (faulty ? 0 : 4 * i), i);
  // POINTER: error: {{.*}} work, {{.*}} [kernel-race]
  // POINTER: fix: {{.*}} private(work) would copy only the pointer
  return out[5] != 6;
}

// Only two of the iterations meet, and the one that reads comes first.
SCENARIO(dependence) {
  int* data = ints(N);
#pragma omp target teams distribute parallel for map(data[0 : N])
  for (int i = 0; i < N; i++) {
    const int old = data[i == 41 && faulty ? 42 : i];
    data[i] = old + 1;
    // DEPENDENCE: races.c:[[@LINE-1]]:{{.*}} error: of two iterations of a parallel loop, one reads data and the other changes it
    // DEPENDENCE: races.c:[[@LINE-3]]:{{.*}} note: another iteration reads data here
    // DEPENDENCE: fix: store the new values in a second array
  }
  return data[41] != 1;
}

SCENARIO(collapsed) {
  int* rows = ints(N);
  if (faulty) {
#pragma omp target teams distribute parallel for collapse(3) map(rows[0 : N])
    for (int i = 0; i < 20; i++)
      for (int j = 0; j < 10; j++)
        for (int k = 1; k < 5; k++) rows[10 * i + j] += k;
    // COLLAPSED: error: {{.*}} rows, {{.*}} [kernel-race]
    // COLLAPSED: fix: use collapse(2),
  } else {
#pragma omp target teams distribute parallel for collapse(2) map(rows[0 : N])
    for (int i = 0; i < 20; i++)
      for (int j = 0; j < 10; j++)
        for (int k = 1; k < 5; k++) rows[10 * i + j] += k;
  }
  return rows[7] != 10;
}

SCENARIO(bytes) {
  char letters[N] = {0};
#pragma omp target teams distribute parallel for
  for (int i = 0; i < N; i++) letters[faulty ? i & ~1 : i] = (char)(i + 1);
  // BYTES: error: {{.*}} letters, {{.*}} [kernel-race]
  return letters[9] != 10;
}

SCENARIO(copied) {
  int from[N], to[N + 1];
  for (int i = 0; i < N; i++) from[i] = i + 1;
#pragma omp target teams distribute parallel for map(from : to)
  for (int i = 0; i < N; i += 10) {
    memset(to + i, 0, (10 + faulty) * sizeof(int));
    memcpy(to + i, from + i, 10 * sizeof(int));
  }
  // COPIED: error: {{.*}} to, {{.*}} [kernel-race]
  return to[15] != 16;
}

SCENARIO(late) {
  int* data = ints(N);
#pragma omp target data map(data[0 : N])
  for (int step = 0; step < 300; step++) {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) data[faulty && step == 277 && i == 9 ? 8 : i]++;
  }
  // LATE: error: {{.*}} data{{.*}} [kernel-race]
  return data[8] != 300;
}

int counts[N];
#pragma omp declare target to(counts)

SCENARIO(in_variable) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < N; i++) counts[faulty ? i / 2 : i]++;
  // VARIABLE: error: {{.*}} counts, {{.*}} [kernel-race]
#pragma omp target update from(counts)
  return counts[1] != 1;
}

SCENARIO(one_by_one) {
  int bins[N] = {0};
#pragma omp target teams distribute parallel for schedule(static, 1)
  for (int i = 0; i < N; i++) bins[faulty ? i % 16 : i]++;
  // ONE: error: {{.*}} bins{{.*}} [kernel-race]
  return bins[3] != 1;
}

SCENARIO(chosen) {
  double least[N];
  for (int i = 0; i < N; i++) least[i] = N;
  double value = N;
  if (faulty) {
#pragma omp target parallel for map(value)
    for (int i = 0; i < N; i++) value = least[i] - i < value ? least[i] - i : value;
    // CHOSEN: error: {{.*}} value{{.*}} [kernel-race]
    // LEAST: fix: add reduction(min: value) to the loop
  } else {
#pragma omp target parallel for reduction(min : value) map(tofrom : value)
    for (int i = 0; i < N; i++) value = least[i] - i < value ? least[i] - i : value;
  }
  return value != 1;
}

SCENARIO(appends) {
  int count = 0, places[N];
#pragma omp target teams distribute parallel for map(count) map(from : places)
  for (int i = 0; i < N; i++) {
    if (faulty) {
      places[i] = count++;
      // APPENDS: error: {{.*}} count{{.*}} [kernel-race]
      // APPENDS: fix: put an atomic directive before each update of count, with capture
    } else {
#pragma omp atomic capture
      places[i] = count++;
    }
  }
  return count != N;
}

SCENARIO(inner_index) {
  int* out = ints(N);
#pragma omp target teams distribute map(out[0 : N])
  for (int block = 0; block < 2; block++) {
    int k;
    if (faulty) {
#pragma omp parallel for
      for (int i = 0; i < 4; i++)
        for (k = 0; k < 8; k++) out[32 * block + 8 * i + k] = 1;
      // INDEX: error: {{.*}} k, {{.*}} [kernel-race]
      // INDEX: add private(k) to the loop
    } else {
#pragma omp parallel for private(k)
      for (int i = 0; i < 4; i++)
        for (k = 0; k < 8; k++) out[32 * block + 8 * i + k] = 1;
    }
  }
  return out[63] != 1;
}

SCENARIO(stops_early) {
  int found = 0;
#pragma omp target teams distribute parallel for map(found)
  for (int i = 0; i < N; i++) {
    if (faulty && found) continue;
    if (i % 10 == 3) found = 1;
  }
  // EARLY: warning: {{.*}} one reads found and the other changes it{{.*}} [kernel-race]
  return !found;
}

SCENARIO(same_value) {
  int changed = 0, out[N];
  volatile double factor = 0;
  for (int step = 1; step < 200; step++) {
#pragma omp target teams distribute parallel for map(changed, factor) map(from : out)
    for (int i = 0; i < N; i++) {
      changed = step;
      factor = 2 * step;
      out[i] = (int)factor * i;
    }
  }
  return changed != 199 || out[1] != 398;
}

// A thread may use its own storage again in its next iteration.
SCENARIO(own_storage) {
  enum { kMostThreads = 1024 };
  int *by_number = ints(4 * kMostThreads), out[N];
#pragma omp target map(to : by_number[0 : 4 * kMostThreads]) map(from : out)
#pragma omp parallel
  {
    int on_stack[4], *on_heap = malloc(sizeof on_stack);
#pragma omp for
    for (int i = 0; i < N; i++) {
      int *of_iteration = malloc(sizeof on_stack),
          *pooled = omp_alloc(sizeof on_stack, omp_default_mem_alloc);
      out[i] = through(on_stack, i) + through(on_heap, i) + through(of_iteration, i) +
               through(pooled, i);
      free(of_iteration);
      omp_free(pooled, omp_default_mem_alloc);
    }
    free(on_heap);
#pragma omp for
    for (int i = 0; i < N; i++) out[i] += through(by_number + 4 * omp_get_thread_num(), i);
  }
  return out[5] != 30;
}
