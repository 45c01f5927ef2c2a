#include "plugins/cpu/thunks.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>

#include "shadow/caps.h"

#ifdef __aarch64__
// The first eight of at least eight arguments go into registers, and the rest onto the stack.
extern "C" [[gnu::visibility("hidden")]] void mapsan_call_with(void* code, void* const* arguments,
                                                               std::size_t count);
asm(R"(
  .pushsection .text
  .balign 4
  .type mapsan_call_with, %function
mapsan_call_with:
  .cfi_startproc
  stp x29, x30, [sp, -16]!
  .cfi_def_cfa_offset 16
  .cfi_offset 29, -16
  .cfi_offset 30, -8
  mov x29, sp
  .cfi_def_cfa_register 29
  mov x16, x0
  mov x9, x1
  sub x2, x2, 8
  sub x10, x29, x2, lsl 3
  and sp, x10, -16
  add x10, x9, 64
1:
  cbz x2, 2f
  sub x2, x2, 1
  ldr x11, [x10, x2, lsl 3]
  str x11, [sp, x2, lsl 3]
  b 1b
2:
  ldp x0, x1, [x9]
  ldp x2, x3, [x9, 16]
  ldp x4, x5, [x9, 32]
  ldp x6, x7, [x9, 48]
  blr x16
  mov sp, x29
  ldp x29, x30, [sp], 16
  .cfi_def_cfa 31, 0
  ret
  .cfi_endproc
  .size mapsan_call_with, . - mapsan_call_with
  .popsection
)");
#endif

namespace mapsan::cpu {
namespace {

struct ThunkCode {
  std::array<std::uint8_t, 32> bytes;
  // Where the two addresses go.
  std::size_t code_at;
  std::size_t enter_at;
};

#ifdef __x86_64__

constexpr std::size_t kInRegisters = 6;

// movabs rax, code; movq xmm0, rax; movabs r11, enter; mov al, 1; jmp r11
constexpr ThunkCode kThunk = {{0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0x66, 0x48, 0x0f, 0x6e, 0xc0,
                               0x49, 0xbb, 0, 0, 0, 0, 0, 0, 0, 0, 0xb0, 1,    0x41, 0xff, 0xe3},
                              2,
                              17};

// A struct passed by value lies on the stack just as that many more arguments would.
template <std::size_t kOnStack>
[[gnu::noinline]] void call_with(void* code, std::va_list arguments, std::size_t count) {
  using Rest = std::array<void*, kOnStack>;
  std::array<void*, kInRegisters> first{};
  Rest rest{};
  for (void*& each : first) each = va_arg(arguments, void*);
  for (std::size_t index = kInRegisters; index < count; ++index) {
    rest[index - kInRegisters] = va_arg(arguments, void*);
  }
  reinterpret_cast<void (*)(void*, void*, void*, void*, void*, void*, Rest)>(code)(
      first[0], first[1], first[2], first[3], first[4], first[5], rest);
}

#else

constexpr std::size_t kInRegisters = 8;

// ldr d0, code; ldr x16, enter; br x16
constexpr ThunkCode kThunk = {{0x80, 0, 0, 0x5c, 0xb0, 0, 0, 0x58, 0, 0x02, 0x1f, 0xd6}, 16, 24};

template <std::size_t kOnStack>
[[gnu::noinline]] void call_with(void* code, std::va_list arguments, std::size_t count) {
  std::array<void*, kInRegisters + kOnStack> all{};
  count = std::max(count, kInRegisters);
  for (void*& each : std::span(all).first(count)) each = va_arg(arguments, void*);
  mapsan_call_with(code, all.data(), count);
}

#endif

}  // namespace

void call_kernel(void* code, std::va_list arguments, std::size_t count) {
  constexpr std::size_t kFew = 16;
  constexpr std::size_t kUsual = 256;
  if (count <= kInRegisters + kFew) return call_with<kFew>(code, arguments, count);
  if (count <= kInRegisters + kUsual) return call_with<kUsual>(code, arguments, count);
  call_with<caps::kMostKernelParameters>(code, arguments,
                                         std::min(count, caps::kMostKernelParameters));
}

void* make_thunk(void* code, EnterKernel enter) {
  constexpr std::size_t kChunk = 1 << 16;
  static constinit std::span<char> space;
  if (space.empty()) {
    void* chunk = mmap(nullptr, kChunk, PROT_READ | PROT_WRITE | PROT_EXEC,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (chunk == MAP_FAILED) return nullptr;
    space = {static_cast<char*>(chunk), kChunk};
  }
  char* thunk = space.data();
  space = space.subspan(kThunk.bytes.size());
  std::memcpy(thunk, kThunk.bytes.data(), kThunk.bytes.size());
  std::memcpy(thunk + kThunk.code_at, static_cast<const void*>(&code), sizeof code);
  std::memcpy(thunk + kThunk.enter_at, static_cast<const void*>(&enter), sizeof(void*));
  __builtin___clear_cache(thunk, thunk + kThunk.bytes.size());
  return thunk;
}

}  // namespace mapsan::cpu
