// With no device the summary says so once, and the runtime's answers must not cause findings.
// UNSUPPORTED: device
// RUN: %build
// RUN: %faulty plain --level=data | %check=SUMMARY
// RUN: %if !gcc-without-offloading %{ %faulty global | %check=GLOBAL %}
// RUN: %faulty ask_first | %check=ASKED
// RUN: %correct plain global ask_first ask_for_all associated on_initial_device
#include "scenario.h"

SCENARIO(plain) {
  int value = 0;
  for (int round = 0; round < 3; round++) {
#pragma omp target map(tofrom : value)
    value++;
  }
  return value != 3;
}
// SUMMARY-NOT: host-fallback
// SUMMARY: there is no device, so kernels ran on the host, and level map was applied as if
// SUMMARY-NOT: there is no device
// SUMMARY: mapsan: 0 errors, 0 warnings, 0 notes in 3 constructs ({{.*}}, GCC {{[0-9]+}}, no device)

int resident[64], ordinary[64];
#pragma omp declare target to(resident)

SCENARIO(global) {
#pragma omp target update to(resident)
#pragma omp target data map(to : resident[0 : 8])
#pragma omp target map(tofrom : resident[0 : 64])
  resident[9] = 1;
#pragma omp target update from(resident[8 : 8])
#pragma omp target update from(ordinary) if (faulty)
  // GLOBAL: :[[@LINE-1]]:{{.*}} warning: ordinary is not present on device 0, so this update does nothing [not-present]
  return resident[9] != 1;
}

// The host answers that everything is present, so the map is never made.
SCENARIO(ask_first) {
  int *data = ints(8), *other = ints(8);
  if (!omp_target_is_present(data, omp_get_default_device())) {
#pragma omp target enter data map(to : data[0 : 8])
  }
#pragma omp target
  data[1] = 1;
#pragma omp target exit data map(from : data[0 : 8])
#pragma omp target data map(to : other[0 : 8 + faulty])
  // ASKED: :[[@LINE-1]]:{{.*}} error: other[0:9] {{.*}} [section-out-of-bounds]
  {
  }
  return data[1] != 1;
}

SCENARIO(ask_for_all) {
  int *x = ints(8), *y = ints(8);
  if (!omp_target_is_present(x, omp_get_default_device())) {
#pragma omp target enter data map(to : x[0 : 8], y[0 : 8])
  }
#pragma omp target
  y[1] = x[1] + 1;
#pragma omp target exit data map(from : x[0 : 8], y[0 : 8])
  return y[1] != 1;
}

SCENARIO(associated) {
  int *data = ints(8), device = omp_get_default_device();
  void* block = omp_target_alloc(32, device);
  omp_target_associate_ptr(data, block, 32, 0, device);
#pragma omp target
  data[1] = 1;
#pragma omp target update from(data[0 : 8])
  omp_target_disassociate_ptr(data, device);
  omp_target_free(block, device);
  free(data);
  return 0;
}

// The host's number is 0 here, as that of the first device would be.
SCENARIO(on_initial_device) {
  int *data = ints(200), host_id = omp_get_initial_device();
#pragma omp target device(omp_get_initial_device())
  data[1] = 1;
#pragma omp target data map(to : data[0 : 100])
#pragma omp target map(tofrom : data[0 : 200]) device(host_id)
  data[150] = 1;
  return data[1] + data[150] != 2;
}
