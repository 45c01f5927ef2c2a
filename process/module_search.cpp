#include "process/module_search.h"

#include <array>
#include <atomic>
#include <chrono>
#include <thread>

// The linker gives each module these two, at its first byte and after its last.
extern "C" [[gnu::visibility("hidden")]] const char own_begin[] asm("__ehdr_start");
extern "C" [[gnu::visibility("hidden")]] const char own_end[] asm("_end");

namespace mapsan {

// As in <dlfcn.h> from glibc 2.35 on. A mapsan that is built with an older one uses it where it finds it.
struct LoadersAnswer {
  std::uint64_t flags;
  std::uintptr_t begin;
  std::uintptr_t end;
  const link_map* map;
  std::array<std::uintptr_t, 12> rest;
};
[[gnu::weak, gnu::visibility("default")]] int ask_loader(
    const void* address, LoadersAnswer* answer) asm("_dl_find_object");

namespace {

constinit std::atomic<int> searching_threads = 0;
constinit std::atomic<int> closing_threads = 0;

const std::uintptr_t* words_of(const link_map* map) {
  return reinterpret_cast<const std::uintptr_t*>(map);
}

// Each entry of the list has the module's bounds among its private fields, at a place that differs between
// versions of glibc. The entry of this module, whose bounds are known, shows it. Returns 0 if it does not.
std::size_t place_of_bounds() {
  constexpr std::size_t kFirstPrivate = sizeof(link_map) / sizeof(std::uintptr_t);
  constexpr std::size_t kLastTried = 128;
  const link_map* own = _r_debug.r_map;
  while (own && own->l_ld != _DYNAMIC) own = own->l_next;
  for (std::size_t place = kFirstPrivate; own && place <= kLastTried; ++place) {
    if (words_of(own)[place] == reinterpret_cast<std::uintptr_t>(own_begin) &&
        words_of(own)[place + 1] - reinterpret_cast<std::uintptr_t>(own_end) < sizeof(void*))
      return place;
  }
  return 0;
}

FoundModule walk_list(std::uintptr_t address) {
  static constinit std::atomic<std::size_t> known_place = 0;
  if (known_place == 0) known_place = place_of_bounds();
  const std::size_t place = known_place;
  for (const link_map* map = _r_debug.r_map; map && place != 0; map = map->l_next) {
    const FoundModule module{map, words_of(map)[place], words_of(map)[place + 1]};
    if (module.begin <= address && address < module.end) return module;
  }
  return {};
}

}  // namespace

bool finds_unfinished_modules() { return ask_loader == nullptr; }

FoundModule search_modules(const void* address) {
  if (!ask_loader) return search_loaders_list(address);
  LoadersAnswer answer;
  return ask_loader(address, &answer) == 0 ? FoundModule{answer.map, answer.begin, answer.end}
                                           : FoundModule();
}

FoundModule search_loaders_list(const void* address) {
  FoundModule found{.begin = reinterpret_cast<std::uintptr_t>(address)};
  ++searching_threads;
  const bool list_stays = closing_threads <= 0;
  if (list_stays) found = walk_list(found.begin);
  --searching_threads;
  if (list_stays) return found;
  // This routine holds the lock under which the loader takes entries out.
  dl_iterate_phdr(
      [](dl_phdr_info*, std::size_t, void* given) {
        auto& result = *static_cast<FoundModule*>(given);
        result = walk_list(result.begin);
        return 1;
      },
      &found);
  return found;
}

// A search takes a microsecond. One that does not end has been left by a signal handler, or lost in a fork.
LibraryCloses::LibraryCloses() {
  using Clock = std::chrono::steady_clock;
  ++closing_threads;
  if (searching_threads <= 0) return;
  const auto latest = Clock::now() + std::chrono::seconds(1);
  while (searching_threads > 0 && Clock::now() < latest) std::this_thread::yield();
}

void LibraryCloses::after_fork_in_child() { searching_threads = closing_threads = 0; }

LibraryCloses::~LibraryCloses() { --closing_threads; }

}  // namespace mapsan
