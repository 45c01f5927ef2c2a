#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "shadow/copy_ledger.h"
#include "shadow/host_marks.h"
#include "shadow/memory_reader.h"
#include "shadow/tasks.h"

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

// In a program that is not rebuilt, the arrays that have bytes which the host must not read. The record of
// words says which bytes those are, and why. They outlive their mapping.
class StaleHostData {
 public:
  struct Array : StaleArray {
    std::shared_ptr<HostMarks> marks;
    // The copy back that has brought unset bytes, if any.
    const Site* copied_unset = nullptr;
    // The mapping's, as they were before it was removed or overwritten.
    std::unique_ptr<Contents> contents;
    // The pages that hold nothing but this array's heap block or variable.
    HostRange own_pages;
    // Whether the pages that it shares with other things may be closed too.
    bool may_close_shared_pages = false;
    // The nowait construct that has copied back the bytes that are Value::not_awaited.
    OperationId not_awaited = 0;
    // The copy that has brought the bytes that are Value::equal, of which the host has yet to read any.
    std::optional<Account> unread;
    // See Shadow::is_exchanged.
    bool is_exchanged = false;
  };

  // No two arrays overlap, so those in the way must have been removed.
  Array& add(Array array) {
    return arrays_.insert_or_assign(array.mapped.storage.begin, std::move(array)).first->second;
  }
  void remove(const Array& array) { arrays_.erase(HostAddress(array.mapped.storage.begin)); }
  [[nodiscard]] Array* of(const Mapping& mapping);
  [[nodiscard]] std::vector<Array*> overlapping(HostRange range);
  [[nodiscard]] const std::map<HostAddress, Array>& all() const { return arrays_; }
  [[nodiscard]] bool empty() const { return arrays_.empty(); }

  // Some array may have an `overwritten` range.
  bool any_overwritten = false;

 private:
  std::map<HostAddress, Array> arrays_;
};

// For an array whose mapping is gone: the first marked byte in the range, unless the host has since
// written there unseen, or the array's function has returned.
std::optional<HostAddress> first_still_stale(const StaleHostData::Array& array, HostRange range,
                                             MemoryReader& reader);

}  // namespace mapsan
