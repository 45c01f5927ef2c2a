// The quick way for an access to a closed page. This file is compiled so that it leaves the vector registers
// alone, and it must call nothing.
#include "observe/pages/gate.h"

#include "observe/pages/page_table.h"
#include "observe/rebuilt/thread.h"
#include "process/inside_hook.h"

namespace mapsan::pages {
namespace {

constexpr long kLookClosely = -1;
constexpr std::uint64_t kEachByte = 0x0101'0101'0101'0101;

using Eight [[gnu::aligned(1), gnu::may_alias]] = volatile std::uint64_t;
using Four [[gnu::aligned(1), gnu::may_alias]] = volatile std::uint32_t;

// Whether the states of all words of the access have the `wanted` bits among those that are `tested`.
bool states_are_fine(std::uintptr_t address, std::size_t size, unsigned tested, unsigned wanted) {
  const std::size_t first = address / WordStates::kWord;
  const std::size_t count = ((address + size - 1) / WordStates::kWord) - first + 1;
  const std::uint64_t eight = *reinterpret_cast<const Eight*>(table.states->in_one_array() + first);
  return count <= 8 &&
         ((eight ^ (kEachByte * wanted)) & (kEachByte * tested)) << (64 - (8 * count)) == 0;
}

bool is_stored_to(const std::uint8_t* stores, std::size_t size) {
  if (size == sizeof(Four))
    return *reinterpret_cast<const Four*>(stores) == static_cast<std::uint32_t>(kEachByte);
  bool all = size % sizeof(Eight) == 0;
  for (std::size_t at = 0; all && at < size; at += sizeof(Eight))
    all = *reinterpret_cast<const Eight*>(stores + at) == kEachByte;
  return all;
}

std::size_t count_bad_bytes(std::uintptr_t address, std::size_t size, unsigned tested,
                            unsigned wanted) {
  const std::uint8_t* stores = table.stores_at(address);
  std::size_t bad = 0;
  for (std::size_t at = 0; at < size; ++at)
    bad += stores[at] == 0 && (table.states->of_byte(address + at).bits() & tested) != wanted;
  return bad;
}

void note_store(std::uintptr_t address, std::size_t size) {
  std::uint8_t* stores = table.stores_at(address);
  std::size_t at = 0;
  for (; at + sizeof(Eight) <= size; at += sizeof(Eight))
    *reinterpret_cast<Eight*>(stores + at) = kEachByte;
  for (; at + sizeof(Four) <= size; at += sizeof(Four))
    *reinterpret_cast<Four*>(stores + at) = static_cast<std::uint32_t>(kEachByte);
  for (; at < size; ++at) *static_cast<volatile std::uint8_t*>(stores + at) = 1;
  table.enlist(address, Table::kWritten, table.written);
  table.enlist(address + size - 1, Table::kWritten, table.written);
}

bool is_harmless(const Trapped& trapped, std::uintptr_t address) {
  const bool needs_device =
      !trapped.is_in_library() && !trapped.is_masked &&
      (table.is_device_memory(address) || rebuilt::this_thread.in_kernel != 0 ||
       trapped.code == Trapped::Code::device_image);
  const unsigned wanted = needs_device ? WordState::kOnDevice : 0;
  const bool needs_value = trapped.reads ? !trapped.is_masked : needs_device;
  const unsigned tested = wanted | (needs_value ? WordState::kLoadMatters : 0);
  const bool is_awaited = trapped.reads && table.has(address, Table::kAwaitsRead);
  if ((!is_awaited && states_are_fine(address, trapped.size, tested, wanted)) ||
      is_stored_to(table.stores_at(address), trapped.size))
    return true;
  if (is_awaited) return false;
  const Trapped::Judged& judged = trapped.judged;
  const bool is_judged = judged.generation == table.generation.load(std::memory_order_relaxed) &&
                         address - judged.begin < judged.size;
  if (is_judged && judged.for_good &&
      (judged.with_bounds || states_are_fine(address, trapped.size, wanted, wanted)))
    return true;
  const std::size_t bad = count_bad_bytes(address, trapped.size, tested, wanted);
  return bad == 0 || (is_judged && !judged.for_good && bad < trapped.size);
}

}  // namespace

extern "C" [[gnu::visibility("hidden"), gnu::used, gnu::flatten]] long mapsan_look_quickly(
    GateFrame& frame) {
  const Trapped& trapped = *frame.trapped;
  const std::uintptr_t address = frame.address;
  const std::uintptr_t last = address + trapped.size - 1;
  if ((address | last) >> WordStates::kAddressBits != 0) return GateFrame::kGoOn;
  const bool is_closed = table.is_closed(address);
  const bool is_split = (address ^ last) >= kPageSize &&
                        (is_closed != table.is_closed(last) || (address ^ last) >= Table::kPart);
  if (is_split && trapped.code == Trapped::Code::c_library && trapped.reads && !inside_hook &&
      !rebuilt::this_thread.is_busy)
    return GateFrame::kLeave;
  if (is_split || (trapped.stores_a_load && tracing.copy_count > 0)) return kLookClosely;
  if (!is_closed) {
    if (table.is_aside(address) || address == reinterpret_cast<std::uintptr_t>(&frame.bytes))
      return kLookClosely;
    return --tracing.fuel < 0 ? GateFrame::kLeave : GateFrame::kGoOn;
  }
  if (--tracing.accesses_left < 0) return GateFrame::kLeave;
  tracing.fuel = Tracing::kFullFuel;
  if (!inside_hook && !rebuilt::this_thread.is_busy) {
    // The handler of the signal decides whether the page must be opened for it.
    if (trapped.code == Trapped::Code::c_library && trapped.reads) return GateFrame::kLeave;
    if (!is_harmless(trapped, address)) return kLookClosely;
    if (trapped.writes) note_store(address, trapped.size);
  }
  frame.address = table.aside(address);
  return GateFrame::kGoOn;
}

}  // namespace mapsan::pages

