// Storage must outlast a nowait construct. A dependence holds each task back until it has died.
// RUN: %build
// RUN: %faulty heap | %check=HEAP
// RUN: %faulty frame | %check=FRAME
// RUN: %correct heap frame unmapped_by_pending_task
#include "scenario.h"

static int gate;

static omp_event_handle_t close_gate(void) {
  omp_event_handle_t event;
#pragma omp task detach(event) depend(out : gate)
  {
  }
  return event;
}

static void open_gate(omp_event_handle_t event) {
  omp_fulfill_event(event);
#pragma omp taskwait
}

SCENARIO(heap) {
  int* data = ints(1000);
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    omp_event_handle_t event = close_gate();
#pragma omp target nowait depend(in : gate) map(to : data[0 : 1000])
    // HEAP: :[[@LINE-1]]:1: error: data[0:1000] is gone before this nowait construct has finished with it [pending-transfer]
    data[0] = 1;
    if (faulty) free(data);
    // HEAP: :[[@LINE-1]]:{{[0-9]+}}: note: its storage was released here, by free
    // HEAP-NOT: occurred
    open_gate(event);
  }
  if (!faulty) free(data);
  return 0;
}

__attribute__((noinline)) static void submit(omp_event_handle_t event, int waits) {
  int local[64] = {0};
#pragma omp target nowait depend(in : gate) map(to : local)
  // FRAME: :[[@LINE-1]]:1: error: local is gone {{.*}} [pending-transfer]
  // FRAME: note: its storage died when this call returned
  local[0] = 1;
  if (waits) open_gate(event);
}

SCENARIO(frame) {
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    omp_event_handle_t event = close_gate();
    submit(event, !faulty);
    if (faulty) open_gate(event);
  }
  return 0;
}

SCENARIO(unmapped_by_pending_task) {
  int* data = ints(1000);
#pragma omp target enter data map(to : data[0 : 1000])
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    omp_event_handle_t event = close_gate();
#pragma omp target exit data nowait depend(in : gate) map(delete : data[0 : 1000])
    free(data);
    open_gate(event);
  }
  return 0;
}
