// One test program holds several scenarios, each a faulty program and its correct twin:
//   PROGRAM SCENARIO [faulty]
// A scenario returns 0 if its result is right.
#pragma once

#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct {
  const char* name;
  int (*run)(int faulty);
} scenarios[32];
static int scenario_count;

#define SCENARIO(id)                                             \
  __attribute__((noinline)) static int id(int faulty);           \
  __attribute__((constructor)) static void register_##id(void) { \
    scenarios[scenario_count].name = #id;                        \
    scenarios[scenario_count++].run = id;                        \
  }                                                              \
  static int id(int faulty)

static inline int* ints(int count) { return (int*)calloc(count, sizeof(int)); }

int main(int argc, char** argv) {
  for (int index = 0; argc > 1 && index < scenario_count; index++) {
    if (strcmp(scenarios[index].name, argv[1]) == 0) return !!scenarios[index].run(argc > 2);
  }
  return 99;
}
