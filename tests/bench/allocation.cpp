// Prints the nanoseconds that one allocation and its release take, with as many threads as OpenMP is
// given: with malloc and free or, given the argument "new", with new[] and delete[].
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>

int main(int argc, char** argv) {
  constexpr int kPairs = 20'000'000;
  const bool with_new = argc > 1 && std::string_view(argv[1]) == "new";
  int offloaded = 0;
#pragma omp target map(from : offloaded)
  offloaded = 1;
  const auto start = std::chrono::steady_clock::now();
#pragma omp parallel
  for (int pair = 0; pair < kPairs; pair++) {
    const std::size_t size = 16 + (pair % 512);
    if (with_new) {
      char* volatile block = new char[size];
      delete[] block;
    } else {
      void* volatile block = std::malloc(size);
      std::free(block);
    }
  }
  const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
  std::printf("%.2f\n", taken.count() / kPairs);
  return offloaded == 1 ? 0 : 1;
}
