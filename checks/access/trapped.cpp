// The findings for an instruction that has been trapped.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "checks/access/checks.h"
#include "checks/data/checks.h"
#include "checks/elements.h"
#include "checks/map/waits.h"
#include "checks/stale_host.h"
#include "checks/wording.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

struct Touch {
  // The host address that corresponds to the byte.
  HostAddress address;
  bool writes = false;
  std::vector<std::uintptr_t> calls;
  // Null for an access by the host.
  const Site* kernel = nullptr;
};

Touch touch_of(const Access& access, HostAddress address, const Site* kernel) {
  Touch touch{address, access.writes, {access.pc}, access.by_kernel ? kernel : nullptr};
  if (access.callers.front() != 0) {
    touch.calls.insert(touch.calls.end(), access.callers.begin(),
                       std::ranges::find(access.callers, 0));
    return touch;
  }
  if (access.caller == 0) return touch;
  // In a library routine, the top of the stack is most likely the return address.
  touch.calls.push_back(access.caller);
  // A kernel that ends in that call has left no return address of its own.
  if (kernel) touch.calls.push_back(kernel->pc);
  return touch;
}

Related launched_here(const Site* kernel) {
  return {"launched here", "the kernel was launched here", at(kernel)};
}

// Located at the instruction, with the constructs that bear on it as notes.
Finding about_touch(const Mapped& mapped, const Touch& touch, Rule rule, Severity severity) {
  Finding finding{.rule = rule,
                  .severity = severity,
                  .variable = mapped.name ? mapped.name->expression : "",
                  .item = item_of(mapped),
                  .device = mapped.device,
                  .location = {.calls = touch.calls},
                  .with_stack = touch.kernel != nullptr};
  if (touch.kernel && touch.kernel != mapped.site) {
    finding.related.push_back(launched_here(touch.kernel));
  }
  if (mapped.site) finding.related.push_back(mapped_here(mapped));
  return finding;
}

// A program that says tofrom may have meant only the other direction.
Severity severity_of(const std::optional<Skip>& skip) {
  return skip && !skip->both_ways ? Severity::error : Severity::warning;
}

Finding device_out_of_bounds(Program& program, const Mapped& mapped, const Touch& touch,
                             const Site* unmapped) {
  Finding finding = about_touch(mapped, touch, Rule::device_out_of_bounds, Severity::error);
  finding.message =
      fmt::format("the kernel {} {}, {}", touch.writes ? "writes" : "reads",
                  elements(program, mapped, {touch.address, 1}),
                  unmapped ? "after it was unmapped" : "outside the mapped " + subject(mapped));
  if (unmapped) finding.related.push_back({"unmapped here", "it was unmapped here", at(unmapped)});
  finding.fix = unmapped
                    ? "unmap it after the last kernel that uses it, or attach its pointer again"
                    : "map all that the kernel touches, or correct the index";
  return finding;
}

Finding uninitialized_read(Program& program, const Mapped& mapped, const Touch& touch,
                           bool computes) {
  Finding finding = about_touch(mapped, touch, Rule::uninitialized_read,
                                computes ? Severity::error : Severity::warning);
  finding.message = fmt::format("the kernel {} {}, which nothing has written on the device",
                                computes ? "computes with" : "reads",
                                elements(program, mapped, {touch.address, 1}));
  finding.fix = in_language(
      mapped.site ? mapped.site : touch.kernel,
      "map it to or tofrom, or update it; alloc and from copy nothing to the device",
      "use copyin or copy, or update device; create and copyout copy nothing to the device");
  return finding;
}

Finding stale_device_read(Program& program, const Mapped& mapped, const Touch& touch,
                          const AccessOutcome& outcome) {
  const std::optional<Skip>& skip = outcome.skipped_to;
  Finding finding = about_touch(mapped, touch, Rule::stale_device_read, severity_of(skip));
  finding.message = fmt::format("the kernel reads {}, which the host has since changed",
                                elements(program, mapped, {touch.address, 1}));
  if (skip)
    finding.related.push_back(
        {"skipped here", "this copied nothing, since it was already present", at(skip->site)});
  if (outcome.received) {
    finding.related.push_back(
        {"received here",
         fmt::format("{} stored the host's newer values here", outcome.received->routine),
         {.calls = outcome.received->calls}});
  }
  finding.fix = fmt::format("put {} {}before the kernel", update_device(touch.kernel),
                            outcome.received ? "after that call and " : "");
  if (outcome.device_has_changes)
    finding.fix +=
        "; send only what the host has changed, since the device's other values are newer";
  return finding;
}

// The read is reported later, so its stack must come from the trap.
void place_at(const Touch& touch, Finding& finding) {
  finding.location = {.calls = touch.calls};
  finding.with_stack = touch.kernel || touch.calls.size() > 1;
  if (!touch.kernel) finding.stack_calls = touch.calls;
}

Finding stale_host_read(Program& program, const Mapped& mapped, const Touch& touch,
                        const MissingCopy& missing) {
  Finding finding = about_stale_host_data(mapped, missing, touch.address);
  place_at(touch, finding);
  finding.message =
      fmt::format("{} {}, which device {} has since changed",
                  touch.kernel ? "the kernel is sent, and reads, the host's" : "the host reads",
                  elements(program, mapped, {touch.address, 1}), mapped.device);
  if (touch.kernel && touch.kernel != mapped.site)
    finding.related.insert(finding.related.begin(), launched_here(touch.kernel));
  return finding;
}

