#include "checks/stale_host.h"

#include "checks/wording.h"

namespace mapsan {

Finding about_stale_host_data(const Mapped& mapped, const MissingCopy& missing, HostAddress byte,
                              std::string_view use) {
  Finding finding{
      .variable = mapped.name ? mapped.name->expression : "",
      .item = item_of(mapped),
      .device = mapped.device,
      .fix = missing.unmapped ? in_language(missing.unmapped, "unmap it with from or tofrom",
                                            "unmap it with copyout or copy")
             : mapped.name && mapped.name->is_owner && missing.writer
                 ? fmt::format("put {} between the end of that kernel and {}",
                               update_host(mapped, missing.writer), use)
                 : fmt::format("put {} before {}", update_host(mapped, missing.writer), use)};
  if (mapped.site) finding.related.push_back(mapped_here(mapped));
  if (missing.writer && missing.writer != mapped.site) {
    finding.related.push_back({"changed here",
                               missing.writer_was_seen
                                   ? "this kernel changed it"
                                   : "this is the latest construct that could have changed it",
                               at(missing.writer)});
  }
  if (missing.store != 0) finding.related.push_back(stored_here(missing.store, true));
  if (missing.skip) {
    finding.related.push_back({"skipped here",
                               "this copied nothing back, since it was still referenced",
                               at(missing.skip->site)});
  }
  if (missing.unmapped && missing.unmapped != mapped.site) {
    finding.related.push_back(
        {"unmapped here", "it was unmapped here, without a copy back", at(missing.unmapped)});
  }
  if (missing.overwritten.contains(byte)) {
    finding.related.push_back({"overwritten here",
                               "this update went to the device, and overwrote the changes",
                               at(missing.overwritten_at)});
    finding.fix = reverse_update(missing.overwritten_at);
  }
  return finding;
}

}  // namespace mapsan
