// The module's link to mapsan, and the calls that the plugins put into its code.
#include <dlfcn.h>

#include "compiler/support/support.h"

namespace mapsan::rebuilt {
namespace {

constinit std::uint8_t no_states[kLongestTested] = {};

// The first byte at the thread pointer is the lowest of an aligned address, so each thread is the host's.
constexpr Checker kNoChecker = {
    .states = no_states,
    .access = [](const void*, std::size_t, unsigned, const void*) { return 0U; },
    .carry = [](const void*, std::size_t, std::uint32_t) {},
    .copy = [](const void*, const void*, std::size_t, unsigned, const void*) {},
    .note_function = [](const void*) {},
    .note_names = [](const char*, bool) {},
    .copy_for = [](const void* pc) { return pc; }};

[[gnu::constructor(101)]] void tell_mapsan() {
  const auto tell = reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "mapsan_module_loaded"));
  tell ? tell() : static_cast<void>(dlerror());
}

}  // namespace

[[gnu::used]] constinit Module this_module = {&kNoChecker};

asm(".pushsection .note.mapsan, \"a\", @note\n"
    ".balign 4\n"
    ".long 2f - 1f, 4, " MAPSAN_TEXT(MAPSAN_INTERFACE_VERSION) "\n"
    "1: .asciz \"" MAPSAN_NOTE_NAME "\"\n"
    "2: .balign 4\n"
    ".long " MAPSAN_MODULE_SYMBOL " - .\n"
    ".popsection");

extern "C" {

std::uint32_t __mapsan_access(const void* address, std::size_t size, unsigned how) {
  return check(address, size, how, MAPSAN_CALLER);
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

}  // extern "C"

}  // namespace mapsan::rebuilt
