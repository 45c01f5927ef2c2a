// new, delete and the standard containers are seen, at the program's own lines; and static
// constructors and destructors may map.
// RUN: %cxx -std=c++17 -g %s -o %t
// RUN: %faulty vector | %check=VECTOR
// RUN: %faulty array | %check=ARRAY
// RUN: %correct vector array exhausted
#include <new>
#include <vector>

#include "scenario.h"

struct Resident {
  int* cells = new int[16]();
  Resident() {
#pragma omp target enter data map(to : cells[0 : 16])
  }
  ~Resident() {
#pragma omp target exit data map(from : cells[0 : 16])
    delete[] cells;
  }
} resident;

SCENARIO(vector) {
  std::vector<int> values(16);
  int* data = values.data();
#pragma omp target enter data map(to : data[0 : 16])
  // VECTOR: :[[@LINE-1]]:1: warning: {{.*}} [freed-while-mapped]
#pragma omp target exit data map(release : data[0 : 16]) if (!faulty)
  values.resize(1000);
  // VECTOR: containers.cpp:[[@LINE-1]]:{{[0-9]+}}: note: its storage was released here, by delete
  return 0;
}

SCENARIO(array) {
  int* data = new (std::align_val_t(64)) int[16]();
  // ARRAY: error: {{.*}} [section-out-of-bounds]
  // ARRAY: containers.cpp:[[@LINE-2]]:{{[0-9]+}}: note: it was allocated here
#pragma omp target data map(to : data[0 : 16 + faulty])
  {
  }
  return 0;
}

SCENARIO(exhausted) {
  try {
    return ::operator new(SIZE_MAX / 4) != nullptr;
  } catch (const std::bad_alloc&) {
    return ::operator new(SIZE_MAX / 4, std::nothrow) != nullptr;
  }
}