Finding unset_host_read(const Context& context, const Mapped& mapped, const Touch& touch,
                        const Site* copied) {
  Finding finding = about_touch(mapped, touch, Rule::uninitialized_read, Severity::error);
  place_at(touch, finding);
  finding.message = fmt::format(
      "the host computes with {}, which a copy back has filled with unset device memory",
      elements(context.program, mapped, {touch.address, 1}));
  if (copied != mapped.site)
    finding.related.push_back({"copied here", "it was copied back here", at(copied)});
  finding.fix = copy_in_first(copied);
  if (const std::optional<UnsetLoad>& load = context.model.unset_load) {
    finding.related.push_back(
        {"loaded here",
         fmt::format(
             "a kernel may have computed it here from {}, which nothing had written on the device",
             elements(context.program, load->mapped, {load->address, 1})),
         {.calls = {load->access.pc}}});
    finding.fix += fmt::format(
        "; if it comes from {}, {}", subject(load->mapped),
        in_language(load->kernel, "map that to or tofrom", "use copyin or copy for that"));
  }
  return finding;
}

// A compiler gives the place of a local array to other variables once it is out of scope. A scalar is left
// out, since the load of a value that an inlined function returns may be placed in its caller.
bool is_of_other_variable(Program& program, const Mapped& mapped, const std::optional<Frame>& frame,
                          const Touch& touch) {
  return frame && mapped.name && mapped.storage.size > kLongestScalar &&
         program.has_left_scope(*frame, *mapped.name, touch.calls);
}

// `suspicion` is the warning or note about the pointer.
Finding followed_pointer(Finding suspicion, const Touch& touch) {
  suspicion.related.insert(suspicion.related.begin(),
                           {"launched here", suspicion.message, suspicion.location});
  suspicion.severity = Severity::error;
  suspicion.message = fmt::format("the kernel {} host memory through a pointer that nothing maps",
                                  touch.writes ? "writes" : "reads");
  suspicion.location = {.calls = touch.calls};
  return suspicion;
}

}  // namespace

void check_access(const Context& context, const Access& access, const AccessOutcome& outcome,
                  const WatchedKernel& kernel, Results& results) {
  using Kind = Access::Kind;
  Program& program = context.program;
  const Touch touch = touch_of(access, outcome.address, kernel.site);
  if (!outcome.mapped) {
    const auto suspect = std::ranges::find_if(kernel.suspects, [&](const SuspectPointer& each) {
      return each.pointee.contains(outcome.address);
    });
    if (suspect != kernel.suspects.end()) results.add(followed_pointer(suspect->finding, touch));
    if (access.kind == Kind::after_unmap) {
      results.unchecked.push_back({"a kernel's access to memory that was unmapped long ago",
                                   "mapsan remembers the last " +
                                       caps::number(caps::kUnmappedCopies) + " unmapped copies"});
    }
    return;
  }
  const Mapped& mapped = *outcome.mapped;
  if (access.kind == Kind::outside || access.kind == Kind::after_unmap) {
    results.add(device_out_of_bounds(program, mapped, touch, outcome.unmapped));
  } else if (access.kind == Kind::computes_with_poison || access.kind == Kind::loads_poison) {
    results.add(
        uninitialized_read(program, mapped, touch, access.kind == Kind::computes_with_poison));
  } else if (access.writes || access.kind == Kind::may_compute_with_poison ||
             is_of_other_variable(program, mapped, outcome.frame, touch)) {
    return;
  } else if (outcome.not_awaited) {
    results.findings.push_back(used_before_wait(
        *outcome.not_awaited, mapped,
        "the host reads " + elements(program, mapped, {touch.address, 1}), touch.calls));
  } else if (outcome.copied_unset) {
    results.findings.push_back(unset_host_read(context, mapped, touch, outcome.copied_unset));
  } else if (!outcome.missing) {
    results.add(stale_device_read(program, mapped, touch, outcome));
    if (outcome.skipped_to)
      results.findings.push_back(
          note_on_skipped_copy_to(mapped, *outcome.skipped_to, {touch.address, 1}));
  } else if (access.by_kernel) {
    results.add(stale_host_read(program, mapped, touch, *outcome.missing));
  } else {
    results.findings.push_back(stale_host_read(program, mapped, touch, *outcome.missing));
    if (const std::optional<Skip>& skip = outcome.missing->skip)
      results.findings.push_back(note_on_skipped_copy_back(mapped, *skip, {touch.address, 1}));
  }
}

void check_unset_result(const Context& context, const Plan& plan, const Step& step,
                        HostAddress unset, Results& results) {
  if (!context.model.unset_load) return;
  const UnsetLoad& load = *context.model.unset_load;
  Finding finding = uninitialized_read(context.program, load.mapped,
                                       touch_of(load.access, load.address, load.kernel), true);
  finding.with_stack = false;
  finding.related.push_back(
      {"copied here",
       fmt::format("the result is a NaN in {}, which is copied back here",
                   elements(context.program, Mapped(*step.mapping), {unset, 1})),
       at(plan.construct.site)});
  results.add(std::move(finding));
}

}  // namespace mapsan
