// Two variables of one name, each with a mistake of its own, are not cause and consequence.
// RUN: %build
// RUN: not mapsan --level=access --fail-on=warning %t 2>&1 | FileCheck %s
enum { N = 64 };

__attribute__((noinline)) static int first(void) {
  int x[N] = {0}, seen = 0;
#pragma omp target data map(to : x)
  {
    x[9] = 1;
#pragma omp target map(to : x) map(from : seen)
    seen = x[9];
    // CHECK: same-name.c:[[@LINE-1]]:{{.*}} error: {{.*}} [stale-device-read]
  }
  return seen;
}

__attribute__((noinline)) static int second(void) {
  int x[N] = {0}, seen = 0;
#pragma omp target data map(to : x)
  {
    x[9] = 1;
#pragma omp target map(from : seen)
    seen = x[9];
    // CHECK-NOT: also {{.*}} warning
    // CHECK: {{^[^ ]*}}same-name.c:[[@LINE-2]]:{{.*}} warning: {{.*}} [stale-device-read]
  }
  return seen;
}

int main(void) {
  const int seen = first();
  return seen + second();
}
