#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "process/own_memory.h"
#include "process/process_file.h"

namespace mapsan {

// The operating system's list of which pages of this process exist.
class PageMap {
 public:
  // True only if no page of a range of up to 64 KiB is in memory or in swap.
  [[nodiscard]] bool is_untouched(HostRange range) {
    constexpr int kPresentOrSwappedShift = 62;
    const HostRange pages = pages_around(range);
    std::array<std::uint64_t, 17> buffer{};
    if (pages.size / system_page_size() > buffer.size()) return false;
    const std::span entries = std::span(buffer).first(pages.size / system_page_size());
    // A system that fills in nothing, not even for this function's own stack, is not to be believed.
    std::uint64_t own = 0;
    return read(pages.begin, entries) &&
           std::ranges::none_of(
               entries, [](std::uint64_t each) { return each >> kPresentOrSwappedShift; }) &&
           read(HostAddress(&own), {&own, 1}) && own >> kPresentOrSwappedShift != 0;
  }

 private:
  bool read(HostAddress first, std::span<std::uint64_t> entries) {
    return file_.read(first.value() / system_page_size() * sizeof entries.front(),
                      std::as_writable_bytes(entries));
  }

  ProcessFile file_{"/proc/self/pagemap"};
};

}  // namespace mapsan
