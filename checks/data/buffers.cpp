// stale-host-read, for bytes that go to MPI or into a file.
#include <fmt/core.h>

#include <algorithm>

#include "checks/access/checks.h"
#include "checks/access/judge.h"
#include "checks/data/checks.h"
#include "checks/elements.h"
#include "checks/map/waits.h"
#include "checks/wording.h"

namespace mapsan {
namespace {

std::string what_it_does(const Context& context, const Buffer& buffer, const Mapped& mapped,
                         HostRange range) {
  const std::string named = elements(context.program, mapped, range);
  return buffer.use == Buffer::Use::sent
             ? fmt::format("{} sends {}", buffer.routine, named)
             : fmt::format("{} writes {} to a file", buffer.routine, named);
}

void add_at_call(const Context& context, const Buffer& buffer, Finding finding, Results& results) {
  std::vector<std::uintptr_t> calls =
      context.program.calls_of_program().value_or(std::vector<std::uintptr_t>());
  calls.erase(calls.begin(), std::ranges::find(calls, buffer.pc));
  finding.location.calls = calls.empty() ? std::vector{buffer.pc} : std::move(calls);
  results.findings.push_back(std::move(finding));
}

Access read_by(const Buffer& buffer, HostRange bytes, WordState state) {
  return {.size = bytes.size,
          .bytes = any_side(bytes),
          .state = state,
          .calls = {buffer.pc},
          .routine = buffer.routine,
          .use = buffer.use};
}

// Returns whether there is a finding. The call is still under way, so its stack is the current one.
bool check_read(const Context& context, const Buffer& buffer, WordState state, WordFacts facts,
                Results& results) {
  if (facts.missing && facts.missing->skip &&
      !facts.missing->skip->range.contains(facts.range.begin))
    facts.missing->skip.reset();
  Results found;
  check_access(context, read_by(buffer, facts.range, state), facts, nullptr, found);
  if (found.findings.empty()) return false;
  Finding& finding = found.findings.front();
  finding.with_stack = true;
  finding.stack_calls.clear();
  add_at_call(context, buffer, std::move(finding), results);
  std::move(found.findings.begin() + 1, found.findings.end(), std::back_inserter(results.findings));
  return true;
}

}  // namespace

bool check_buffer(const Context& context, const Buffer& buffer, const Mapping& mapping,
                  Results& results) {
  for (const HostRange range : buffer.ranges) {
    const HostRange stale =
        context.both_sides.differing(mapping, range, Difference::stale_on_host, {});
    if (stale.empty()) continue;
    return check_read(
        context, buffer, on_host(Value::stale),
        {.mapped = Mapped(mapping), .range = stale, .missing = missing_copy_of(mapping)}, results);
  }
  return false;
}

bool check_buffer(const Context& context, const Buffer& buffer, const StaleHostData::Array& array,
                  Results& results) {
  for (const HostRange range : buffer.ranges) {
    const HostRange part = range.intersection(array.mapped.storage);
    const std::optional<HostAddress> first = first_still_stale(array, part, context.memory_reader);
    if (!first) continue;
    const HostAddress last = array.marks.last_in(part).value_or(*first);
    return check_read(context, buffer, on_host(Value::dropped),
                      {.mapped = array.mapped,
                       .range = HostRange::between(*first, last + 1),
                       .missing = array.missing},
                      results);
  }
  return false;
}

bool check_device_buffer(const Context& context, const Buffer& buffer, const Mapping& copy,
                         HostRange part, const Operation& operation, Results& results) {
  if (!operation.is_nowait || operation.was_awaited || !operation.order_is_known) return false;
  const auto use = std::ranges::find_if(operation.uses, [&](const StorageUse& each) {
    if (each.serial != copy.serial || operation.device != copy.device_number) return false;
    if (each.kind != Use::kernel) return each.copies_to_device() && each.range.overlaps(part);
    return !each.copies() && each.changed && !each.changes_are_mixed && each.changed->any_in(part);
  });
  if (use == operation.uses.end()) return false;
  const Mapped mapped(copy);
  Finding finding = used_before_wait(
      operation.site, mapped, what_it_does(context, buffer, mapped, part), {}, Filled::on_device);
  if (use->changes_are_assumed) finding.severity = Severity::warning;
  add_at_call(context, buffer, std::move(finding), results);
  return true;
}

}  // namespace mapsan
