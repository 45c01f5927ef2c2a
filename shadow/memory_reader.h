#pragma once

#include <cstddef>
#include <span>

#include "shadow/mapping.h"

namespace mapsan {

// How the model gets the program's bytes, since it reads no memory itself.
class MemoryReader {
 public:
  virtual ~MemoryReader() = default;

  // Both return false if the bytes cannot be had.
  virtual bool read_host(HostAddress address, std::span<std::byte> into) = 0;
  virtual bool read_device(const Mapping& mapping, HostAddress address,
                           std::span<std::byte> into) = 0;
};

}  // namespace mapsan
