#include "observe/pages/variable_traps.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "observe/instructions/memory_use.h"
#include "observe/pages/arena.h"
#include "process/own_memory.h"
#include "shadow/caps.h"

namespace mapsan::cpu {
namespace {

// The pages that this thread's next SIGTRAP closes again. An instruction may touch two.
[[gnu::tls_model("initial-exec")]] thread_local std::array<HostAddress, 2> stepped_pages;

bool protect(HostRange page, bool closed) {
  return Arena::protect({DeviceAddress(page.begin.value()), page.size}, closed);
}

std::optional<HostAddress> first_stale(const StaleVariable& variable, HostRange range) {
  const auto found = std::ranges::upper_bound(variable.stale, range.begin, {}, &HostRange::end);
  if (found == variable.stale.end() || !found->overlaps(range)) return {};
  return std::max(found->begin, range.begin);
}

}  // namespace

VariableTraps::ClosedPage* VariableTraps::page_at(HostAddress address) {
  const std::span pages(pages_.data(), page_count_);
  const auto found = std::ranges::find_if(
      pages, [&](const ClosedPage& page) { return page.range.contains(address); });
  return found == pages.end() ? nullptr : &*found;
}

void VariableTraps::close() {
  if (variables_.empty()) return;
  is_done_ = std::vector<std::atomic<bool>>(variables_.size());
  steps_of_kernel_ = 0;
  for (const StaleVariable& variable : variables_) {
    const HostRange all = pages_around(variable.place);
    for (HostRange page{all.begin, kPage}; page.begin < all.end(); page.begin = page.end()) {
      if (!first_stale(variable, page) || page_at(page.begin)) continue;
      if (page_count_ == caps::kClosedVariablePages ||
          (!exhaustive_ && steps_of_process_ > caps::kVariableStepsForProcess)) {
        ran_out = true;
        break;
      }
      ClosedPage& closed = pages_[page_count_];
      closed.range = page;
      std::memcpy(closed.bytes.data(), page.begin.pointer(), kPage);
      closed.is_watched = true;
      ++page_count_;
    }
  }
  for (const ClosedPage& page : std::span(pages_.data(), page_count_)) protect(page.range, true);
}

void VariableTraps::open() {
  for (const ClosedPage& page : std::span(pages_.data(), page_count_)) protect(page.range, false);
  page_count_ = 0;
  variables_.clear();
}

bool VariableTraps::has_stale_bytes(HostRange page) const {
  return std::ranges::any_of(variables_, [&](const StaleVariable& each) {
    return !is_done_[&each - variables_.data()] && first_stale(each, page);
  });
}

void VariableTraps::judge(const ClosedPage& page, const ucontext_t& context) {
  const auto pc = static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RIP]);
  const std::optional<Instruction> instruction = decode(pc);
  const std::optional<MemoryUse> use =
      instruction ? memory_use(*instruction, context) : std::nullopt;
  // A library, and a vector that is taken apart, may load more than is used.
  if (!use || (!use->writes && (c_library_.contains(pc) || lane_size(fate_of_read(pc)) != 0)))
    return;
  const HostRange range = HostRange{HostAddress(use->address), use->size}.intersection(page.range);
  for (const StaleVariable& variable : variables_) {
    if (!variable.place.overlaps(range)) continue;
    const std::optional<HostAddress> stale =
        use->reads ? first_stale(variable, range) : std::nullopt;
    // Another thread may have stored a value while the page was open.
    const bool is_old = stale && *static_cast<const volatile std::byte*>(stale->pointer()) ==
                                     page.bytes[*stale - page.range.begin];
    if ((!is_old && !use->writes) || is_done_[&variable - variables_.data()].exchange(true))
      continue;
    const HostAddress byte = stale.value_or(std::max(range.begin, variable.place.begin));
    log_.add({.kind = TrappedAccess::Kind::watched,
              .writes = !is_old,
              .address = (variable.copy + (byte - variable.place.begin)).value(),
              .pc = pc + 1});
  }
}

bool VariableTraps::handle_fault(const siginfo_t& info, ucontext_t& context, bool own) {
  ClosedPage* page = info.si_code == SEGV_ACCERR ? page_at(HostAddress(info.si_addr)) : nullptr;
  if (!page || !protect(page->range, false)) return false;
  if (!page->is_watched) return true;
  if (!own) judge(*page, context);
  const auto pc = static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RIP]);
  const std::optional<Instruction> instruction = decode(pc);
  // The stores of a string instruction cannot be judged, and a library may hand a text to the system.
  const bool can_follow = instruction &&
                          (instruction->decoded.attributes & ZYDIS_ATTRIB_HAS_REP) == 0 &&
                          (memory_use(*instruction, context) ||
                           (context.uc_mcontext.gregs[REG_ERR] & kWriteFault) == 0) &&
                          c_library_.routine_at(pc) != CLibrary::Routine::other &&
                          sigismember(&context.uc_sigmask, SIGTRAP) == 0;
  const bool affordable = exhaustive_ || ++steps_of_kernel_ <= caps::kVariableStepsForKernel;
  ++steps_of_process_;
  if (const bool matters = has_stale_bytes(page->range); !matters || !can_follow || !affordable) {
    if (matters) ran_out = true;
    page->is_watched = false;
    return true;
  }
  stepped_pages[stepped_pages[0] && stepped_pages[0] != page->range.begin ? 1 : 0] =
      page->range.begin;
  context.uc_mcontext.gregs[REG_EFL] |= kTrapFlag;
  return true;
}

bool VariableTraps::handle_trap(const siginfo_t& info, ucontext_t& context) {
  if (!stepped_pages[0]) return false;
  context.uc_mcontext.gregs[REG_EFL] &= ~kTrapFlag;
  for (const HostAddress address : std::exchange(stepped_pages, {})) {
    const ClosedPage* page = address ? page_at(address) : nullptr;
    if (page && page->is_watched) protect(page->range, true);
  }
  // The step's signal may have been merged with a watchpoint's.
  return info.si_code == TRAP_TRACE;
}

}  // namespace mapsan::cpu
