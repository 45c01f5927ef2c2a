#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "shadow/byte_marks.h"
#include "shadow/copy_ledger.h"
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

// The host bytes that the program must not read: those that a device has since changed, and unset ones
// that a copy back has brought. They outlive their mapping.
class StaleHostData {
 public:
  struct Array {
    Mapped mapped;
    // Of its mapping.
    std::uint64_t serial;
    std::shared_ptr<ByteMarks> marks;
    MissingCopy missing;
    // The copy back that has brought unset bytes, if any.
    const Site* copied_unset = nullptr;
    std::optional<Frame> frame;
    // The mapping's, as they were before it was removed or overwritten.
    std::unique_ptr<Contents> contents;
    // The pages that hold nothing but this array's heap block or variable.
    HostRange own_pages;
    // Whether the pages that it shares with other things may be closed too.
    bool may_close_shared_pages = false;
    // Set if the marked bytes are not stale, but this nowait construct has copied them back, and nothing
    // has waited for it yet.
    OperationId not_awaited = 0;
    // Set if the marked bytes are not stale, but this copy has brought them, and the host has yet to read any.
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
