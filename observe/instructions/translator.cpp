// Keeps the copies of the program's code, and the descriptions of the instructions that have met closed pages.
#include "observe/instructions/translator.h"

#include <sys/mman.h>

#include <utility>

#include "observe/instructions/code_copier.h"
#include "observe/instructions/memory_use.h"
#include "observe/instructions/value_flow.h"
#include "process/modules.h"
#include "process/own_memory.h"
#include "shadow/caps.h"

extern "C" {
// The copies, by a hash of their original address. The assembler code below uses these three.
[[gnu::visibility("hidden"), gnu::used]] std::atomic<mapsan::CodeCopier::Copy*>* mapsan_copies;
[[gnu::visibility("hidden"), gnu::used]] std::ptrdiff_t mapsan_fuel_offset;
// The latest target of a branch for which this thread has found no copy.
[[gnu::visibility("hidden"), gnu::used,
  gnu::tls_model("initial-exec")]] thread_local std::uintptr_t mapsan_missed_target;
[[gnu::visibility("hidden")]] void mapsan_dispatch();
[[gnu::visibility("hidden")]] void mapsan_dispatch_call();
}

// Both go on in the copy of the target that is on the stack, or else at the target itself, and change no register.
// The search is that of `copy_slots`. The second ends with a jump, which the processor predicts better.
asm(R"(
  .macro mapsan_find_copy target
  push %rcx; push %rdx
  mov mapsan_fuel_offset(%rip), %rax
  subl $4, %fs:(%rax)
  js 4f
  mov \target(%rsp), %rdx
  imul $0x2545f491, %edx, %ecx
  shr $14, %ecx
  shl $3, %rcx
  add mapsan_copies(%rip), %rcx
1:
  mov (%rcx), %rax
  test %rax, %rax
  jz 3f
  add $8, %rcx
  cmp (%rax), %rdx
  jne 1b
  add $8, %rax
  mov %rax, \target(%rsp)
  jmp 4f
3:
  mov mapsan_missed_target@gottpoff(%rip), %rax
  mov %rdx, %fs:(%rax)
4:
  pop %rdx; pop %rcx
  .endm

  .text
  .hidden mapsan_dispatch, mapsan_dispatch_call
  .globl mapsan_dispatch, mapsan_dispatch_call
mapsan_dispatch:
  push %rax; lahf; seto %al; push %rax
  mapsan_find_copy 32
  pop %rax; add $0x7f, %al; sahf; pop %rax
  ret $128
mapsan_dispatch_call:
  push %rax
  mapsan_find_copy 24
  mov 8(%rsp), %rax
  mov %rax, 136(%rsp)
  pop %rax
  lea 136(%rsp), %rsp
  jmp *-8(%rsp)
)");

namespace mapsan {
namespace {

using Copy = CodeCopier::Copy;

constexpr std::size_t kHashes = std::size_t{1} << 18;
// A search ends at the first empty slot, so there are slots past the last hash, and the very last stays empty.
constexpr std::size_t kSlots = kHashes + 1024;

std::atomic<Trapped*>* all_trapped = nullptr;

template <typename Entry>
std::span<std::atomic<Entry*>> slots_for(std::atomic<Entry*>* table, std::uintptr_t pc) {
  const std::uint32_t hash = static_cast<std::uint32_t>(pc) * 0x2545f491U >> 14;
  return {table + hash, table + kSlots - 1};
}

std::span<std::atomic<Copy*>> copy_slots(std::uintptr_t pc) { return slots_for(mapsan_copies, pc); }

Copy* find_copy(std::uintptr_t pc) {
  for (Copy* each : copy_slots(pc)) {
    if (!each || each->original == pc) return each;
  }
  return nullptr;
}

Trapped* find_trapped(std::uintptr_t pc) {
  for (Trapped* each : slots_for(all_trapped, pc)) {
    if (!each || each->return_address == pc + 1) return each;
  }
  return nullptr;
}

std::uintptr_t pc_of(const ucontext_t& context) { return context.uc_mcontext.gregs[REG_RIP]; }

Trapped::Code code_of(const LoadedModule& module) {
  using enum Trapped::Code;
  if (module.library() == Library::device_image) return device_image;
  if (module.library() == Library::program) return program;
  return module.file_name().starts_with("libc.so") ? c_library : other_library;
}

class CopyingTranslator final : public Translator {
 public:
  CopyingTranslator(std::span<std::uint8_t> room, std::span<CodeCopier::Place> places,
                    std::span<Trapped> trapped, void (*gate)())
      : copier_(room, places, {gate, mapsan_dispatch, mapsan_dispatch_call}, find_trapped),
        unused_(trapped) {}

  void start(const Shortcut& shortcut) override {
    copier_.use(shortcut);
    mapsan_fuel_offset = shortcut.fuel;
  }

  bool leave(ucontext_t& context) override {
    const CodeCopier::Place* place = copier_.place_at(pc_of(context));
    if (!place) return false;
    go_back_to(*place, context);
    // The next copy of this code will have the instruction call the gate.
    const Trapped* trapped = find_trapped(place->original);
    if (!place->calls_gate && (!trapped || trapped->kind == Trapped::Kind::plain))
      copier_.copy_with(*place).original = Copy::kOutOfDate;
    return true;
  }

