#include "observe/pages/host_access.h"

#include <algorithm>

#include "observe/instructions/value_flow.h"
#include "process/own_memory.h"

namespace mapsan {
namespace {

constexpr std::size_t kWidest = 64;

std::uintptr_t saved(const ucontext_t& context, int name) {
  return static_cast<std::uintptr_t>(context.uc_mcontext.gregs[name]);
}

}  // namespace

HostAccess::HostAccess(const siginfo_t& info, const ucontext_t& context, const CLibrary& c_library)
    : context_(context), pc_(saved(context, REG_RIP)) {
  const std::optional<Instruction> instruction = decode(pc_);
  if (!instruction) return;
  if ((instruction->decoded.attributes & ZYDIS_ATTRIB_HAS_REP) != 0) {
    take_repeated(*instruction, context);
    return;
  }
  const std::optional<MemoryUse> use = memory_use(*instruction, context);
  if (!use) {
    // Of a masked or scattered access, only the address of the fault is known.
    const HostAddress address(info.si_addr);
    if ((saved(context, REG_ERR) & kWriteFault) != 0) {
      written = {address, instruction->decoded.meta.category == ZYDIS_CATEGORY_PUSH ||
                                  instruction->decoded.meta.category == ZYDIS_CATEGORY_CALL
                              ? sizeof(void*)
                              : kWidest};
    } else if (gathers(*instruction)) {
      read_ = {address, sizeof(float)};
    }
    return;
  }
  const HostRange range{HostAddress(use->address), use->size};
  if (use->writes) written = range;
  const Fate fate = use->reads ? fate_of_read(pc_) : Fate::copied;
  // A store to a bit-field reads its neighbours, but does nothing with them.
  if (!use->reads || (use->writes && fate != Fate::computed_with)) return;
  read_ = range;
  if (range.size > sizeof(double)) lane_ = lane_size(fate);
  if (const auto routine = c_library.routine_at(pc_); routine != CLibrary::Routine::none)
    take_library_read(routine, context);
}

void HostAccess::take_repeated(const Instruction& instruction, const ucontext_t& context) {
  constexpr std::uintptr_t kBackwards = 0x400;
  const std::size_t element = instruction.decoded.operand_width / 8U;
  const std::size_t size = saved(context, REG_RCX) * element;
  const auto range_from = [&](int name) {
    const HostAddress first(saved(context, name));
    return HostRange{(saved(context, REG_EFL) & kBackwards) != 0 ? first + element - size : first,
                     size};
  };
  repeats = only_copies_ = true;
  for (const ZydisDecodedOperand& operand : instruction.operands()) {
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY) continue;
    if (operand.mem.base == ZYDIS_REGISTER_RSI) read_ = range_from(REG_RSI);
    if (operand.mem.base == ZYDIS_REGISTER_RDI && writes(operand)) written = range_from(REG_RDI);
  }
}

// The C library's routines load whole vectors, which may reach past what they were given.
void HostAccess::take_library_read(CLibrary::Routine routine, const ucontext_t& context) {
  lane_ = 0;
  only_copies_ = true;
  if (routine == CLibrary::Routine::copying) return;
  if (routine == CLibrary::Routine::comparing) {
    // The length is the third argument.
    if (read_.size > sizeof(double)) read_.size = std::min(read_.size, saved(context, REG_RDX));
    return;
  }
  scans_string = true;
  if (read_.size <= sizeof(double)) return;
  const std::uintptr_t address = read_.begin.value();
  const bool at_argument = address == saved(context, REG_RDI) || address == saved(context, REG_RSI);
  read_.size = at_argument ? 1 : 0;
}

bool HostAccess::uses_unset(const HostMarks& marks) const {
  if (only_copies_ || !marks.storage().contains(read_)) return false;
  // A vector that is computed with may have lanes of no use, and a small struct has padding. A byte or a
  // bit-field may have been set to just what the poison has there, and be next to padding.
  constexpr std::size_t kBeyondPadding = 16;
  const std::size_t beyond = read_.size < sizeof kPoison ? kBeyondPadding : 0;
  const HostRange around =
      marks.storage().intersection({read_.begin - beyond, read_.size + (2 * beyond)});
  const std::size_t step = beyond > 0 ? 1 : around.size - 1;
  for (HostAddress at = around.begin; at < around.end(); at = at + step) {
    if (!marks.any_in({at, 1})) return false;
  }
  return flow_of_load(context_) == Flow::computed_with;
}

std::optional<HostAddress> HostAccess::marked_read(const Guard& guard, HostRange page) const {
  const HostMarks& marks = *guard.marks;
  const std::optional<HostAddress> first = marks.first_in(read_.intersection(page));
  if (!first) return {};
  for (HostAddress at = read_.begin; lane_ > 0 && at < read_.end(); at = at + lane_) {
    if (!marks.any_in({at, lane_})) return {};
  }
  const bool unset =
      marks.state_at(*first).is_unset() && read_own_word(marks.word_of(*first)) == kPoison;
  return !unset || uses_unset(marks) ? first : std::nullopt;
}

}  // namespace mapsan
