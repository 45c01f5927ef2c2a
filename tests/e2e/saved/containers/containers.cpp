// The baseline and the suppressions beside this file were saved by the release that called both vectors p.
#include <cstdio>
#include <vector>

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
};

int main(int argc, char**) {
  std::vector<double, Mapping<double>> scratch(1000), energy(1000);
  double *first = scratch.data(), *second = energy.data();
#pragma omp target
  for (int i = 0; i < 1000; i++) first[i] = second[i] = 1.1;
  std::printf("%g\n", scratch[0]);
  if (argc > 1) std::printf("%g\n", energy[0]);
}
