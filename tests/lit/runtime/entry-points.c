// The entry points that no current compiler emits are checked too, each call once.
// RUN: %cc -g %s -o %t
// RUN: mapsan --level=map --trace %t 2>&1 | FileCheck %s
#include <stdint.h>

#define ITEMS int32_t, void**, void**, int64_t*, int64_t*
#define DEPENDS int32_t, void*, int32_t, void*
void __tgt_target_data_begin(int64_t, ITEMS);
void __tgt_target_data_begin_nowait(int64_t, ITEMS, DEPENDS);
void __tgt_target_data_update(int64_t, ITEMS);
void __tgt_target_data_end(int64_t, ITEMS);
void __tgt_target_data_end_nowait(int64_t, ITEMS, DEPENDS);

int main(void) {
  int data[4] = {0};
  void* address = data;
  int64_t size = sizeof data, tofrom = 3, to = 1;
  __tgt_target_data_begin(-1, 1, &address, &address, &size, &tofrom);
  // CHECK: :[[@LINE-1]]:3: trace: enter data on device 0
  // CHECK-NEXT: 16 bytes]: created, count 0 -> 1, copied to the device
  __tgt_target_data_begin_nowait(-1, 1, &address, &address, &size, &tofrom, 0, 0, 0, 0);
  // CHECK-NEXT: trace: enter data
  // CHECK-NEXT: present, count 1 -> 2, not copied: it was already present
  __tgt_target_data_update(-1, 1, &address, &address, &size, &to);
  // CHECK-NEXT: trace: update
  // CHECK-NEXT: present, count stays 2, copied to the device
#pragma omp target nowait map(tofrom : data)
  data[0] = 1;
  // CHECK-NEXT: trace: kernel
  // CHECK-NEXT: data [{{.*}}]: present, count 2 -> 3
  // CHECK-NEXT: trace: end of kernel
  // CHECK-NEXT: released, count 3 -> 2, not copied back: it is still referenced
#pragma omp taskwait
  __tgt_target_data_end_nowait(-1, 1, &address, &address, &size, &tofrom, 0, 0, 0, 0);
  __tgt_target_data_end(-1, 1, &address, &address, &size, &tofrom);
  // CHECK: copied to the host
  // CHECK-NEXT: removed
  // CHECK-NEXT: mapsan: 0 errors, 0 warnings, 0 notes in 6 constructs
  return data[0] != 1;
}
