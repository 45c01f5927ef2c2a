// A finding names the program's container, and not the variable of the allocator that has mapped it.
// RUN: %cxx -g -O0 %s -o %t
// RUN: %exact vectors | %check=VECTORS
// RUN: %exact member | %check=MEMBER
// RUN: %exact without_always | %check=ALWAYS
// RUN: %exact own_container | %check=OWN
// RUN: %exact from_function | %check=FUNCTION
// RUN: %exact from_helper | %check=HELPER
// RUN: %exact behind_header | %check=HEADER
// RUN: %exact one_element | %check=ELEMENT
// RUN: %exact two_objects | %check=OBJECTS
// RUN: %cxx -g -O2 %s -o %t
// RUN: %exact vectors | %check=VECTORS
// RUN: %exact member | %check=MEMBER
// RUN: %exact without_always | %check=ALWAYS
// RUN: %exact own_container | %check=OWN
// RUN: %exact from_function | %check=FUNCTION
// RUN: %exact from_helper | %check=HELPER
// RUN: %exact behind_header | %check=HEADER
// RUN: %exact one_element | %check=ELEMENT
// RUN: %exact two_objects | %check=OBJECTS
// RUN: %on_device vectors member without_always own_container from_function from_helper one_element two_objects
// RUN: %on_device behind_header
#include <vector>

#include "scenario.h"

constexpr int kLength = 1000;

template <class T>
struct Mapping {
  using value_type = T;
  T* allocate(size_t n) {
    T* p = std::allocator<T>().allocate(n);
#pragma omp target enter data map(alloc : p[0 : n])
    return p;
  }
  void deallocate(T* p, size_t n) {
#pragma omp target exit data map(delete : p[0 : n])
    std::allocator<T>().deallocate(p, n);
  }
  bool operator==(const Mapping&) const { return true; }
  bool operator!=(const Mapping&) const { return false; }
};
using Vector = std::vector<double, Mapping<double>>;

__attribute__((noinline)) static void fill(double* values, bool fetches) {
#pragma omp target
  for (int i = 0; i < kLength; i++) values[i] = 1.1;
#pragma omp target update from(values[0 : kLength]) if (fetches)
}

SCENARIO(vectors) {
  Vector density(kLength), energy(kLength);
  fill(density.data(), !faulty);
  fill(energy.data(), !faulty);
  // VECTORS: warning: the host reads density[3], which device 0 has since changed [stale-host-read]
  // VECTORS: fix: put target update from(ptr[0:length]) between the end of that kernel and the read; ptr is a pointer to the elements of density
  const volatile double first = density[3] * 2;
  // VECTORS: warning: the host reads energy[4], which device 0 has since changed [stale-host-read]
  return first != energy[4] * 2 || first != 2.2;
}

SCENARIO(without_always) {
  Vector speed(kLength);
  double* values = speed.data();
  if (faulty) {
#pragma omp target map(from : values[0 : kLength])
    values[3] = 1.1;
  } else {
#pragma omp target map(always, from : values[0 : 4])
    for (int i = 0; i < 4; i++) values[i] = 1.1;
  }
  // ALWAYS: error: the host reads speed[3], which
  // ALWAYS: fix: write map(always, from: {{.*}}) on the directive that has copied nothing
  return speed[3] != 1.1;
}

struct Table {
  Vector weights;
  std::vector<Vector> rows;
  Table() : weights(kLength), rows(2) {
    for (int row = 0; row < 2; row++) rows[row].resize(kLength);
  }
};

SCENARIO(member) {
  Table table;
  fill(table.weights.data(), !faulty);
  fill(table.rows[1].data(), !faulty);
  // MEMBER: warning: the host reads weights[3], which
  const volatile double first = table.weights[3] * 2;
  // MEMBER: warning: the host reads rows[row][4], which
  return first != table.rows[1][4] * 2 || first != 2.2;
}

class Field {
 public:
  explicit Field(int length) : length_(length) { values_ = allocator_.allocate(length); }
  ~Field() { allocator_.deallocate(values_, length_); }
  double* data() { return values_; }

 private:
  Mapping<double> allocator_;
  double* values_;
  int length_;
};

SCENARIO(own_container) {
  Field pressure(kLength);
  fill(pressure.data(), !faulty);
  // OWN: warning: the host reads pressure[3], which
  return pressure.data()[3] != 1.1;
}

static double* make_field(int length) {
  double* field = static_cast<double*>(calloc(length, sizeof *field));
#pragma omp target enter data map(to : field[0 : length])
  return field;
}

static void to_device(double* array, int length) {
#pragma omp target enter data map(to : array[0 : length])
}

static int unmap(double* array, int status) {
#pragma omp target exit data map(delete : array[0 : kLength])
  return status;
}

SCENARIO(from_function) {
  double* salt = make_field(kLength);
  fill(salt, !faulty);
  // FUNCTION: warning: the host reads salt[3], which
  // FUNCTION: fix: put target update from(salt[0:length]) between the end of that kernel and the read{{$}}
  return unmap(salt, salt[3] != 1.1);
}

SCENARIO(from_helper) {
  std::vector<double> heat(kLength);
  to_device(heat.data(), kLength);
  fill(heat.data(), !faulty);
  // HELPER: warning: the host reads heat[3], which
  return unmap(heat.data(), heat[3] != 1.1);
}

struct Record {
  double values[kLength];
};

static double* make_record() {
  Record* record = new Record();
#pragma omp target enter data map(to : record[0 : 1])
  return record->values;
}

SCENARIO(behind_header) {
  double* mass = make_record();
  fill(mass, !faulty);
  // HEADER: warning: the host reads {{.*}}mass
  return unmap(mass, mass[3] != 1.1);
}

SCENARIO(one_element) {
  Vector flux(kLength);
  double* volatile kept = flux.data();
  double* out = kept;
  const int count = kLength / 2;
  fill(out, false);
  if (faulty) {
#pragma omp target update from(out[count])
    // Without a statement here, GCC makes one call of the two directives.
    kept = nullptr;
  } else {
#pragma omp target update from(out[ : count])
  }
  // ELEMENT: warning: the host reads flux[3], which
  // ELEMENT: fix: if all elements are meant there, write out[:count] in place of out[count], which is one element and not a section
  return flux[3] != 1.1;
}

struct State {
  explicit State(int length) : u(length), v(length) {}
  Vector u, v;
};

SCENARIO(two_objects) {
  State old(kLength), fresh(kLength);
  fill(old.v.data(), true);
  fill(fresh.v.data(), !faulty);
  // OBJECTS: warning: the host reads fresh.v[3], which
  return fresh.v[3] != old.v[3];
}
