#include <stdlib.h>

struct track {
  int count;
  long* samples;
};

int main(void) {
  struct track one = {8, calloc(8, sizeof(long))};
  struct {
    struct track left, right;
  } pair = {{8, calloc(8, sizeof(long))}};
#pragma omp target map(tofrom : one)
  for (int k = 0; k < one.count; k++) one.samples[k] += k;
#pragma omp target map(tofrom : pair.left)
  for (int k = 0; k < pair.left.count; k++) pair.left.samples[k] += k;
}
