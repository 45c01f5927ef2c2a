// The rules of level access that guarded blocks serve.
// REQUIRES: decoder
// RUN: %build
// RUN: %faulty just_after --level=access | %check=AFTER
// RUN: %faulty just_before --level=access | %check=BEFORE
// RUN: %faulty far --level=access | %check=FAR
// RUN: %faulty unmapped --level=access | %check=UNMAPPED
// RUN: %faulty accumulates --level=access | %check=ACCUMULATES
// RUN: %faulty copies --level=access | %check=COPIES
// RUN: %faulty stale --level=access | %check=STALE
// RUN: %faulty skipped --level=access | %check=SKIPPED
// RUN: %faulty resent --level=access | %check=RESENT
// RUN: %faulty large --level=access | %check=LARGE
// RUN: %correct large like_poison next_byte other_lane by_hand one_byte_updated
// RUN: %correct resent same_input just_after just_before far unmapped accumulates copies stale skipped
// RUN: %correct bit_fields written_first threads
#include "scenario.h"

static int touch(long index) {
  int* data = ints(200);
#pragma omp target map(tofrom : data[10 : 101])
  data[index] = 1;
  // AFTER: :[[@LINE-1]]:{{[0-9]+}}: error: the kernel writes data[111], outside the mapped data[10:101] [device-out-of-bounds]
  // AFTER: :[[@LINE-3]]:1: note: data[10:101] was mapped here
  // BEFORE: :[[@LINE-3]]:{{[0-9]+}}: error: the kernel writes data[9], outside
  // FAR: :[[@LINE-4]]:{{[0-9]+}}: error: the kernel writes data[50000000], outside
  return 0;
}

SCENARIO(just_after) { return touch(110 + faulty); }
SCENARIO(just_before) { return touch(10 - faulty); }
SCENARIO(far) { return touch(faulty ? 50000000 : 50); }

SCENARIO(unmapped) {
  int *data = ints(8), *kept[1], seen = 0;
#pragma omp target data map(alloc : kept)
#pragma omp target data map(to : data[0 : 8]) if (!faulty)
  {
#pragma omp target map(to : data[0 : 8])
    kept[0] = data;
#pragma omp target map(from : seen)
    seen = kept[0][2];
    // UNMAPPED: :[[@LINE-1]]:{{[0-9]+}}: error: the kernel reads data[2], after it was unmapped [device-out-of-bounds]
  }
  return seen;
}

SCENARIO(accumulates) {
  int* sum = ints(3000);
#pragma omp target data map(tofrom : sum[0 : 3000]) if (!faulty)
#pragma omp target teams distribute parallel for map(from : sum[0 : 3000])
  for (int k = 0; k < 3000; k++) sum[k] += k;
  // ACCUMULATES: :[[@LINE-1]]:{{[0-9]+}}: error: the kernel computes with sum[{{[0-9]+}}], which nothing has written on the device [uninitialized-read]
  return sum[5] != 5;
}

SCENARIO(copies) {
  int *in = ints(64), seen = 0;
#pragma omp target data map(to : in[0 : 64]) if (!faulty)
#pragma omp target map(alloc : in[0 : 64]) map(from : seen)
  seen = in[20];
  // COPIES: :[[@LINE-1]]:{{[0-9]+}}: warning: the kernel reads in[20], which nothing {{.*}} [uninitialized-read]
  return seen;
}

SCENARIO(stale) {
  int *load = ints(4000), sum = 0;
#pragma omp target data map(to : load[0 : 4000])
  {
    load[3000] = 1;
#pragma omp target map(tofrom : sum)
    for (int k = 0; k < 3000 + faulty; k++) sum += load[k];
    // STALE: :[[@LINE-1]]:{{[0-9]+}}: warning: the kernel reads load[3000], which the host has since changed [stale-device-read]
    // STALE: :[[@LINE-3]]:1: note: the kernel was launched here
  }
  return sum;
}

SCENARIO(skipped) {
  int *load = ints(8), seen = 0;
#pragma omp target data map(to : load[0 : 8])
  {
    load[1] = faulty;
#pragma omp target map(to : load[0 : 8]) map(from : seen)
    seen = load[1];
    // SKIPPED: :[[@LINE-1]]:{{[0-9]+}}: error: {{.*}} [stale-device-read]
    // SKIPPED: note: this copied nothing
    // SKIPPED: note: {{.*}} so a kernel reads old values [skipped-copy-to]
  }
  return seen;
}

