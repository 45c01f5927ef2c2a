// The rules of level data.
// RUN: %build
// RUN: %faulty skipped_to --level=data | %check=TO
// RUN: %faulty skipped_back --level=data | %check=BACK
// RUN: %faulty never_back --level=data | %check=NEVER
// RUN: %faulty overwritten --level=data | %check=OVERWRITTEN
// RUN: %if decoder %{ %faulty flag_not_reset --level=access | %check=FLAG %}
// RUN: %faulty lost --level=data | %check=LOST
// RUN: %faulty global --level=data | %check=GLOBAL
// RUN: %faulty unattached --level=data | %check=UNATTACHED
// RUN: %faulty late --level=data | %check=LATE
// RUN: %correct skipped_to skipped_back never_back overwritten lost global unattached late
// RUN: %correct flag_not_reset shorter_list allocator update_follows in_parts same_result_again
// RUN: %faulty leftover --level=data | %check=LEFTOVER
#include "scenario.h"

SCENARIO(skipped_to) {
  int *data = ints(1000), seen = 0;
#pragma omp target data map(to : data[0 : 1000])
  {
    data[600] = data[602] = 7;
#pragma omp target update to(data[600 : 3]) if (!faulty)
#pragma omp target map(to : data[0 : 1000]) map(from : seen)
    // TO: :[[@LINE-1]]:1: warning: data[0:1000] is not copied because it is already present, but the host has changed data[600:3] [skipped-copy-to]
    seen = data[600];
  }
  return seen != 7;
}

SCENARIO(skipped_back) {
  double level[64] = {0};
#pragma omp target data map(to : level)
  {
#pragma omp target map(from : level)
    // BACK: :[[@LINE-1]]:1: warning: level is not copied back {{.*}} level[8:2] never reaches the host [skipped-copy-back]
    // BACK: :[[@LINE-4]]:1: note: the device's changes were dropped here
    level[8] = level[9] = 0.1;
#pragma omp target update from(level) if (!faulty)
  }
  return level[8] != 0.1;
}

SCENARIO(never_back) {
  int* data = ints(8);
#pragma omp target enter data map(to : data[0 : 8]) if (faulty)
#pragma omp target map(from : data[0 : 8])
  // NEVER: :[[@LINE-1]]:1: warning: {{.*}} [skipped-copy-back]
  data[1] = 1;
  return 0;
}

SCENARIO(overwritten) {
  int* data = ints(8);
#pragma omp target enter data map(to : data[0 : 8])
  data[2] = 5;
#pragma omp target update to(data[2 : 1]) if (!faulty)
#pragma omp target exit data map(from : data[0 : 8])
  // OVERWRITTEN: :[[@LINE-1]]:1: warning: the copy back of data[0:8] overwrites data[2], which only the host has changed [overwritten-host-write]
  return data[2] != 5;
}

// The last kernel stores nothing. Only level access can tell that from storing the same value.
SCENARIO(flag_not_reset) {
  int changed = 0;
#pragma omp target data map(to : changed)
  for (int left = 2; left >= 0; left--) {
    changed = 0;
#pragma omp target update to(changed) if (!faulty)
#pragma omp target map(tofrom : changed)
    if (left > 0) changed = 1;
#pragma omp target update from(changed)
    // FLAG: :[[@LINE-1]]:1: warning: the copy back of changed overwrites {{.*}} [overwritten-host-write]
  }
  return changed;
}

// The copy back overwrites the host's zeros with the end of the earlier list, which nothing reads.
SCENARIO(shorter_list) {
  int* data = ints(1024);
#pragma omp target data map(to : data[0 : 1024])
  for (int count = 1024; count > 0; count -= 1000) {
    memset(data, 0, 1024 * sizeof *data);
#pragma omp target
    for (int k = 0; k < count; k++) data[k] = count;
#pragma omp target update from(data[0 : 1024])
  }
  return data[0] != 24;
}

