#include "observe/pages/faults.h"

#include <asm/prctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <functional>

#include "observe/instructions/value_flow.h"
#include "shadow/caps.h"
#include "shadow/stale_device_words.h"

namespace mapsan::cpu {
namespace {

std::uintptr_t pc_of(const ucontext_t& context) { return context.uc_mcontext.gregs[REG_RIP]; }

std::uint32_t bit_of(TrappedAccess::Kind kind) { return 1U << static_cast<unsigned>(kind); }

bool point_gs_at_alias() {
  [[gnu::tls_model("initial-exec")]] static thread_local bool done = false;
  if (!done) done = syscall(SYS_arch_prctl, ARCH_SET_GS, Arena::kAlias) == 0;
  return done;
}

bool all_poison(DeviceRange range) {
  for (std::uintptr_t at = range.begin.value() / kWord * kWord; at < range.end().value();
       at += kWord) {
    if (*reinterpret_cast<const volatile std::uint32_t*>(at + Arena::kAlias) != kPoison)
      return false;
  }
  return !range.empty();
}

std::span<std::atomic<bool>> written_in(Block& block, DeviceRange inside) {
  const std::size_t first = (inside.begin - block.valid.begin) / kWord;
  return std::span(block.written)
      .subspan(first, ((inside.end() - 1 - block.valid.begin) / kWord) - first + 1);
}

const Page& page_of(const Block& block, DeviceAddress address) {
  return block.page_states[(address - block.pages.begin) / kPage];
}

bool open_page(Block& block, std::size_t page) {
  block.page_states[page].was_open = true;
  block.page_states[page].closed = false;
  if (Arena::protect({block.pages.begin + (page * kPage), kPage}, false)) return true;
  // Out of memory mappings: opening all of the block merges its own.
  for (Page& each : block.page_states) each.closed = false;
  return Arena::protect(block.pages, false);
}

}  // namespace

struct alignas(64) Faults::Detour {
  // gs: instruction; jmp [rip]; the address after the original.
  std::array<std::uint8_t, 32> code;
  std::atomic<std::uintptr_t> pc;
  std::atomic<bool> ready;
};

Faults::Faults(Arena& arena, AccessLog<TrappedAccess>& log, bool exhaustive)
    : budget(exhaustive), arena_(arena), log_(log) {}

bool Faults::reserve() {
  const long pages =
      syscall(SYS_mmap, 0L, caps::kCopiedInstructions * sizeof(Detour),
              long{PROT_READ | PROT_WRITE | PROT_EXEC}, long{MAP_PRIVATE | MAP_ANONYMOUS}, -1L, 0L);
  detours_ = pages == -1 ? nullptr : reinterpret_cast<Detour*>(pages);
  return detours_ != nullptr;
}

std::uintptr_t Faults::detour(std::uintptr_t pc, std::size_t length) {
  constexpr std::uint8_t kGsPrefix = 0x65;
  constexpr std::array<std::uint8_t, 6> kJump = {0xff, 0x25, 0, 0, 0, 0};
  constexpr std::size_t kProbes = 32;
  const auto* original = reinterpret_cast<const std::uint8_t*>(pc);
  if (length >= ZYDIS_MAX_INSTRUCTION_LENGTH) return 0;
  for (std::size_t probe = 0; probe < kProbes; ++probe) {
    Detour& entry = detours_[(pc + probe) % caps::kCopiedInstructions];
    std::uintptr_t owner = 0;
    if (entry.pc == 0 && entry.pc.compare_exchange_strong(owner, pc)) {
      const std::uintptr_t next = pc + length;
      entry.code[0] = kGsPrefix;
      std::uint8_t* end =
          std::ranges::copy(kJump, std::copy_n(original, length, &entry.code[1])).out;
      std::memcpy(end, &next, sizeof next);
      entry.ready = true;
    }
    // Another image may have come to the same address.
    if (entry.pc == pc && entry.ready && std::equal(original, original + length, &entry.code[1])) {
      return reinterpret_cast<std::uintptr_t>(entry.code.data());
    }
  }
  return 0;
}

void Faults::note(Block& block, TrappedAccess::Kind kind, std::uintptr_t address, bool writes,
                  const ucontext_t& context) {
  const std::uint32_t bit = bit_of(kind);
  if ((block.logged.fetch_or(bit) & bit) != 0) return;
  log_.add({kind, writes, true, address, block.valid.begin, pc_of(context) + 1,
            *reinterpret_cast<const std::uintptr_t*>(context.uc_mcontext.gregs[REG_RSP])});
}

void Faults::classify_poison(Block& block, const MemoryUse& use, const ucontext_t& context) {
  constexpr std::size_t kNeighbourhood = 512;
  const DeviceRange range{DeviceAddress(use.address), use.size};
  if (!all_poison(range) || std::ranges::any_of(written_in(block, range), std::identity()) ||
      (use.size < kWord && page_of(block, range.begin).was_open)) {
    return;
  }
  const Flow flow = flow_of_load(context);
  // The copy of a struct loads its padding and its unset members along with the rest.
  const DeviceRange around{range.begin - kNeighbourhood, range.size + (2 * kNeighbourhood)};
  // A bit-field may have been set unseen, to just the bits that the poison has there.
  if (flow == Flow::computed_with ||
      (flow == Flow::bits_computed_with && !page_of(block, range.begin).was_open)) {
    note(block, TrappedAccess::Kind::computes_with_poison, use.address, false, context);
  } else if (flow == Flow::copied && all_poison(around.intersection(block.valid))) {
    note(block, TrappedAccess::Kind::loads_poison, use.address, false, context);
  } else {
    note(block, TrappedAccess::Kind::may_compute_with_poison, use.address, false, context);
  }
}

void Faults::classify_stale(Block& block, const MemoryUse& use, bool in_kernel,
                            const ucontext_t& context) {
  const DeviceRange range{DeviceAddress(use.address), use.size};
  const DeviceRange words = block.words_around(range);
  std::optional<std::size_t> first;
  bool all_are_stale = true;
  for (std::size_t offset = 0; offset < words.size; offset += kWord) {
    const DeviceRange word{words.begin + offset, kWord};
    const bool stale = stale_device_words::is_stale(*block.states, word, word.intersection(range));
    if (stale && !first) first = offset;
    all_are_stale &= stale;
  }
  // Once the page is open, writes go unseen.
  if (!first || !page_of(block, range.begin).closed) return;
  // A library, and a vector that is taken apart, may load more than is used.
  const bool uses_all =
      in_kernel && (use.size <= sizeof(double) || lane_size(fate_of_read(pc_of(context))) == 0);
  if (!uses_all && !all_are_stale) return;
  note(block, TrappedAccess::Kind::stale, use.address + *first, false, context);
}

void Faults::classify(Block& block, const MemoryUse& use, const ucontext_t& context) {
  const DeviceRange range{DeviceAddress(use.address), use.size};
  const DeviceRange inside = range.intersection(block.valid);
  // Library routines read around what they are given, and copy what they do not look at.
  const bool in_kernel = block.kernel_code.contains(HostAddress(pc_of(context)));
  if (inside != range && (in_kernel || (use.writes && !block.range.contains(range)))) {
    const bool before = range.begin < block.valid.begin || inside.empty();
    note(block, TrappedAccess::Kind::outside, before ? use.address : inside.end().value(),
         use.writes, context);
  }
  if (inside.empty()) return;
  if (use.reads && block.is_unread &&
      !std::ranges::all_of(written_in(block, inside), std::identity()))
    block.is_unread = false;
  if (use.reads && inside == range) {
    if (in_kernel && block.poisoned) classify_poison(block, use, context);
    if (block.states && !all_poison(range)) classify_stale(block, use, in_kernel, context);
  }
  if (!use.writes) return;
  if (!block.written.empty()) std::ranges::fill(written_in(block, inside), true);
  if (block.states)
    stale_device_words::end(*block.states, block.words_around(inside), Value::current);
}

bool Faults::affords_trap(Block& block, std::size_t page) {
  // One finding about a block is enough, unless a worse one may follow.
  if ((block.logged & ~(bit_of(TrappedAccess::Kind::loads_poison) |
                        bit_of(TrappedAccess::Kind::may_compute_with_poison))) != 0)
    return false;
  Page& state = block.page_states[page];
  if (state.reason == Watched::unread && !block.is_unread) return false;
  if (budget.keeps_closed(state.reason, ++state.traps)) return true;
  sampled = true;
  return false;
}

void Faults::open_pages(DeviceRange range) {
  Block* block = arena_.block_near(range.begin.value());
  if (!block || !block->armed || range.wraps()) return;
  range = range.intersection(block->pages);
  for (std::size_t page = (range.begin - block->pages.begin) / kPage;
       !range.empty() && block->pages.begin + (page * kPage) < range.end(); ++page) {
    if (!block->page_states[page].closed) continue;
    open_page(*block, page);
    block->is_unread = false;
    opened_for_library = true;
  }
}

bool Faults::handle(const siginfo_t& info, ucontext_t& context) {
  const auto address = reinterpret_cast<std::uintptr_t>(info.si_addr);
  Block* block = info.si_code > 0 ? arena_.block_near(address) : nullptr;
  if (!block || block->state == Block::State::unused || address == pc_of(context)) return false;
  if (block->state == Block::State::freed || !block->pages.contains(DeviceAddress(address))) {
    note(*block,
         block->state == Block::State::freed ? TrappedAccess::Kind::after_unmap
                                             : TrappedAccess::Kind::outside,
         address, (context.uc_mcontext.gregs[REG_ERR] & kWriteFault) != 0, context);
    // The program goes on, as it most likely would have without mapsan.
    return Arena::open_guard_page(*block, address);
  }
  const std::size_t page = (DeviceAddress(address) - block->pages.begin) / kPage;
  const std::optional<Instruction> instruction =
      block->armed ? decode(pc_of(context)) : std::nullopt;
  const std::optional<MemoryUse> use =
      instruction ? memory_use(*instruction, context) : std::nullopt;
  if (!instruction || !use) {
    if ((context.uc_mcontext.gregs[REG_ERR] & kWriteFault) == 0) block->is_unread = false;
    return open_page(*block, page);
  }
  classify(*block, *use, context);
  // printf and puts measure a string, and may then hand it to the operating system where it is.
  if (use->reads && c_library_.routine_at(pc_of(context)) == CLibrary::Routine::other) {
    opened_for_library = true;
    return open_page(*block, page);
  }
  const bool goes_round =
      block->pages.contains(DeviceRange{DeviceAddress(use->address), use->size}) &&
      affords_trap(*block, page) && point_gs_at_alias();
  const std::uintptr_t copy = goes_round ? detour(pc_of(context), instruction->decoded.length) : 0;
  if (copy == 0) return open_page(*block, page);
  context.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(copy);
  return true;
}

}  // namespace mapsan::cpu
