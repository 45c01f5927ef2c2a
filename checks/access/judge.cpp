#include "checks/access/judge.h"

namespace mapsan {
namespace {

// Programs read old values on purpose, as for a reference result. The mistake is proven only if the program
// has asked for the copy. With tofrom it may have meant only the other direction.
Severity severity_of(const std::optional<Skip>& skip) {
  return skip && !skip->both_ways ? Severity::error : Severity::warning;
}

Verdict on_stale(bool on_device, const WordFacts& facts) {
  if (on_device) return {Rule::stale_device_read, severity_of(facts.skipped_to)};
  return {Rule::stale_host_read, severity_of(facts.missing ? facts.missing->skip : std::nullopt)};
}

Verdict on_copy_of_stale(const FirstCopy& first) {
  if (first.how == Copied::over_device_write) return {Rule::lost_device_write, Severity::warning};
  if (first.how == Copied::over_host_write)
    return {Rule::overwritten_host_write, Severity::warning};
  return on_stale(first.access.state.on_device(), first.facts);
}

std::optional<Verdict> on_unset(const Access& access, const WordFacts& facts) {
  // A few unset bytes among others may be the padding of a struct, and programs often send the unused end of
  // a buffer along.
  constexpr std::size_t kLongerThanPadding = 4;
  const bool is_whole = access.bytes.size == access.size;
  const bool compares_memory = access.operation == Access::Operation::compute &&
                               access.size > kLongestScalar &&
                               access.bytes.size >= kLongerThanPadding;
  if (!is_whole && !compares_memory) return {};
  const bool is_leftover = facts.first_copy && facts.first_copy->how == Copied::left_in_pool;
  const bool is_proven = access.operation == Access::Operation::compute && is_whole && !is_leftover;
  return Verdict{Rule::uninitialized_read, is_proven ? Severity::error : Severity::warning};
}

}  // namespace

std::optional<Verdict> judge(const Access& access, const WordFacts& facts) {
  using Place = WordFacts::Place;
  const WordState state = access.state;
  if (facts.place == Place::own) return {};
  if (facts.place == Place::freed) return Verdict{Rule::use_after_free, Severity::error};
  if (facts.place != Place::inside) return Verdict{Rule::device_out_of_bounds, Severity::error};
  if (state.on_device() != access.by_kernel && access.routine.empty())
    return Verdict{access.by_kernel ? Rule::unmapped_pointer : Rule::address_mixup,
                   Severity::error};
  if (access.operation == Access::Operation::store || !state.load_matters() ||
      state == kLeftInBlock)
    return {};
  if (state.value() == Value::not_awaited)
    return facts.not_awaited ? std::optional(Verdict{Rule::missing_wait, Severity::error})
                             : std::nullopt;
  // The copy takes the state along, and is judged when it is used.
  if (access.operation == Access::Operation::copy) return {};
  if (state.is_unset()) return on_unset(access, facts);
  if (!state.is_copy()) return on_stale(state.on_device(), facts);
  return facts.first_copy ? std::optional(on_copy_of_stale(*facts.first_copy)) : std::nullopt;
}

}  // namespace mapsan
