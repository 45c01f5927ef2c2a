#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

// What rebuilt code and libmapsan.so agree on.
//
// Each word of memory has a state of one byte. Before a load or a store, rebuilt code tests a few bits
// of that state, and calls mapsan only if they are not as it expects.
namespace mapsan::rebuilt {

// Raise this with any change to this file or to one that names it.
#define MAPSAN_INTERFACE_VERSION 3

constexpr std::size_t kWordShift = 2;
// The longest access that the plugins test without a call.
constexpr std::size_t kLongestTested = 16;

// The bits of a state that rebuilt code tests.
constexpr std::uint8_t kOnDevice = 1;
constexpr std::uint8_t kLoadMatters = 2;
constexpr std::uint8_t kStoreMatters = 4;
// A kernel that could race expects these two. Where a plain access to whole words finds that only these
// differ, rebuilt code changes them itself, and so leaves a note of what it has used.
constexpr std::uint8_t kLoadIsNoted = 8;
constexpr std::uint8_t kStoreIsNoted = 16;

constexpr std::uint8_t kNotedBits = kLoadIsNoted | kStoreIsNoted;

constexpr std::uint32_t in_each_byte(std::uint8_t bits) { return bits * 0x01010101U; }
constexpr std::uint8_t tested_bits(bool is_store) {
  return kOnDevice | (is_store ? kStoreMatters | kStoreIsNoted : kLoadMatters | kLoadIsNoted);
}

// Whether the states of such an access can be had with one load.
constexpr bool is_tested_in_place(std::size_t size, std::size_t alignment) {
  return std::has_single_bit(size) && size <= kLongestTested &&
         alignment >= std::min<std::size_t>(size, 1 << kWordShift);
}

// What the code does with the bytes. The flags below may be added.
enum Operation : std::uint8_t {
  // It loads them, and may discard the value.
  kRead,
  // It loads them for arithmetic, a comparison or an address.
  kCompute,
  // It loads them only to store them somewhere else.
  kCopy,
  kStore,
};
constexpr unsigned kOperationBits = 3;
constexpr unsigned kAtomic = 4;
constexpr unsigned kByKernel = 8;

constexpr bool is_storing(unsigned how) { return (how & kOperationBits) == kStore; }

// There is one in libmapsan.so, and one that checks nothing in each rebuilt module. The plugins read the
// first six fields, each at a multiple of eight bytes.
struct Checker {
  // The state of the word at an address is states[(address >> kWordShift) & mask].
  std::uint8_t* states;
  std::uintptr_t mask;
  // What a kernel expects of the tested bits, in each byte. The host expects none of them.
  std::uintptr_t expected_by_kernel;
  // From the thread pointer to a byte whose lowest bit is set while the thread runs a kernel.
  std::ptrdiff_t side_offset;
  // The thread's QuickTests are at (thread pointer & thread_mask) + quick_tests.
  std::uintptr_t thread_mask;
  const void* quick_tests;

  // Before an access. For kCopy the result is a token, which `carry` must be given after the value has
  // been stored, unless it is 0.
  std::uint32_t (*access)(const void* address, std::size_t size, unsigned how, const void* pc);
  void (*carry)(const void* address, std::size_t size, std::uint32_t token);
  // Before a copy from memory to memory.
  void (*copy)(const void* to, const void* from, std::size_t size, unsigned how, const void* pc);
  // Shows that the function at `pc` was rebuilt.
  void (*note_function)(const void* pc);
  // Before a construct, from GCC's plugin: a line for each map item, with its variable.
  void (*note_names)(const char* names, bool is_fortran);
  // Until the next call, the thread's copies count as made at `pc`, unless that is null. Returns the last one.
  const void* (*copy_for)(const void* pc);

  // See parallelism.h. Those without `pc` are reached by a jump, so that the program is their caller.
  std::uintptr_t (*step)(unsigned step, std::uintptr_t first, std::uintptr_t second, const void* pc,
                         const void* stack_pointer);
  void (*iteration)(std::uintptr_t first, std::uintptr_t second, std::uintptr_t third);
  void (*shared_load)(const void* address, const char* note, std::uint32_t* place);
  void (*shared_store)(void* address, std::uint32_t value, const char* note, std::uint32_t* place);
  void (*shared_store8)(void* address, std::uint64_t value, const char* note, std::uint32_t* place);
  void (*shared_bytes)(const void* address, std::size_t size, unsigned how, const void* values,
                       const char* note, const void* pc);
};

// There is one in each rebuilt executable, library or device image.
struct Module {
  const Checker* checker;
  // All code in an image for LLVM's CPU device is a kernel's.
  bool is_device_image;
  // Null unless some of its code was rebuilt without mapsan's plugin, and has a sanitizer's calls instead.
  void (*start_sanitizer)();
};

// With a GCC that cannot offload, the plugin lists the static variables of each file in this section.
constexpr const char* kVariablesSection = "mapsan_variables";
enum VariablePlace : std::uint8_t { kHostsOnly, kDeclared, kLinked };
struct ListedVariable {
  const void* address;
  std::size_t size;
  std::size_t place;
};

// An ELF note of this name shows that a module is rebuilt. Its type is the version of this interface, and
// its contents are the distance from themselves to the Module, in four bytes.
#define MAPSAN_NOTE_NAME "mapsan"

// The symbols of the support library. Objects for another version do not link with it.
#define MAPSAN_TEXT_OF(value) #value
#define MAPSAN_TEXT(value) MAPSAN_TEXT_OF(value)
#define MAPSAN_MODULE_SYMBOL \
  "__mapsan_module_for_interface_version_" MAPSAN_TEXT(MAPSAN_INTERFACE_VERSION)
constexpr const char* kAccessSymbol = "__mapsan_access";
// The same without a test of its own.
constexpr const char* kTestedSymbol = "__mapsan_tested_access";
constexpr const char* kCarrySymbol = "__mapsan_carry";
constexpr const char* kCopySymbol = "__mapsan_copy";
constexpr const char* kFunctionSymbol = "__mapsan_function";
// The same, with the arguments of `note_names`.
constexpr const char* kConstructSymbol = "__mapsan_construct";
// Before a construct, with its notes and their addresses. See directive_notes.h.
constexpr const char* kDirectiveSymbol = "__mapsan_directive";
// With 1 before a DO CONCURRENT loop of gfortran's, and with -1 after it.
constexpr const char* kConcurrentLoopSymbol = "__mapsan_concurrent_loop";

// The linker sends calls of these to the support library, which has them with "__wrap_" in front.
constexpr std::array<std::string_view, 15> kWrapped = {
    "memcpy",       "memmove",       "mempcpy",       "memset",       "bzero",
    "memcmp",       "bcmp",          "strcpy",        "strncpy",      "strlen",
    "__memcpy_chk", "__memmove_chk", "__mempcpy_chk", "__memset_chk", "__strcpy_chk"};

inline bool is_wrapped(std::string_view function) {
  return std::ranges::count(kWrapped, function) > 0;
}

// Whether a call of this function may start a construct.
inline bool starts_construct(std::string_view function) {
  return std::ranges::any_of(std::array{"GOMP_target", "GOACC_", "acc_", "__tgt_target"},
                             [&](const char* prefix) { return function.starts_with(prefix); });
}

constexpr const char* kOtherSanitizer =
    "mapsan's flags cannot be combined with -fsanitize=thread or -fsanitize=memory; build twice, "
    "or use the flags of `mapsan flags --plain`";

}  // namespace mapsan::rebuilt
