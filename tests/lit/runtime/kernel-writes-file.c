// A kernel's output works on device memory, and leaves the kernel's accesses to other pages checked.
// RUN: %build -fno-builtin
// RUN: %correct writes prints
// RUN: %if decoder %{ %faulty prints --level=access | %check=PRINTS %}
#include <unistd.h>

#include "scenario.h"

SCENARIO(writes) {
  char text[] = "hello\n";
  long written = 0;
#pragma omp target map(to : text) map(from : written)
  written = write(1, text, 6);
  return written != 6;
}

// Without a buffer, the C library hands the mapped text itself to the system.
SCENARIO(prints) {
  char first[] = "from printf", second[] = "from puts", third[] = "from fwrite\n";
  int *numbers = ints(2000), good = 0;
  // In disguise, as a kernel has no stream of its own.
  const intptr_t out = (intptr_t)stdout ^ 1L << 62;
  setvbuf(stdout, NULL, _IONBF, 0);
#pragma omp target map(to : first, second, third, numbers[0 : 1500]) map(from : good)
  {
    good = printf("%s\n", first) == 12 && puts(second) >= 0 &&
           fwrite(third, 1, 12, (FILE*)(out ^ 1L << 62)) == 12;
    // PRINTS: :[[@LINE+1]]:{{.*}} error: {{.*}}numbers[1500]{{.*}} [device-out-of-bounds]
    numbers[1499 + faulty] = 1;
  }
  return !good;
}