SCENARIO(lost) {
  int* data = ints(8);
#pragma omp target data map(tofrom : data[0 : 8]) if (!faulty)
#pragma omp target map(to : data[0 : 8])
  // LOST: :[[@LINE-1]]:1: note: the device has changed data[3], which is unmapped without a copy back [lost-device-write]
  data[3] = 1;
  return data[3] != 1;
}

#pragma omp declare target
int factor = 1;
#pragma omp end declare target

SCENARIO(global) {
  int seen = 0;
  factor = 2;
#pragma omp target update to(factor) if (!faulty)
#pragma omp target map(to : factor) map(from : seen)
  // GLOBAL: :[[@LINE-1]]:1: warning: factor is not copied {{.*}} [skipped-copy-to]
  seen = factor;
  return seen != 2;
}

SCENARIO(unattached) {
  struct {
    long count;
    int* samples;
  } track = {4, ints(4)};
#pragma omp target data map(tofrom : track, track.samples[0 : 4]) if (!faulty)
#pragma omp target map(tofrom : track)
  // UNATTACHED: :[[@LINE-1]]:1: note: the pointer track.samples reaches device 0 as a host address{{.*}} [unmapped-pointer]
  track.samples[1] = 3;
  return track.samples[1] != 3;
}

// What the allocator has left in the unused part of an array of numbers is no pointer.
SCENARIO(leftover) {
  struct {
    double* weights;
  } model = {malloc(8 * sizeof(double))};
  int* earlier = ints(4);
  memcpy(&model.weights[4], &earlier, sizeof earlier);
#pragma omp target map(tofrom : model.weights[0 : 8])
  model.weights[0] = 1;
  // LEFTOVER: mapsan: 0 errors, 0 warnings, 0 notes
  return model.weights[0] != 1;
}

SCENARIO(late) {
  int *data = ints(8), seen = 0;
#pragma omp target data map(to : data[0 : 8])
  for (int round = 1; round <= 100; round++) {
    data[0] = faulty && round == 99;
#pragma omp target map(to : data[0 : 8]) map(from : seen)
    // LATE: :[[@LINE-1]]:1: warning: {{.*}} [skipped-copy-to]
    seen = data[0];
  }
  return seen;
}

SCENARIO(allocator) {
  int* data = malloc(128 * sizeof *data);
#pragma omp target enter data map(alloc : data[0 : 128])
  memset(data, 0, 128 * sizeof *data);
#pragma omp target map(tofrom : data[0 : 128])
  for (int k = 0; k < 128; k++) data[k] = k + 1;
#pragma omp target exit data map(from : data[0 : 128])
  return data[127] != 128;
}

SCENARIO(update_follows) {
  int *data = ints(8), seen = 0;
#pragma omp target data map(to : data[0 : 8])
  {
    data[0] = 1;
#pragma omp target data map(to : data[0 : 8])
    {
#pragma omp target update to(data[0 : 8])
#pragma omp target map(from : seen)
      seen = data[0];
    }
  }
  return seen != 1;
}

// Each side works on its own part of one fingerprint's bytes, and sends only that.
SCENARIO(in_parts) {
  int* data = ints(16);
#pragma omp target data map(tofrom : data[0 : 16])
  for (int round = 1; round <= 3; round++) {
    data[0] = round;
#pragma omp target update to(data[0 : 1])
#pragma omp target
    data[8] += data[0];
    data[1] = round;
#pragma omp target update from(data[8 : 1])
#pragma omp target update to(data[1 : 1])
  }
  return data[8] != 6;
}

SCENARIO(same_result_again) {
  int *data = ints(16), wrong = 0;
#pragma omp target data map(to : data[0 : 16])
  for (int round = 0; round < 3; round++) {
    memset(data, 0, 16 * sizeof *data);
#pragma omp target map(tofrom : data[0 : 16])
    for (int k = 0; k < 16; k++) data[k] = k + 1;
#pragma omp target update from(data[0 : 16])
    wrong += data[3] != 4;
  }
  return wrong;
}
