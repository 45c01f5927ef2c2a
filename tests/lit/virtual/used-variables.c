// Only the declare-target variables that a kernel may use change places with their device copies. However it
// reaches one, it works on the device's values.
// REQUIRES: decoder
// DEFINE: %{all} = by_name by_call in_team shifted given attached initialised left_behind by_function_pointer
// RUN: %cc -g -O0 %s -o %t -lm && %on_device %{all} && mapsan --level=map %t unused
// RUN: %cc -g -O2 %s -o %t -lm && %on_device %{all} && mapsan --level=map %t unused
// RUN: %cc -g -O2 -fPIC %s -o %t -lm && %on_device %{all} && mapsan --level=map %t unused
// RUN: %cc -g -O3 -fno-pie -no-pie %s -o %t -lm && %on_device %{all} && mapsan --level=map %t unused
// RUN: %rebuild_c -O2 %s -o %t -lm && %quiet %{all}
#include <math.h>

#include "scenario.h"

enum { N = 100000 };
#pragma omp declare target
// Those in between keep the others far apart.
double first[N], gap1[N], gap2[N], gap3[N], middle[N], gap4[N], gap5[N], gap6[N], last[N];
double* to_last = last;
double* kept;
struct Holder {
  double* data;
} holder;

__attribute__((noinline)) static void set_middle(void) { middle[5] = 1; }
void (*volatile setter)(void) = set_middle;
#pragma omp end declare target

// The kernel has set the element on the device only.
static int wrong(double* element) {
  double on_device = 0;
  const int device = omp_get_default_device();
  double* copy = element;
#pragma omp target data use_device_ptr(copy)
  omp_target_memcpy(&on_device, copy, sizeof on_device, 0, 0, omp_get_initial_device(), device);
  return on_device != 1;
}

SCENARIO(by_name) {
#pragma omp target
  middle[5] = 1;
  return wrong(middle + 5);
}

SCENARIO(by_call) {
#pragma omp target
  set_middle();
  return wrong(middle + 5);
}

SCENARIO(in_team) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 64; i++) middle[i] = 1;
  return wrong(middle + 5);
}

SCENARIO(shifted) {
  long from = 350000 + faulty;
#pragma omp target
  for (long i = from; i < from + from / 5000; i++) middle[i - 350000] = 1;
  return wrong(middle + 5);
}

SCENARIO(given) {
  double* p = middle;
#pragma omp target
  p[5] = 1;
#pragma omp target data use_device_ptr(p)
#pragma omp target is_device_ptr(p)
  p[6] = 1;
  return wrong(middle + 5) || wrong(middle + 6);
}

SCENARIO(attached) {
  holder.data = middle;
#pragma omp target enter data map(to : holder.data[0 : N])
#pragma omp target
  holder.data[5] = 1;
  return wrong(middle + 5);
}

SCENARIO(initialised) {
#pragma omp target
  to_last[5] = 1;
  return wrong(last + 5);
}

SCENARIO(left_behind) {
#pragma omp target
  kept = middle;
#pragma omp target
  kept[5] = 1;
  return wrong(middle + 5);
}

SCENARIO(by_function_pointer) {
#pragma omp target
  setter();
  return wrong(middle + 5);
}

// This shows the host's value to the kernel only if the variable has stayed in its place.
SCENARIO(unused) {
  middle[5] = 7;
  double seen = 0, angle = faulty;
  volatile uintptr_t hidden = ~(uintptr_t)&middle[5];
#pragma omp target teams distribute parallel for
  for (int i = 0; i < 64; i++) first[i] = cos(angle * i);
#pragma omp target map(from : seen)
  seen = *(double*)~hidden;
  return seen != 7 || wrong(first + 5);
}
