// A construct with dependences is judged when it runs, after the tasks that it waits for.
// RUN: %build
// RUN: %faulty mapped_by_task | %check=TASK
// RUN: %faulty chain | %check=CHAIN
// RUN: %faulty pending | %check=PENDING
// RUN: %correct mapped_by_task chain pending private_data many_waiting
#include <unistd.h>

#include "scenario.h"

static int gate;

static omp_event_handle_t close_gate(void) {
  omp_event_handle_t event;
#pragma omp task detach(event) depend(out : gate)
  usleep(1);
  return event;
}

static void open_gate(omp_event_handle_t event) {
  omp_fulfill_event(event);
#pragma omp taskwait
}

SCENARIO(mapped_by_task) {
  int* data = ints(8);
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp task depend(out : gate)
    {
      usleep(20000);
#pragma omp target enter data map(to : data[0 : 8]) if (!faulty)
    }
#pragma omp target update from(data[0 : 8]) depend(in : gate)
    // TASK: :[[@LINE-1]]:{{.*}} warning: data[0:8] is not present {{.*}} [not-present]
  }
#pragma omp target exit data map(release : data[0 : 8])
  return 0;
}

SCENARIO(chain) {
  int *data = ints(200), n = faulty ? 200 : 100;
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp task depend(out : gate)
    usleep(20000);
#pragma omp target enter data map(to : data[0 : 100]) nowait depend(inout : gate)
#pragma omp target map(tofrom : data[0 : n]) nowait depend(inout : gate)
    // CHAIN: :[[@LINE-1]]:{{.*}} error: data[0:200] extends {{.*}} [map-extension]
    data[1] = 1;
#pragma omp target exit data map(from : data[0 : 100]) nowait depend(inout : gate)
  }
  return data[1] != 1;
}

SCENARIO(pending) {
  int* data = ints(1000);
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    omp_event_handle_t event = close_gate();
#pragma omp target enter data map(to : data[0 : 1000]) nowait depend(inout : gate)
    // PENDING: :[[@LINE-1]]:{{.*}} error: data[0:1000] is gone before this nowait construct has finished with it [pending-transfer]
    if (faulty) free(data);
    // PENDING: :[[@LINE-1]]:{{.*}} note: its storage was released here, by free
    open_gate(event);
  }
#pragma omp target exit data map(release : data[0 : 1000])
  return 0;
}

// firstprivate takes its value before the wait.
SCENARIO(private_data) {
  _Alignas(256) int table[4] = {1};
  int seen = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp task depend(out : gate)
    usleep(1000);
#pragma omp target firstprivate(table) map(from : seen) depend(in : gate)
    {
      volatile uintptr_t address = (uintptr_t)table;
      seen = table[0]++ + address % 256;
    }
  }
  return seen != 1 || table[0] != 1;
}

// libgomp stops deferring ordinary tasks when a team has many, but never target tasks.
SCENARIO(many_waiting) {
  int* data = ints(8);
#pragma omp target data map(to : data[0 : 8])
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    omp_event_handle_t event = close_gate();
    usleep(20000);
    for (int round = 0; round < 300; round++) {
#pragma omp task
      usleep(100);
#pragma omp target update to(data[0 : 8]) nowait depend(inout : gate)
    }
    open_gate(event);
  }
  return 0;
}
