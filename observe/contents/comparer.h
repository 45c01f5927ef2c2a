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
  explicit Comparer(MemoryReader& reader) : reader_(reader) {}

  // Brings the mapping's contents up to date for the range. Returns whether the device has changed.
  // With `copied` the two sides are known to be equal there, and only the host's is read.
  bool observe(Mapping& mapping, HostRange range, Fingerprints::Since since, bool copied = false);

  // Calls `found` with each run of bytes in `range` that differ in this way, until it returns false.
  void differences(const Mapping& mapping, HostRange range, Difference kind,
                   const std::function<bool(HostRange)>& found, bool backwards = false);
  HostRange differing(const Mapping& mapping, HostRange range, Difference kind,
                      const std::vector<HostRange>& holes) override;
  // Marks every such byte of the mapping.
  void mark_differences(const Mapping& mapping, Difference kind, ByteMarks& marks);

  std::vector<std::pair<HostAddress, std::uintptr_t>> leading_words(
      const Mapping& mapping) override;

  // The parts of `range` that are ever read, if only `most` bytes of the mapping may be.
  static std::vector<HostRange> samples(const Mapping& mapping, HostRange range, std::size_t most);

  // Some mapping was too long to be read in full.
  bool sampled = false;
  // Some read has failed.
  bool failed = false;

 private:
  bool is_sample(const Mapping& mapping, HostAddress piece);
  bool read(const Mapping& mapping, HostRange piece);
  // Within `part` of the `piece` that was read last, from the first byte that differs to the last.
  [[nodiscard]] HostRange difference(HostRange piece, HostRange part) const;

  MemoryReader& reader_;
  std::vector<std::byte> host_;
  std::vector<std::byte> device_;
};

}  // namespace mapsan
