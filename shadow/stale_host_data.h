#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "shadow/byte_marks.h"
#include "shadow/memory_reader.h"

namespace mapsan {

// Why the host has not got the device's values.
struct MissingCopy {
  // The kernel that changed them or, if none was seen to, the latest that could have.
  const Site* writer = nullptr;
  bool writer_was_seen = false;
  std::optional<Skip> skip;
  const Site* unmapped = nullptr;
  // An update has sent this range to the device, over the changes, and no kernel has run since.
  const Site* overwritten_at = nullptr;
  HostRange overwritten;
  // The return address at the store that changed them, if that was seen.
  std::uintptr_t store = 0;
};
MissingCopy missing_copy_of(const Mapping& mapping);

// What a finding needs to know of host storage that lacks the device's values.
struct StaleArray {
  Mapped mapped;
  // Of its mapping.
  std::uint64_t serial;
  MissingCopy missing;
  // For a local variable.
  std::optional<Frame> frame;
};

// Where contents are compared: the arrays that were unmapped with changes that the host has not got.
class StaleHostData {
 public:
  struct Array : StaleArray {
    // The bytes that lack those changes.
    ByteMarks marks;
    // The mapping's, as they were when it was removed.
    std::unique_ptr<Contents> contents;
  };

  // No two arrays overlap, so those in the way must have been removed.
  Array& add(Array array) {
    return arrays_.insert_or_assign(array.mapped.storage.begin, std::move(array)).first->second;
  }
  void remove(const Array& array) { arrays_.erase(HostAddress(array.mapped.storage.begin)); }
  [[nodiscard]] Array* of(const Mapping& mapping);
  [[nodiscard]] std::vector<Array*> overlapping(HostRange range);
  [[nodiscard]] std::size_t size() const { return arrays_.size(); }
  [[nodiscard]] bool empty() const { return arrays_.empty(); }

 private:
  std::map<HostAddress, Array> arrays_;
};

// The first marked byte in the range, unless the host has since
// written there unseen, or the array's function has returned.
std::optional<HostAddress> first_still_stale(const StaleHostData::Array& array, HostRange range,
                                             MemoryReader& reader);

}  // namespace mapsan