SCENARIO(bit_fields) {
  struct flags {
    unsigned low : 3, high : 5;
    char letter;
    double unset[3];
  } first, second;
#pragma omp target map(from : first, second)
  {
    volatile struct flags* view = &first;
    view->low = 2;
    view->high = 1;
    second = first;
  }
  return second.low != 2;
}

SCENARIO(written_first) {
  int *work = ints(2000), sum = 0;
#pragma omp target data map(to : work[0 : 2000])
  {
    for (int k = 0; k < 2000; k++) work[k] = -1;
#pragma omp target parallel map(tofrom : sum)
    {
#pragma omp for
      for (int k = 0; k < 2000; k++) work[k] = 0;
#pragma omp for reduction(+ : sum)
      for (int k = 0; k < 2000; k++) sum += work[1999 - k];
    }
  }
  return sum;
}

SCENARIO(threads) {
  int count = 0;
#pragma omp target parallel for num_threads(8) map(tofrom : count)
  for (int k = 0; k < 8000; k++) {
#pragma omp atomic
    count++;
  }
  return count != 8000;
}

SCENARIO(resent) {
  int *data = ints(8), seen = 0;
#pragma omp target data map(tofrom : data[0 : 8]) if (!faulty)
#pragma omp target map(to : data[0 : 8])
  data[2] = 1;
#pragma omp target map(to : data[0 : 8]) map(from : seen)
  seen = data[2];
  // RESENT: :[[@LINE-1]]:{{[0-9]+}}: warning: the kernel is sent, and reads, the host's data[2]{{.*}} [stale-host-read]
  return seen != 1;
}

SCENARIO(same_input) {
  int *data = ints(8), seen = 0;
  for (volatile int round = 0; round < 3; round++) {
#pragma omp target map(to : data[0 : 8]) map(tofrom : seen)
    seen += ++data[2];
  }
  return seen != 3;
}

SCENARIO(large) {
  int *data = ints(5000000), seen = 0;
#pragma omp target data map(to : data[0 : 5000000])
  {
    data[4000000] = data[4000002] = 1;
#pragma omp target map(from : seen)
    seen = data[4000001 + faulty];
    // LARGE: :[[@LINE-1]]:{{[0-9]+}}: warning: the kernel reads data[4000002], which the host has since changed
  }
  return seen;
}

SCENARIO(like_poison) {
  unsigned char cells[256][4];
  int sum = 0;
#pragma omp target map(from : cells) map(tofrom : sum)
  {
    for (int k = 0; k < 256; k++) ((volatile unsigned char*)cells[k])[0] = k;
    for (int k = 0; k < 256; k++) sum += ((volatile unsigned char*)cells[k])[0];
  }
  return sum != 255 * 128;
}

SCENARIO(next_byte) {
  _Alignas(4) char flags[8] = {0};
  int seen = 0;
#pragma omp target data map(to : flags)
  {
    flags[0] = 1;
#pragma omp target map(from : seen)
    memcpy(&seen, flags + 1, sizeof seen), seen += ((volatile char*)flags)[1];
  }
  return seen;
}

SCENARIO(other_lane) {
  int *pairs = ints(256), sum = 0;
#pragma omp target data map(to : pairs[0 : 256])
  {
    for (int k = 0; k < 128; k++) pairs[2 * k + 1] = 1;
#pragma omp target simd reduction(+ : sum) map(tofrom : sum)
    for (int k = 0; k < 128; k++) sum += pairs[2 * k];
  }
  return sum;
}

SCENARIO(by_hand) {
  int *data = ints(8), zeros[8] = {0}, seen = 0, *copy = data;
#pragma omp target data map(to : data[0 : 8])
  {
#pragma omp target data use_device_ptr(copy)
    {
      data[1] = 1;
      omp_target_memcpy(copy, zeros, sizeof zeros, 0, 0, 0, omp_get_initial_device());
    }
#pragma omp target map(from : seen)
    seen = data[1];
  }
  return seen;
}

SCENARIO(one_byte_updated) {
  int word = 0, seen = 0;
  char* bytes = (char*)&word;
#pragma omp target data map(to : word)
  {
#pragma omp target map(alloc : word)
    word = 0x01010101;
    bytes[1] = 3;
#pragma omp target update to(bytes[1 : 1])
#pragma omp target map(alloc : word) map(from : seen)
    seen = word;
  }
  return seen != 0x01010301;
}
