#pragma once

#include <algorithm>
#include <array>

// Another library may take the program's calls of the allocator or of mmap away from the hooks. UCX does so
// in MPI_Init if it cannot see those calls otherwise, by rewriting the imports of all modules. mapsan's own
// imports are rewritten with the rest, so they tell when it has happened.
namespace mapsan::heap {

struct WatchedImport {
  // Null until it is watched.
  void* const volatile* slot = nullptr;
  // What it holds if calls reach the hook.
  const void* expected = nullptr;
};
inline constinit std::array<WatchedImport, 2> watched_imports;
// False if it was bypassed from the start. What mmap returns is then not recorded.
inline constinit bool sees_munmap = true;

// Before the first block is recorded.
void watch_imports();

inline bool hooks_are_bypassed() {
  return std::ranges::any_of(watched_imports, [](const WatchedImport& each) {
    return each.slot && *each.slot != each.expected;
  });
}

// If they are, blocks may go unseen. So this gives up all that are recorded, and says so in the summary.
// To be used inside a HookScope.
void notice_bypass();

}  // namespace mapsan::heap
