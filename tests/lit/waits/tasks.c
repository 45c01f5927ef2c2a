// The hooks on tasks and parallel regions leave their results as they are.
// RUN: %build
// With the libgomp of GCC 11 this one hangs without mapsan.
// RUN: %if !gcc || gcc-since12 %{ %correct loops %}
// RUN: %correct reductions many_variables untied_and_final own_storage
#include "scenario.h"

static int offload(void) {
  int seen = 0;
#pragma omp target map(from : seen) nowait
  seen = 1;
#pragma omp taskwait
  return seen;
}

SCENARIO(loops) {
  _Alignas(128) int table[40] = {[39] = 2};
  int sum = offload(), last = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp taskloop firstprivate(table) lastprivate(last) grainsize(7) reduction(+ : sum)
  for (int k = 0; k < 100; k++) sum += table[39], last = k;
#pragma omp parallel for schedule(dynamic, 3) num_threads(2)
  for (int k = 0; k < 40; k++) table[k] = k;
  return sum != 201 || last != 99 || table[38] != 38;
}

SCENARIO(reductions) {
  int sum = offload();
#pragma omp parallel num_threads(2) reduction(task, + : sum)
  {
#pragma omp task in_reduction(+ : sum) untied
    sum++;
  }
  return sum != 3;
}

SCENARIO(many_variables) {
  int a = offload(), b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, sum = 0;
#pragma omp parallel num_threads(2) if (faulty == 0)
#pragma omp single
  sum = a++ + b++ + c++ + d++ + e++ + f++ + g++ + h++;
  return sum != 36 || h != 9;
}

static int fibonacci(int n) {
  int x = n, y = 0;
  if (n < 2) return n;
#pragma omp task shared(x) untied final(n < 8)
  x = fibonacci(n - 1);
#pragma omp task shared(y) untied
  y = fibonacci(n - 2);
#pragma omp taskwait
  return x + y;
}

SCENARIO(untied_and_final) {
  int result = 0;
#pragma omp parallel num_threads(2)
#pragma omp single
  result = offload(), result += fibonacci(12);
  return result != 145;
}

// One task's storage lies where another's lay.
SCENARIO(own_storage) {
  int results[6] = {0};
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int number = 0; number < 6; number++) {
#pragma omp task
    {
      int local[64] = {0}, *block = ints(64);
#pragma omp target map(tofrom : local, block[0 : 64])
      local[1] = block[1] = number + 1;
      results[number] = local[1] + block[1];
      free(block);
    }
  }
  return results[5] != 12;
}
