// The rules of level access.
#include <fmt/core.h>

#include <utility>

#include "checks/contents.h"
#include "checks/wording.h"

namespace mapsan {
namespace {

// Located at the instruction, with the constructs that bear on it as notes.
Finding about_touch(const Mapped& mapped, const Touch& touch, std::string_view rule,
                    Severity severity) {
  Finding finding{.rule = std::string(rule),
                  .severity = severity,
                  .variable = mapped.name ? mapped.name->expression : "",
                  .device = mapped.device,
                  .location = {.calls = touch.calls},
                  .with_stack = touch.kernel != nullptr};
  if (touch.kernel && touch.kernel != mapped.site) {
    finding.related.push_back({"launched here", "the kernel was launched here", at(touch.kernel)});
  }
  if (mapped.site) finding.related.push_back(mapped.here());
  return finding;
}

// A program that says tofrom may have meant only the other direction.
Severity severity_of(const std::optional<Skip>& skip) {
  return skip && !skip->both_ways ? Severity::error : Severity::warning;
}

}  // namespace

Finding device_out_of_bounds(Program& program, const Mapped& mapped, const Touch& touch,
                             const Site* unmapped) {
  Finding finding = about_touch(mapped, touch, "device-out-of-bounds", Severity::error);
  finding.message =
      fmt::format("the kernel {} {}, {}", touch.writes ? "writes" : "reads",
                  elements(program, mapped, {touch.address, 1}),
                  unmapped ? "after it was unmapped" : "outside the mapped " + mapped.subject);
  if (unmapped) finding.related.push_back({"unmapped here", "it was unmapped here", at(unmapped)});
  finding.fix = unmapped
                    ? "unmap it after the last kernel that uses it, or attach its pointer again"
                    : "map all that the kernel touches, or correct the index";
  return finding;
}

Finding uninitialized_read(Program& program, const Mapped& mapped, const Touch& touch,
                           bool computes) {
  Finding finding = about_touch(mapped, touch, "uninitialized-read",
                                computes ? Severity::error : Severity::warning);
  finding.message = fmt::format("the kernel {} {}, which nothing has written on the device",
                                computes ? "computes with" : "reads",
                                elements(program, mapped, {touch.address, 1}));
  finding.fix = "map it to or tofrom, or update it; alloc and from copy nothing to the device";
  return finding;
}

Finding overwritten_canary(Program& program, const Mapped& mapped, HostAddress address,
                           const Site* writer) {
  Finding finding =
      device_out_of_bounds(program, mapped, {.address = address, .writes = true}, nullptr);
  finding.location = at(writer ? writer : mapped.site);
  if (!writer) finding.message += "; it may have been any of several kernels";
  if (!writer || writer == mapped.site) finding.related.clear();
  return finding;
}

Finding poison_copied_back(Program& program, const Mapped& mapped, HostRange unset,
                           const Site* site) {
  Finding finding = about_touch(mapped, {}, "uninitialized-read", Severity::warning);
  finding.location = at(site);
  if (site == mapped.site) finding.related.clear();
  finding.message = fmt::format("the copy back reads {}, which nothing has written on the device",
                                elements(program, mapped, unset));
  finding.fix = "map it tofrom, copy back only what kernels write, or correct the loop's bounds";
  return finding;
}

Finding stale_device_read(Program& program, const Mapped& mapped, const Touch& touch,
                          const std::optional<Skip>& skip) {
  Finding finding = about_touch(mapped, touch, "stale-device-read", severity_of(skip));
  finding.message = fmt::format("the kernel reads {}, which the host has since changed",
                                elements(program, mapped, {touch.address, 1}));
  if (skip)
    finding.related.push_back(
        {"skipped here", "this copied nothing, since it was already present", at(skip->site)});
  finding.fix = "put target update to(...) before the kernel";
  return finding;
}

Finding stale_host_read(Program& program, const Mapped& mapped, const Touch& touch,
                        const Withheld& withheld) {
  Finding finding = about_touch(mapped, touch, "stale-host-read", severity_of(withheld.skip));
  finding.message =
      fmt::format("{} {}, which device {} has since changed",
                  touch.kernel ? "the kernel is sent, and reads, the host's" : "the host reads",
                  elements(program, mapped, {touch.address, 1}), mapped.device);
  if (withheld.writer && withheld.writer != mapped.site) {
    finding.related.push_back({"changed here", "this kernel changed it", at(withheld.writer)});
  }
  if (withheld.skip) {
    finding.related.push_back({"skipped here",
                               "this copied nothing back, since it was still referenced",
                               at(withheld.skip->site)});
  }
  if (withheld.unmapped && withheld.unmapped != mapped.site) {
    finding.related.push_back(
        {"unmapped here", "it was unmapped here, without a copy back", at(withheld.unmapped)});
  }
  finding.fix = withheld.unmapped ? "unmap it with from or tofrom"
                                  : "put target update from(...) before the read";
  return finding;
}

Finding followed_pointer(Finding suspicion, const Touch& touch) {
  suspicion.related.insert(suspicion.related.begin(),
                           {"launched here", suspicion.message, suspicion.location});
  suspicion.severity = Severity::error;
  suspicion.message = fmt::format("the kernel {} host memory through a pointer that nothing maps",
                                  touch.writes ? "writes" : "reads");
  suspicion.location = {.calls = touch.calls};
  return suspicion;
}

}  // namespace mapsan
