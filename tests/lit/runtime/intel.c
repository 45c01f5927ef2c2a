// Intel's runtime is known by a routine of its own. Its rules are not public, and the summary says so.
// REQUIRES: llvm22
// RUN: %S/Inputs/stand-in.sh %t.runtime libomptarget.so -DINTEL
// RUN: %cc -g %s @%t.runtime -o %t
// RUN: mapsan --level=data %t 2>&1 | FileCheck %s
// RUN: not mapsan --strict %t
// CHECK: mapsan: unchecked: what Intel's libomptarget does differently from LLVM 22
// CHECK: 0 errors, 0 warnings, 0 notes in 1 construct (level data, Intel's libomptarget, cpu)
int main(void) {
  int done = 0;
#pragma omp target map(from : done)
  done = 1;
  return !done;
}
