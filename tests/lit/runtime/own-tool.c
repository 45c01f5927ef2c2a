// A program's own OMPT tool sees the same events with mapsan as without.
// REQUIRES: since19
// RUN: %build
// RUN: %correct counted
// RUN: %faulty counted --level=data | %check=FOUND
#include <omp-tools.h>

#include "scenario.h"

static int operations;

static void on_operation(void) { operations++; }

static int initialize(ompt_function_lookup_t lookup, int device, ompt_data_t* data) {
  ((ompt_set_callback_t)lookup("ompt_set_callback"))(ompt_callback_target_data_op_emi,
                                                     on_operation);
  return 1;
}

static void finalize(ompt_data_t* data) {}

ompt_start_tool_result_t* ompt_start_tool(unsigned version, const char* runtime) {
  static ompt_start_tool_result_t tool = {initialize, finalize};
  return &tool;
}

SCENARIO(counted) {
  int data[8] = {0};
#pragma omp target map(to : data)
  // FOUND: :[[@LINE-1]]:1: note: {{.*}} [lost-device-write]
  data[0] = faulty;
  printf("%d\n", operations);
  return operations == 0;
}
