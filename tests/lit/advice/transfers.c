// --transfers, with needless-copy and needless-allocation. The correct twin follows the advice.
// REQUIRES: device
// RUN: %build
// RUN: %faulty input --level=data --transfers | %check=INPUT
// RUN: %faulty loop --level=data --transfers | %check=LOOP
// RUN: %faulty resent --level=data --transfers | %check=RESENT
// RUN: %faulty halo --level=data --transfers | %check=HALO
// RUN: %faulty overwritten --level=data --transfers | %check=OVERWRITTEN
// RUN: %faulty unused --transfers | %check=UNUSED
// RUN: for each in input loop resent halo overwritten unused reset through_pointer; do mapsan --level=data --transfers %t $each || echo failed needless-; done 2>&1 | not grep needless-
// RUN: %if decoder && (virtual || !gcc) %{ %faulty output --level=access --transfers | %check=OUTPUT %}
// RUN: %if decoder && (virtual || !gcc) %{ %faulty never_read --level=access --transfers | %check=UNREAD %}
// RUN: %if decoder && (virtual || !gcc) %{ for each in output never_read interior input; do mapsan --level=access --transfers %t $each || echo failed needless-; done 2>&1 | not grep needless- %}
#include "scenario.h"

enum { N = 4096 };

static int* counting(void) {
  int* a = ints(N);
  for (int k = 0; k < N; k++) a[k] = k + 1;
  return a;
}

SCENARIO(input) {
  int *in = counting(), sum = 0;
  if (faulty) {
#pragma omp target map(tofrom : in[0 : N], sum)
    // INPUT: :[[@LINE-1]]:{{.*}} note: in{{.*}} is copied to the host 1 time, and 16384 of 16384 bytes are needless: the host already has those values [needless-copy]
    // INPUT: fix: write map(to: in{{.*}}); that saves 16384 bytes
    // INPUT: mapsan: 4 copies of 32.8 kB in all, of which 16.4 kB are needless
    // INPUT: 16.4 kB - 1 {{[0-9.]+}} to in
    // INPUT: 16.4 kB 16.4 kB 1 {{[0-9.]+}} from in
    sum = in[5];
  } else {
#pragma omp target map(to : in[0 : N]) map(from : sum)
    sum = in[5];
  }
  return sum != 6;
}

SCENARIO(loop) {
  int* u = counting();
#pragma omp target data map(tofrom : u[0 : N]) if (!faulty)
  for (int step = 0; step < 100; step++) {
#pragma omp target map(tofrom : u[0 : N])
    // LOOP: :[[@LINE-1]]:{{.*}} note: u{{.*}} is copied to the device 100 times, and 1622016 of 1638400 bytes are needless: the device had those values when it was last unmapped [needless-copy]
    // LOOP: fix: map u{{.*}} once, with target data
    // LOOP: note: u{{.*}} is mapped 100 times here, and had been mapped and unmapped before [needless-allocation]
    for (int k = 0; k < N; k++) u[k]++;
  }
  return u[0] != 101;
}

SCENARIO(resent) {
  int *table = counting(), sum = 0;
#pragma omp target data map(to : table[0 : N])
  for (int step = 0; step < 4; step++) {
    for (int k = 0; step == 2 && k < N; k++) table[k]++;
#pragma omp target update to(table[0 : N]) if (faulty || step == 2)
    // RESENT: :[[@LINE-1]]:{{.*}} note: {{.*}} 4 times, and 49152 of 65536 bytes are needless: the device already has those values
    // RESENT: only when it has changed
#pragma omp target map(tofrom : sum)
    sum += table[0];
  }
  return sum != 6;
}

SCENARIO(halo) {
  int *u = counting(), sum = 0;
#pragma omp target data map(to : u[0 : N])
  for (int step = 0; step < 3; step++) {
#pragma omp target map(tofrom : sum)
    sum += u[0];
    u[0] = u[1] = u[N - 1] = -1 - step * 0x01010101;
    if (faulty) {
#pragma omp target update to(u[0 : N])
      // HALO: :[[@LINE-1]]:{{.*}} note: {{.*}} 49116 of 49152 bytes are needless: only a small part had changed, which the first time was u[0:2], u[4095]
      // HALO: fix: copy only the sections that change each time, with target update to(...);
    } else {
#pragma omp target update to(u[0 : 2])
#pragma omp target update to(u[N - 1 : 1])
    }
  }
  return 0;
}

SCENARIO(overwritten) {
  int *u = counting(), seen = 0;
#pragma omp target enter data map(to : u[0 : N]) if (faulty)
  // OVERWRITTEN: :[[@LINE-1]]:{{.*}} note: {{.*}} no kernel uses it before it is overwritten or unmapped [needless-copy]
  // OVERWRITTEN: fix: write map(alloc: u
#pragma omp target enter data map(alloc : u[0 : N]) if (!faulty)
  for (int k = 0; k < N; k++) u[k] = -k - 1;
#pragma omp target update to(u[0 : N])
#pragma omp target map(from : seen)
  seen = u[1];
#pragma omp target exit data map(release : u[0 : N])
  return seen != -2;
}

SCENARIO(unused) {
  int *spare = ints(N), seen = 0;
#pragma omp target data map(alloc : spare[0 : N]) if (faulty)
  // UNUSED: :[[@LINE-1]]:{{.*}} note: spare{{.*}} is mapped, but no kernel uses it [needless-allocation]
#pragma omp target map(from : seen)
  seen = 1;
  return seen != 1;
}

// The same values go to the device each time, but a kernel has overwritten them.
SCENARIO(reset) {
  int *u = counting(), sum = 0;
#pragma omp target data map(alloc : u[0 : N])
  for (int step = 0; step < 3; step++) {
#pragma omp target update to(u[0 : N])
#pragma omp target map(tofrom : sum)
    for (int k = 0; k < N; k++) sum += u[k]--;
  }
  return sum != 3 * N * (N + 1) / 2;
}

SCENARIO(through_pointer) {
  struct {
    int* values;
  } holder = {counting()};
  int seen = 0;
#pragma omp target data map(to : holder, holder.values[0 : N])
#pragma omp target map(from : seen) map(alloc : holder)
  seen = holder.values[2];
  return seen != 3;
}

SCENARIO(output) {
  int* out = counting();
  if (faulty) {
#pragma omp target map(tofrom : out[0 : N])
    // OUTPUT: :[[@LINE-1]]:{{.*}} note: out{{.*}} is copied to the device {{.*}} no kernel was seen to read those values [needless-copy]
    // OUTPUT: fix: write map(from: out
    for (int k = 0; k < N; k++) out[k] = 2;
  } else {
#pragma omp target map(from : out[0 : N])
    for (int k = 0; k < N; k++) out[k] = 2;
  }
  return ((volatile int*)out)[1000] != 2;
}

// The kernel reads nothing, but the copy back needs the first element.
SCENARIO(interior) {
  int* out = counting();
#pragma omp target map(tofrom : out[0 : N])
  for (int k = 1; k < N; k++) out[k] = -k;
  return ((volatile int*)out)[0] != 1;
}

SCENARIO(never_read) {
  int* u = counting();
#pragma omp target data map(to : u[0 : N])
  for (int step = 0; step < 3; step++) {
#pragma omp target
    for (int k = 0; k < N; k++) u[k]++;
#pragma omp target update from(u[0 : N]) if (faulty || step == 2)
    // UNREAD: :[[@LINE-1]]:{{.*}} note: {{.*}} 3 times, and 32768 of 49152 bytes are needless: the host never reads those values
  }
  return ((volatile int*)u)[1000] != 1004;
}
