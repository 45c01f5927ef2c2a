#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "shadow/address.h"
#include "shadow/source.h"

namespace mapsan {

// An explicit `to` or `from` that copied nothing.
struct Skip {
  const Site* site = nullptr;
  const Name* name = nullptr;
  HostRange range;
  // It was `tofrom`, which programs write without meaning either direction in particular.
  bool both_ways = false;
  // It was on an enter data or an exit data directive.
  bool is_unstructured = false;
};

// What the exact check remembers of the directives that have named a mapping.
struct CopyHistory {
  std::optional<Skip> skipped_to;
  std::optional<Skip> skipped_from;
  // The latest copy to the device, and to the host, if it was of a single element such as a[n].
  std::array<std::optional<Skip>, 2> single_element;
  // What the host has sent, from the first byte to the last.
  HostRange sent;
  // The program has swapped the pointer to it with this one.
  const Name* swapped_with = nullptr;
  // A finding has named the skipped copy back already.
  bool is_reported = false;
  // The use_device_ptr and use_device_addr regions that are open, and the latest to begin.
  int regions_with_address = 0;
  const Site* address_given_at = nullptr;
};

// A call by which MPI or the operating system has stored new bytes on the host.
struct Receipt {
  HostRange range;
  std::string_view routine;
  std::vector<std::uintptr_t> calls;
};

// What comparing has shown of some part of a range, since the two sides were last equal there.
struct Comparison {
  bool is_known = false;
  bool host_changed = false;
  bool device_changed = false;
  // A kernel may have stored the value that the device had already.
  bool device_may_have_written = false;
  // Which side has changed it last, where that is known.
  bool host_is_newer = false;
  bool device_is_newer = false;
};

// What is known of a mapping whose two sides are compared. The evidence belongs to observe/contents/.
class Contents {
 public:
  // The size of the pieces that are compared as a whole. Their evidence takes 1.95% of that.
  static constexpr std::size_t kGranule = 512;

  virtual ~Contents() = default;
  Contents& operator=(const Contents&) = delete;
  [[nodiscard]] virtual std::unique_ptr<Contents> clone() const = 0;

  [[nodiscard]] HostRange storage() const { return storage_; }
  // The granules that hold `range`, as far as they are in the storage.
  [[nodiscard]] HostRange widen(HostRange range) const {
    range = range.intersection(storage_);
    if (range.empty()) return {storage_.begin, 0};
    const std::size_t first = (range.begin - storage_.begin) / kGranule * kGranule;
    const std::size_t last = (range.end() - storage_.begin + kGranule - 1) / kGranule * kGranule;
    return HostRange{storage_.begin + first, last - first}.intersection(storage_);
  }

  [[nodiscard]] virtual Comparison in(HostRange range) const = 0;
  // Whether the host had these bytes at the last comparison. They are those of one granule.
  [[nodiscard]] virtual bool host_had(HostAddress begin,
                                      std::span<const std::byte> bytes) const = 0;

  // The host has written there, perhaps the values that it already had.
  virtual void note_host_write(HostRange range) = 0;
  // A copy back has changed a part of this granule, and the mapping is gone.
  virtual void note_host_bytes(HostAddress begin, std::span<const std::byte> bytes) = 0;

  std::optional<Skip> skipped_to;
  std::optional<Skip> skipped_from;
  // The kernel that last changed the device copy, if it was seen to do so.
  const Site* writer = nullptr;

 protected:
  explicit Contents(HostRange storage) : storage_(storage) {}
  Contents(const Contents&) = default;

  HostRange storage_;
};

}  // namespace mapsan