static_assert(sizeof(mapsan::GateFrame) == 288 && offsetof(mapsan::GateFrame, trapped) == 0 &&
              offsetof(mapsan::Trapped, return_address) == 0);

// To the unwinder it looks as if the original instruction had called the gate: the caller's stack begins
// above the frame, and the escape says that its return address is where the frame's first word points.
asm(R"(
  .text
  .hidden mapsan_gate
  .globl mapsan_gate
  .type mapsan_gate, @function
mapsan_gate:
  .cfi_startproc
  .cfi_def_cfa_offset 296
  .cfi_escape 0x10, 16, 5, 0x0a, 0x20, 0x01, 0x1c, 0x06
  lea -80(%rsp), %rsp
  .cfi_adjust_cfa_offset 80
  mov %rax, 72(%rsp); lahf; seto %al; mov %rax, 64(%rsp)
  mov %rcx, 56(%rsp); mov %rdx, 48(%rsp); mov %rsi, 40(%rsp); mov %rdi, 32(%rsp)
  mov %r8, 24(%rsp); mov %r9, 16(%rsp); mov %r10, 8(%rsp); mov %r11, (%rsp)
  lea 88(%rsp), %rdi
  call mapsan_look_quickly
  test %rax, %rax
  jnz 2f
1:
  .cfi_remember_state
  mov 56(%rsp), %rcx; mov 48(%rsp), %rdx; mov 40(%rsp), %rsi; mov 32(%rsp), %rdi
  mov 24(%rsp), %r8; mov 16(%rsp), %r9; mov 8(%rsp), %r10; mov (%rsp), %r11
  mov 64(%rsp), %rax; add $0x7f, %al; sahf; mov 72(%rsp), %rax
  lea 80(%rsp), %rsp
  .cfi_adjust_cfa_offset -80
  ret
  .cfi_restore_state
2:
  jns 3f
  lea 88(%rsp), %rdi
  push %rbp
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset %rbp, 0
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  sub $2752, %rsp
  and $-64, %rsp
  xor %edx, %edx
  .irp offset, 512, 520, 528, 536, 544, 552, 560, 568
  mov %rdx, \offset(%rsp)
  .endr
  mov $0xe7, %eax
  xsave (%rsp)
  call mapsan_look_closely
  mov %rax, %rcx
  mov $0xe7, %eax
  xor %edx, %edx
  xrstor (%rsp)
  mov %rcx, %rax
  leave
  .cfi_def_cfa %rsp, 376
  .cfi_restore %rbp
3:
  add %rax, 80(%rsp)
  jmp 1b
  .cfi_endproc
  .size mapsan_gate, . - mapsan_gate
)");
