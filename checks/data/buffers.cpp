// stale-host-read and uninitialized-read, for bytes that go to MPI or into a file.
#include <fmt/core.h>

#include <algorithm>

#include "checks/data/checks.h"
#include "checks/elements.h"
#include "checks/map/waits.h"
#include "checks/stale_host.h"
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

void add_stale(const Context& context, const Buffer& buffer, const Mapped& mapped,
               MissingCopy missing, HostRange stale, Results& results) {
  if (missing.skip && !missing.skip->range.contains(stale.begin)) missing.skip.reset();
  Finding finding = about_stale_host_data(mapped, missing, stale.begin, "this call");
  finding.message = fmt::format("{}, which device {} has since changed",
                                what_it_does(context, buffer, mapped, stale), mapped.device);
  add_at_call(context, buffer, std::move(finding), results);
  if (missing.skip)
    results.findings.push_back(note_on_skipped_copy_back(mapped, *missing.skip, stale));
}

// A few unset bytes may be the padding of a struct, and programs often send the unused end of a buffer
// along. So this is a warning, and only for a buffer that begins with many unset bytes.
bool begins_unset(const Context& context, HostRange range) {
  constexpr std::size_t kWords = 64;
  std::array<std::uint32_t, kWords> words{};
  return range.size >= sizeof words &&
         context.memory_reader.read_host(range.begin, std::as_writable_bytes(std::span(words))) &&
         std::cmp_equal(std::ranges::count(words, kPoison), kWords);
}

}  // namespace

bool check_buffer(const Context& context, const Buffer& buffer, const Mapping& mapping,
                  Results& results) {
  for (const HostRange range : buffer.ranges) {
    const HostRange stale =
        context.both_sides.differing(mapping, range, stale_on_host(*mapping.contents));
    if (stale.empty()) continue;
    add_stale(context, buffer, Mapped(mapping), missing_copy_of(mapping), stale, results);
    return true;
  }
  return false;
}

bool check_buffer(const Context& context, const Buffer& buffer, const StaleHostData::Array& array,
                  Results& results) {
  for (const HostRange range : buffer.ranges) {
    const HostRange part = range.intersection(array.mapped.storage);
    if (!array.marks->any_in(part)) continue;
    if (array.unread) return false;
    if (array.not_awaited != 0) {
      const Operation* operation = context.model.operations.find(array.not_awaited);
      if (!operation || !operation->order_is_known) return false;
      add_at_call(context, buffer,
                  used_before_wait(operation->site, array.mapped,
                                   what_it_does(context, buffer, array.mapped, part), {}),
                  results);
      return true;
    }
    if (array.copied_unset && begins_unset(context, part)) {
      add_at_call(context, buffer,
                  {.rule = Rule::uninitialized_read,
                   .severity = Severity::warning,
                   .message = what_it_does(context, buffer, array.mapped, {part.begin, 1}) +
                              ", which nothing had written on the device when it was copied back",
                   .variable = array.mapped.name ? array.mapped.name->expression : "",
                   .item = item_of(array.mapped),
                   .device = array.mapped.device,
                   .related = {{"copied here", "it was copied back here", at(array.copied_unset)}},
                   .fix = copy_in_first(array.copied_unset)},
                  results);
      return true;
    }
    const std::optional<HostAddress> first =
        array.copied_unset ? std::nullopt : first_still_stale(array, part, context.memory_reader);
    if (!first) continue;
    const HostAddress last = array.marks->last_in(part).value_or(*first);
    add_stale(context, buffer, array.mapped, array.missing, HostRange::between(*first, last + 1),
              results);
    return true;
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
