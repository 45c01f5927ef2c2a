// A runtime that arrives with an RTLD_LOCAL library, as with a Python extension, is found.
// RUN: %cc -g -shared -fPIC -DLIBRARY %s -o %t.so
// RUN: clang %s -o %t
// RUN: mapsan --level=map %t %t.so 2>&1 | FileCheck %s
#ifdef LIBRARY
int work(void) {
  int data[4] = {0};
#pragma omp target map(tofrom : data)
  data[0] = 1;
#pragma omp target update to(data)
  // CHECK: :[[@LINE-1]]:1: warning: data is not present
  // CHECK: mapsan: 0 errors, 1 warning, 0 notes in 2 constructs
  return data[0] != 1;
}
#else
#include <dlfcn.h>

int main(int argc, char** argv) {
  return ((int (*)(void))dlsym(dlopen(argv[1], RTLD_NOW | RTLD_LOCAL), "work"))();
}
#endif
