#pragma once

#include <link.h>

#include <cstdint>

// Finds the loaded file that holds an address, without a lock and without allocating.
namespace mapsan {

struct FoundModule {
  // Null if there is none.
  const link_map* map = nullptr;
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
};

FoundModule search_modules(const void* address);
// What that does before glibc 2.35, which has no routine for it. Such a search also finds a module that another
// thread has not finished loading.
FoundModule search_loaders_list(const void* address);
bool finds_unfinished_modules();

// One must exist while a library is closed, since the loader then frees parts of its list.
class LibraryCloses {
 public:
  LibraryCloses();
  ~LibraryCloses();
  // The other threads are gone.
  static void after_fork_in_child();
  LibraryCloses(const LibraryCloses&) = delete;
  LibraryCloses& operator=(const LibraryCloses&) = delete;
};

}  // namespace mapsan
