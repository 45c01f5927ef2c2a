// A correct program that has its own versions of the libraries that the archive carries, and unwinds through
// mapsan's hooks with its own unwinder.
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <new>
#include <vector>

namespace {

void* wait_for_input(void* descriptor) {
  char byte = 0;
  return read(*static_cast<int*>(descriptor), &byte, 1) < 0 ? descriptor : nullptr;
}

}  // namespace

int main(int count, char** libraries) {
  std::vector<int> values(5000);
  int* data = values.data();
#pragma omp target map(tofrom : data[0 : 5000])
  data[0] = 1;

  for (int index = 1; index < count; ++index) {
    void* library = dlopen(libraries[index], RTLD_NOW);
    std::puts(library && dlsym(library, "is_programs_own") ? "own" : "replaced");
  }

  try {
    values.reserve(PTRDIFF_MAX / 8);
  } catch (const std::bad_alloc&) {
    std::puts("caught");
  }

  std::array<int, 2> ends{};
  pthread_t thread{};
  void* result = nullptr;
  if (pipe(ends.data()) != 0 || pthread_create(&thread, nullptr, wait_for_input, ends.data()) != 0)
    return 1;
  pthread_cancel(thread);
  pthread_join(thread, &result);
  std::puts(result == PTHREAD_CANCELED ? "cancelled" : "returned");
}
