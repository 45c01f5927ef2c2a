#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "shadow/byte_marks.h"
#include "shadow/current_side.h"
#include "shadow/memory_reader.h"

namespace mapsan {

// Reads both sides of mappings, piece by piece. Attached pointers, which differ by design, read as 0.
class HostAndDeviceBytes {
 public:
  explicit HostAndDeviceBytes(MemoryReader& reader) : reader_(reader) {}

  // Brings the mapping's contents up to date for the range. Returns whether the device has changed.
  // With `copied` the two sides are known to be equal there, and only the host's is read.
  bool observe(Mapping& mapping, HostRange range, Contents::Since since, bool copied = false);

  // Calls `found` with each run of bytes in `range` that differ, until it returns false. Only the
  // selected pieces are looked at.
  void differences(const Mapping& mapping, HostRange range, const Changes& selection,
                   const std::function<bool(HostRange)>& found, bool backwards = false);
  // From the first such byte outside the holes to the last.
  HostRange differing(const Mapping& mapping, HostRange range, const Changes& selection,
                      const std::vector<HostRange>& holes = {});

  // The same for every such byte of the mapping.
  void mark_differences(const Mapping& mapping, const Changes& selection, ByteMarks& marks);

  // The first words that the device has of the mapping, with their host addresses, but not the
  // attached ones.
  std::vector<std::pair<HostAddress, std::uintptr_t>> leading_words(const Mapping& mapping);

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
