// Without -g a finding gives function and offset, and says how to get more.
// RUN: %cc %s -o %t
// RUN: not mapsan --level=map %t 2>&1 | FileCheck %s
// CHECK: .tmp(main+0x{{[0-9a-f]+}}): error: map item 1 reaches outside its mapping
// CHECK: .tmp(main+0x{{[0-9a-f]+}}): note: the storage at 0x{{[0-9a-f]+}} was mapped here
// CHECK: compile with -g
int main(void) {
  int data[8] = {0};
#pragma omp target data map(to : data[0 : 4])
  {
#pragma omp target update to(data)
  }
  return 0;
}
