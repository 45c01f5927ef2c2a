#pragma once

#include <cstdint>
#include <vector>

#include "interpose/mpi/library.h"
#include "shadow/address.h"

namespace mapsan::mpi {

// Which bytes one element of a datatype consists of.
class Datatype {
 public:
  // An invalid handle gives a type with no bytes.
  explicit Datatype(Handle type);

  [[nodiscard]] std::int64_t extent() const { return extent_; }
  // Appends the bytes of `count` elements, in the order in which MPI transfers them. Returns false
  // and appends nothing if they are not known, or lie in too many pieces.
  bool append_to(std::vector<HostRange>& ranges, HostAddress origin, std::int64_t count) const;
  // From the first of those bytes to the last.
  [[nodiscard]] HostRange hull(HostAddress origin, std::int64_t count) const;

 private:
  bool add_blocks(Combiner combiner, const std::vector<std::int64_t>& numbers,
                  const std::vector<Datatype>& parts);
  bool add_subarray(const std::vector<std::int64_t>& numbers, const Datatype& element);

  std::int64_t extent_ = 0;
  // As if the element lay at address 0. A negative displacement wraps around.
  HostRange span_;
  std::vector<HostRange> pieces_;
  bool exact_ = true;
};

}  // namespace mapsan::mpi
