#include "observe/pages/faults.h"

#include <cstring>

#include "observe/pages/gate.h"
#include "observe/pages/judging.h"
#include "observe/rebuilt/observer.h"
#include "observe/rebuilt/thread.h"
#include "process/inside_hook.h"

namespace mapsan::pages {
namespace {

constinit Translator* the_translator = nullptr;

Shortcut make_shortcut() {
  // It is the same in all threads.
  const auto from_thread_pointer = [](const void* variable) {
    return static_cast<std::int32_t>(AnyAddress(variable) - AnyAddress(__builtin_thread_pointer()));
  };
  constexpr std::uint64_t kEachByte = 0x0101'0101'0101'0101;
  return {.device_memory = table.device_memory,
          .device_words = caps::kDeviceAddresses / WordStates::kWord,
          .states = AnyAddress(table.states->in_one_array()).value() +
                    (table.device_memory / WordStates::kWord),
          .harmless = kEachByte * WordState::kOnDevice,
          .tested_for_load = kEachByte * (WordState::kOnDevice | WordState::kLoadMatters),
          .tested_for_store = kEachByte * (WordState::kOnDevice | WordState::kStoreMatters),
          .page_entries = AnyAddress(table.entries).value(),
          .is_open = Table::kSwitched,
          .needs_gate = Table::kAwaitsRead,
          .distance_aside = table.aside(table.device_memory) - table.device_memory,
          .fuel = from_thread_pointer(&tracing.fuel),
          .copy_count = from_thread_pointer(&tracing.copy_count),
          .full_fuel = Tracing::kFullFuel};
}

#ifdef __x86_64__

// A page may have been opened between a fault and its handler. Then the instruction gets a second try.
[[gnu::tls_model("initial-exec")]] thread_local std::uint64_t openings_at_last_try = 0;

// mapsan may have been using the bytes of a page aside when another thread has opened it.
AnyAddress in_place(std::uintptr_t address) {
  return AnyAddress(table.is_aside(address) ? table.original(address) : address);
}

// Carries out rep movs or rep stos. Returns false if it goes backwards.
bool repeat(const Trapped& trapped, ucontext_t& context) {
  constexpr greg_t kBackwards = 0x400;
  greg_t* registers = context.uc_mcontext.gregs;
  const std::size_t size = static_cast<std::size_t>(registers[REG_RCX]) * trapped.size;
  const AnyRange target{in_place(static_cast<std::uintptr_t>(registers[REG_RDI])), size};
  const AnyRange source{in_place(static_cast<std::uintptr_t>(registers[REG_RSI])), size};
  const bool copies = trapped.kind == Trapped::Kind::copies_string;
  if ((registers[REG_EFL] & kBackwards) != 0 || (copies && source.contains(target.begin)))
    return false;
  if (copies) {
    carry_out_copy(target.begin, source, trapped.return_address);
    registers[REG_RSI] += static_cast<greg_t>(size);
  } else {
    judge_fill(target, trapped.return_address);
    std::array<std::byte, 256> pattern{};
    for (std::size_t at = 0; at < pattern.size(); at += trapped.size)
      std::memcpy(&pattern[at], &registers[REG_RAX], trapped.size);
    for (std::size_t done = 0; done < size; done += pattern.size())
      move_bytes(target.begin + done,
                 {AnyAddress(&pattern), std::min(pattern.size(), size - done)});
  }
  // The instruction runs once more, with nothing left to do.
  registers[REG_RDI] += static_cast<greg_t>(size);
  registers[REG_RCX] = 0;
  return true;
}

// A library may hand to the system a string that it has measured, or a lock or a buffer that lies next to an array.
bool may_lead_to_system_call(const Trapped& trapped, AnyAddress address,
                             const ucontext_t& context) {
  if (inside_hook || rebuilt::this_thread.is_busy || !trapped.is_in_library()) return false;
  const WordState state = table.states->at(address);
  if (trapped.code != Trapped::Code::c_library || !trapped.reads)
    return !state.store_matters() && !table.is_device_memory(address.value()) &&
           !rebuilt::Observer::running()->words.pairs.find(address, state.on_device()).pair;
  // Its routines load whole vectors, which may begin before what they were given.
  const greg_t* registers = context.uc_mcontext.gregs;
  const auto at = static_cast<greg_t>(address.value());
  if (trapped.size <= sizeof(double) || at == registers[REG_RDI] || at == registers[REG_RSI])
    judge_read({address, 1}, trapped.return_address);
  return true;
}

// Returns false if the page has to be opened for the instruction.
bool send_aside(AnyAddress address, ucontext_t& context) {
  Trapped* trapped = the_translator->known(context);
  if (!trapped) {
    const Exclusive exclusive;
    trapped = the_translator->describe(context);
  }
  if (!trapped || trapped->kind == Trapped::Kind::other) return false;
  if (trapped->kind != Trapped::Kind::plain) return repeat(*trapped, context);
  if (may_lead_to_system_call(*trapped, address, context)) return false;
  tracing.fuel = Tracing::kFullFuel;
  tracing.accesses_left = Tracing::kAccessesPerSignal;
  if (the_translator->try_to_enter(context)) return true;
  const Exclusive exclusive;
  return the_translator->enter(context);
}

// A loop that has been reported, and has gone on past all device blocks, crashes as it would without mapsan.
bool has_run_away(AnyAddress address, const ucontext_t& context) {
  const Trapped* trapped = the_translator->known(context);
  return trapped && trapped->judged.with_bounds && table.is_device_memory(address.value()) &&
         !rebuilt::Observer::running()->words.is_device_address(address);
}

bool handle_fault(const siginfo_t& info, ucontext_t& context) {
  const rebuilt::InOwnHandler in_handler;
  const bool was_in_copy = the_translator->leave(context);
  if (!was_in_copy && !rebuilt::this_thread.is_busy) tracing.copy_count = 0;
  const AnyAddress faulted(info.si_addr);
  if (info.si_code != SEGV_ACCERR || faulted.value() >> WordStates::kAddressBits != 0 ||
      std::cmp_equal(faulted.value(), context.uc_mcontext.gregs[REG_RIP]))
    return was_in_copy;
  // The bytes have gone back to their place while mapsan was using them.
  if (table.is_aside(faulted.value())) {
    const Exclusive until_they_are_there;
    return was_in_copy || send_aside(AnyAddress(table.original(faulted.value())), context);
  }
  if (!table.is_closed(faulted.value())) {
    const Exclusive until_it_has_moved;
    const std::uint64_t count = openings();
    if (!table.is_closed(faulted.value()))
      return was_in_copy || std::exchange(openings_at_last_try, count) != count;
  }
  if (has_run_away(faulted, context)) return false;
  if (tracing.copy_count == 0) open_if_fine(faulted);
  if (!table.is_closed(faulted.value()) || send_aside(faulted, context)) return true;
  give_up({faulted, 1});
  return !table.is_closed(faulted.value());
}

// The program's handler expects the original instruction. That cannot raise the signal again by itself, since
// it would meet its closed page first.
bool leave_copy(const siginfo_t& info, ucontext_t& context) {
  if (info.si_code > 0) the_translator->leave(context);
  return false;
}

// The bytes of an operand that lie in an open page and in a closed one are put together on the stack.
GateFrame::Outcome put_together(GateFrame& frame, AnyRange range) {
  bool can_be_read = true;
  for_each_page(range, [&](AnyRange part) {
    const std::uintptr_t begin = part.begin.value();
    std::byte* into = &frame.bytes[part.begin - range.begin];
    if (table.is_device_memory(begin) || table.has(begin, Table::kMayClose)) {
      const rebuilt::Busy busy;
      std::memcpy(into, place_of(part), part.size);
    } else {
      can_be_read &= read_own_memory(begin, {into, part.size});
    }
  });
  if (!can_be_read && !frame.trapped->is_masked) return keep_open(range), GateFrame::kLeave;
  frame.old_bytes = frame.bytes;
  frame.split_address = range.begin.value();
  frame.address = AnyAddress(&frame.bytes).value();
  return frame.trapped->writes ? GateFrame::kCallAgain : GateFrame::kGoOn;
}

// Other threads may have stored to the bytes that a masked store has left alone.
void put_back(const GateFrame& frame) {
  const rebuilt::Busy busy;
  for (std::size_t at = 0; at < frame.trapped->size; ++at) {
    if (frame.bytes[at] != frame.old_bytes[at])
      *place_of({AnyAddress(frame.split_address + at), 1}) = frame.bytes[at];
  }
}

#endif

}  // namespace

void forget_code() {
  if (!are_in_use()) return;
  const Exclusive exclusive;
  the_translator->forget_code();
}

void leave_copy_after_instruction(ucontext_t& context) { the_translator->leave_after(context); }

void follow_copy([[maybe_unused]] std::uintptr_t load, [[maybe_unused]] AnyRange source,
                 [[maybe_unused]] ucontext_t& context) {
#ifdef __x86_64__
  const Exclusive exclusive;
  ucontext_t before{.uc_mcontext = context.uc_mcontext};
  before.uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(load);
  Trapped* trapped = the_translator->describe(before);
  if (!trapped || !trapped->stored_by || !the_translator->enter(context)) return;
  tracing = {Tracing::kFullFuel, Tracing::kAccessesPerSignal, {{{trapped, source}}}, 1};
#endif
}

void catch_faults(Translator& translator, [[maybe_unused]] ClaimSignal claim) {
  the_translator = &translator;
  translator.start(make_shortcut());
#ifdef __x86_64__
  claim(SIGSEGV, handle_fault);
  for (const int signal : {SIGFPE, SIGBUS, SIGILL}) claim(signal, leave_copy);
#endif
}

#ifdef __x86_64__
extern "C" [[gnu::used]] GateFrame::Outcome mapsan_look_closely(GateFrame& frame) {
  const int saved = errno;
  GateFrame::Outcome outcome = GateFrame::kGoOn;
  if (frame.address == AnyAddress(&frame.bytes).value()) {
    put_back(frame);
    watch_copy({AnyAddress(frame.split_address), frame.trapped->size},
               frame.trapped->return_address);
  } else {
    const AnyRange range{in_place(frame.address), frame.trapped->size};
    const bool needs_watch = judge_instruction(*frame.trapped, range);
    // The thread must not leave the copy between a load and its store.
    tracing.fuel = Tracing::kFullFuel;
    if (tracing.copy_count > 0) tracing.accesses_left = Tracing::kAccessesPerSignal;
    frame.address = AnyAddress(place_of(range)).value();
    if (needs_watch || (frame.address == range.begin.value() && any_is_closed(range)))
      outcome = put_together(frame, range);
  }
  errno = saved;
  return outcome;
}
#endif

}  // namespace mapsan::pages
