#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "observe/contents/fingerprints.h"
#include "shadow/byte_marks.h"
#include "shadow/host_and_device_bytes.h"
#include "shadow/memory_reader.h"

namespace mapsan {

// Reads both sides of mappings, piece by piece. Attached pointers, which differ by design, read as 0.
class Comparer final : public HostAndDeviceBytes {
 public:
  // The most that is read at once: a multiple of the granule, and small enough to stay in the cache.
  static constexpr std::size_t kPiece = std::size_t{64} << 10;

  explicit Comparer(MemoryReader& reader) : reader_(reader) {}

  // Brings the mapping's contents up to date for the range. Returns whether the device has changed.
  // With `copied` the two sides are known to be equal there, and only the host's is read.
  bool observe(Mapping& mapping, HostRange range, Fingerprints::Since since, bool copied = false);

  // Looks at the host's side alone, and returns the pieces of the range that it has changed since the two sides
  // were equal. `is_only_copy` if no other device has the storage.
  std::vector<HostRange> changed_on_host(Mapping& mapping, HostRange range, bool is_only_copy);

  HostRange differing(const Mapping& mapping, HostRange range, Difference kind,
                      const std::vector<HostRange>& holes) override;
  // Marks every such byte of the mapping.
  void mark_differences(const Mapping& mapping, Difference kind, ByteMarks& marks);

  std::vector<std::pair<HostAddress, std::uintptr_t>> leading_words(
      const Mapping& mapping) override;

  // The pieces in which a range of the mapping is read.
  static std::vector<HostRange> pieces(const Mapping& mapping, HostRange range);

  // Some read has failed.
  bool failed = false;

 private:
  // Calls `found` with each run of bytes in `range` that differ in this way, until it returns false.
  void differences(const Mapping& mapping, HostRange range, Difference kind,
                   const std::function<bool(HostRange)>& found, bool backwards = false);
  bool read(const Mapping& mapping, HostRange piece);
  // Within `part` of the `piece` that was read last, from the first byte that differs to the last.
  [[nodiscard]] HostRange difference(HostRange piece, HostRange part) const;

  MemoryReader& reader_;
  std::vector<std::byte> host_;
  std::vector<std::byte> device_;
};

}  // namespace mapsan
