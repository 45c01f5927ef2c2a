// --trace=VARIABLE shows that variable alone.
// RUN: %build
// RUN: mapsan --level=map --trace=kept %t 2>&1 | FileCheck %s --implicit-check-not=other
int main(void) {
  int kept[4] = {0}, other[4] = {0};
#pragma omp target data map(to : kept, other)
  // CHECK: :[[@LINE-1]]:1: trace: enter data on device 0
  // CHECK-NEXT: kept [0x{{.*}}, 16 bytes]: created, count 0 -> 1, copied to the device
  {
#pragma omp target update to(other)
  }
  // CHECK-NEXT: trace: exit data
  return 0;
}
