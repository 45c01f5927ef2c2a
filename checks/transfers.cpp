// The rules of level data.
#include <fmt/core.h>

#include "checks/contents.h"
#include "checks/wording.h"

namespace mapsan {
namespace {

Finding about_range(const Mapped& mapped, std::string_view rule, Severity severity,
                    const Site* site, HostRange differing) {
  Finding finding{.rule = std::string(rule),
                  .severity = severity,
                  .variable = mapped.name ? mapped.name->expression : "",
                  .device = mapped.device,
                  .location = at(site),
                  .with_stack = false};
  finding.bars = picture({{"mapped", mapped.storage,
                           fmt::format("{}, {}", mapped.subject, bytes(mapped.storage.size))},
                          {"differs", differing,
                           fmt::format("bytes {} to {}", differing.begin - mapped.storage.begin,
                                       differing.end() - mapped.storage.begin - 1)}});
  if (mapped.site && mapped.site != site) {
    finding.related = {mapped.here()};
  }
  return finding;
}

std::string subject(const Skip& skip, const Mapped& mapped) {
  return skip.name ? skip.name->expression : mapped.subject;
}

}  // namespace

Finding skipped_copy_to(Program& program, const Mapped& mapped, const Skip& skip,
                        HostRange differing) {
  Finding finding = about_range(mapped, "skipped-copy-to", Severity::warning, skip.site, differing);
  finding.message =
      fmt::format("{} is not copied because it is already present, but the host has changed {}",
                  subject(skip, mapped), elements(program, mapped, differing));
  finding.fix = "use target update to(...), or map(always, to: ...)";
  return finding;
}

Finding skipped_copy_back(Program& program, const Mapped& mapped, const Skip& skip,
                          HostRange differing, const Site* dropped) {
  Finding finding =
      about_range(mapped, "skipped-copy-back", skip.both_ways ? Severity::note : Severity::warning,
                  skip.site, differing);
  finding.message = fmt::format(
      "{} is not copied back because it is still referenced, and the device's {} never reaches the "
      "host",
      subject(skip, mapped), elements(program, mapped, differing));
  if (dropped)
    finding.related.push_back(
        {"dropped here", "the device's changes were dropped here", at(dropped)});
  finding.fix =
      "use target update from(...) or map(always, from: ...), or give the outermost mapping a from";
  return finding;
}

Finding overwritten_host_write(Program& program, const Mapped& mapped, const Site* site,
                               HostRange differing) {
  Finding finding =
      about_range(mapped, "overwritten-host-write", Severity::warning, site, differing);
  finding.message =
      fmt::format("the copy back of {} overwrites {}, which only the host has changed",
                  mapped.subject, elements(program, mapped, differing));
  finding.fix = "use target update to(...) after the host's writes, or do not copy this back";
  finding.with_stack = true;
  return finding;
}

Finding lost_device_write(Program& program, const Mapped& mapped, const Site* site,
                          HostRange differing) {
  Finding finding = about_range(mapped, "lost-device-write", Severity::note, site, differing);
  finding.message = fmt::format("the device has changed {}, which is unmapped without a copy back",
                                elements(program, mapped, differing));
  finding.fix = "map it from or tofrom, unless it is scratch space";
  return finding;
}

Finding unattached_pointer(const Mapped& mapped, const Site* kernel, HostAddress pointer,
                           const Memory& pointee) {
  Finding finding{
      .rule = "unmapped-pointer",
      .severity = Severity::note,
      .message = fmt::format(
          "the pointer at byte {} of {} reaches device {} as a host address, in {}",
          pointer - mapped.storage.begin, mapped.subject, mapped.device, describe(pointee)),
      .variable = mapped.name ? mapped.name->expression : "",
      .device = mapped.device,
      .location = at(kernel),
      .related = history(pointee),
      .fix = "if kernels follow it, map its pointee through the member, as in map(s, s.p[0:n])"};
  if (mapped.site && mapped.site != kernel) finding.related.push_back(mapped.here());
  return finding;
}

}  // namespace mapsan
