#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string_view>

// The definitions that the hooks on the C and C++ libraries hide.
namespace mapsan {

template <std::size_t kSize>
struct SymbolName {
  constexpr SymbolName(const char (&name)[kSize]) { std::copy_n(name, kSize, text); }
  char text[kSize]{};
};

// Before glibc 2.36, dlsym with RTLD_NEXT finds the oldest of a routine's versions, which only very old programs call.
inline void* newest_version(void* found, const char* name) {
  if (found && found == dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5")) {
    for (const char* version :
         {"GLIBC_2.3.2", "GLIBC_2.3.3", "GLIBC_2.3.4", "GLIBC_2.4", "GLIBC_2.15"}) {
      if (void* newer = dlvsym(RTLD_NEXT, name, version)) found = newer;
    }
  }
  dlerror();
  return found;
}

// dlsym may itself allocate.
[[gnu::tls_model("initial-exec")]] inline thread_local bool looking_up = false;

template <SymbolName kName>
class Hidden {
 public:
  static void* address() noexcept {
    std::uintptr_t found = known_.load(std::memory_order_relaxed);
    if (found == 0) [[unlikely]]
      found = look_up();
    return found == kAbsent ? nullptr : reinterpret_cast<void*>(found);
  }
  // Blocks of the former definition must not reach the new one, unless that allows for them.
  template <typename Function>
  static void replace(Function* function) {
    known_ = reinterpret_cast<std::uintptr_t>(function);
  }

 private:
  static constexpr std::uintptr_t kAbsent = 1;

  [[gnu::noinline]] static std::uintptr_t look_up() {
    static_cast<void>(&kLookedUpAtLoad);
    if (looking_up) return kAbsent;
    looking_up = true;
    void* found = dlsym(RTLD_NEXT, kName.text);
    looking_up = false;
    // Only these hooked routines have versions that differ.
    if constexpr (constexpr std::string_view kText = kName.text;
                  kText.starts_with("posix_spawn") || kText.starts_with("lio_listio"))
      found = newest_version(found, kName.text);
    known_ = found ? reinterpret_cast<std::uintptr_t>(found) : kAbsent;
    // dlerror calls these two, and a look-up from there would free the error that it is working on.
    Hidden<"realloc">::address();
    Hidden<"free">::address();
    if (!found) dlerror();
    return known_;
  }

  static inline constinit std::atomic<std::uintptr_t> known_ = 0;
  // At a first use, dlsym would clear the program's dlerror(), and could wait for a thread in dlopen.
  static inline const bool kLookedUpAtLoad = address() != nullptr;
};

// Null if there is none. The answer never changes, or a block could go back to another allocator
// than it came from.
template <SymbolName kName>
void* hidden_address() {
  return Hidden<kName>::address();
}

#define MAPSAN_HIDDEN(hook) reinterpret_cast<decltype(&(hook))>(::mapsan::hidden_address<#hook>())

}  // namespace mapsan