  void leave_after(ucontext_t& context) override {
    const CodeCopier::Place* place = copier_.place_before(pc_of(context));
    const std::optional<Instruction> original = place ? decode(place->original) : std::nullopt;
    if (!original || original->decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE) return;
    go_back_to(*place, context);
    context.uc_mcontext.gregs[REG_RIP] += original->decoded.length;
  }

  Trapped* known(const ucontext_t& context) override { return find_trapped(pc_of(context)); }

  bool try_to_enter(ucontext_t& context) override {
    return mapsan_missed_target == 0 && go_to(find_copy(pc_of(context)), context);
  }

  Trapped* describe(const ucontext_t& context) override {
    const std::uintptr_t pc = pc_of(context);
    if (Trapped* described = find_trapped(pc)) return described;
    Trapped trapped = described(pc);
    if (trapped.kind == Trapped::Kind::plain && trapped.reads) {
      trapped.flow = flow_of_load(context);
      const std::uintptr_t store = trapped.flow == Flow::copied ? store_of_load(pc) : 0;
      Trapped* partner = store == 0 ? nullptr : find_trapped(store);
      if (store != 0 && !partner) partner = keep(described(store));
      if (partner && partner->kind == Trapped::Kind::plain) {
        partner->stores_a_load = true;
        trapped.stored_by = partner;
      }
    }
    return keep(trapped);
  }

  bool enter(ucontext_t& context) override {
    // The way to this fault has most likely led through it.
    if (const std::uintptr_t missed = std::exchange(mapsan_missed_target, 0)) copy_of(missed);
    return go_to(copy_of(pc_of(context)), context);
  }

  void forget_code() override {
    for (void* table : {static_cast<void*>(mapsan_copies), static_cast<void*>(all_trapped)})
      madvise(table, kSlots * sizeof(void*), MADV_DONTNEED);
  }

 private:
  static void go_back_to(const CodeCopier::Place& place, ucontext_t& context) {
    greg_t* registers = context.uc_mcontext.gregs;
    if (place.saved != ZYDIS_REGISTER_NONE) {
      registers[index_in_context(place.saved)] = static_cast<greg_t>(
          reinterpret_cast<const GateFrame*>(registers[REG_RSP])->saved_register);
    }
    registers[REG_RSP] += place.below;
    registers[REG_RIP] = static_cast<greg_t>(place.original);
  }

  static bool go_to(const Copy* copy, ucontext_t& context) {
    if (copy) context.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(copy->code());
    return copy != nullptr;
  }

  // Code outside any module has been made at run time, and may change.
  static Trapped described(std::uintptr_t pc) {
    const std::optional<LoadedModule> module = module_holding(pc);
    Trapped trapped = module ? use_of_memory(pc) : Trapped();
    trapped.return_address = pc + 1;
    trapped.code = module ? code_of(*module) : Trapped::Code::other_library;
    return trapped;
  }

  Trapped* keep(const Trapped& trapped) {
    const auto slots = slots_for(all_trapped, trapped.return_address - 1);
    const auto empty = std::ranges::find_if(slots, [](const Trapped* each) { return !each; });
    if (unused_.empty() || empty == slots.end()) return nullptr;
    Trapped& kept = unused_.front() = trapped;
    unused_ = unused_.subspan(1);
    return *empty = &kept;
  }

  Copy* copy_of(std::uintptr_t pc) {
    if (Copy* copy = find_copy(pc)) return copy;
    const auto slots = copy_slots(pc);
    const auto free = std::ranges::find_if(
        slots, [](const Copy* each) { return !each || each->original == Copy::kOutOfDate; });
    Copy* made = free != slots.end() && module_holding(pc) ? copier_.copy_from(pc) : nullptr;
    if (made) *free = made;
    return made;
  }

  CodeCopier copier_;
  std::span<Trapped> unused_;
};

template <typename Element>
std::span<Element> zeros(std::size_t count) {
  auto* first = static_cast<Element*>(zeroed_pages(count * sizeof(Element)));
  return {first, first ? count : 0};
}

}  // namespace

Translator* make_translator(void (*gate)()) {
  const auto room = zeros<std::uint8_t>(caps::kCopiedCodeBytes);
  const auto places = zeros<CodeCopier::Place>(room.size() / 4);
  const auto trapped = zeros<Trapped>(caps::kTrappedInstructions);
  mapsan_copies = zeros<std::atomic<Copy*>>(kSlots).data();
  all_trapped = zeros<std::atomic<Trapped*>>(kSlots).data();
  if (places.empty() || trapped.empty() || !mapsan_copies || !all_trapped ||
      syscall(SYS_mprotect, room.data(), room.size(), long{PROT_READ | PROT_WRITE | PROT_EXEC}) !=
          0)
    return nullptr;
  return new CopyingTranslator(room, places, trapped, gate);
}

}  // namespace mapsan
