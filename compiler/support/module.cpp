// The module's link to mapsan, and the calls that the plugins put into its code.
#include <dlfcn.h>

#include "compiler/quick_tests.h"
#include "compiler/support/support.h"

namespace mapsan::rebuilt {
namespace {

constinit std::uint8_t no_states[kLongestTested] = {};

constexpr QuickTests kNoTests = {};

// The first byte at the thread pointer is the lowest of an aligned address, so each thread is the host's.
constexpr Checker kNoChecker = {
    .states = no_states,
    .quick_tests = &kNoTests,
    .access = [](const void*, std::size_t, unsigned, const void*) { return 0U; },
    .carry = [](const void*, std::size_t, std::uint32_t) {},
    .copy = [](const void*, const void*, std::size_t, unsigned, const void*) {},
    .note_function = [](const void*) {},
    .note_names = [](const char*, bool) {},
    .copy_for = [](const void* pc) { return pc; },
    .step = [](unsigned, std::uintptr_t, std::uintptr_t, const void*,
               const void*) { return std::uintptr_t{0}; },
    .iteration = [](std::uintptr_t, std::uintptr_t, std::uintptr_t) {},
    .shared_load = [](const void*, const char*, std::uint32_t*) {},
    .shared_store = [](void*, std::uint32_t, const char*, std::uint32_t*) {},
    .shared_store8 = [](void*, std::uint64_t, const char*, std::uint32_t*) {},
    .shared_bytes = [](const void*, std::size_t, unsigned, const void*, const char*,
                       const void*) {}};

// What the compiler knows of a directive matters at every level.
void (*note_directive)(const char* notes, const void* const* addresses) = nullptr;
void (*note_concurrent_loop)(int change) = nullptr;

[[gnu::constructor(101)]] void tell_mapsan() {
  note_directive =
      reinterpret_cast<decltype(note_directive)>(dlsym(RTLD_DEFAULT, "mapsan_note_directive"));
  note_concurrent_loop = reinterpret_cast<decltype(note_concurrent_loop)>(
      dlsym(RTLD_DEFAULT, "mapsan_note_concurrent_loop"));
  const auto tell = reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "mapsan_module_loaded"));
  tell ? tell() : static_cast<void>(dlerror());
}

}  // namespace

extern "C" [[gnu::weak, gnu::visibility("hidden")]] void __tsan_init();

[[gnu::used]] constinit Module this_module = {.checker = &kNoChecker,
                                              .start_sanitizer = __tsan_init};

asm(".pushsection .note.mapsan, \"a\", @note\n"
    ".balign 4\n"
    ".long 2f - 1f, 4, " MAPSAN_TEXT(MAPSAN_INTERFACE_VERSION) "\n"
    "1: .asciz \"" MAPSAN_NOTE_NAME "\"\n"
    "2: .balign 4\n"
    ".long " MAPSAN_MODULE_SYMBOL " - .\n"
    ".popsection");

extern "C" {

std::uint32_t __mapsan_access(const void* address, std::size_t size, unsigned how) {
  return check_state(address, size, how, MAPSAN_CALLER);
}

std::uint32_t __mapsan_tested_access(const void* address, std::size_t size, unsigned how) {
  return checker().access(address, size, how | own_side(), MAPSAN_CALLER);
}

void __mapsan_carry(const void* address, std::size_t size, std::uint32_t token) {
  checker().carry(address, size, token);
}

void __mapsan_copy(const void* to, const void* from, std::size_t size) {
  check_copy(to, from, size, MAPSAN_CALLER);
}

void __mapsan_function() { checker().note_function(MAPSAN_CALLER); }

void __mapsan_construct(const char* names, unsigned is_fortran) {
  checker().note_function(MAPSAN_CALLER);
  checker().note_names(names, is_fortran != 0);
}

void __mapsan_directive(const char* notes, const void* const* addresses) {
  if (note_directive) note_directive(notes, addresses);
}

void __mapsan_concurrent_loop(int change) {
  if (note_concurrent_loop && own_side() == 0) note_concurrent_loop(change);
}

std::uintptr_t __mapsan_step(unsigned step, std::uintptr_t first, std::uintptr_t second) {
  return own_side() == 0
             ? 0
             : checker().step(step, first, second, MAPSAN_CALLER, __builtin_dwarf_cfa());
}

void __mapsan_iteration(std::uintptr_t first, std::uintptr_t second, std::uintptr_t third) {
  checker().iteration(first, second, third);
}

void __mapsan_shared_load(const void* address, const char* note, std::uint32_t* place) {
  checker().shared_load(address, note, place);
}

void __mapsan_shared_store(void* address, std::uint32_t value, const char* note,
                           std::uint32_t* place) {
  checker().shared_store(address, value, note, place);
}

void __mapsan_shared_store8(void* address, std::uint64_t value, const char* note,
                            std::uint32_t* place) {
  checker().shared_store8(address, value, note, place);
}

void __mapsan_shared_bytes(const void* address, std::size_t size, unsigned how, const void* values,
                           const char* note) {
  checker().shared_bytes(address, size, how, values, note, MAPSAN_CALLER);
}

}  // extern "C"

}  // namespace mapsan::rebuilt
