#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "shadow/layout.h"

namespace mapsan::gomp {

// gfortran's record of an array that is allocatable, a pointer or of assumed shape.
struct Descriptor {
  struct Dimension {
    std::int64_t stride;
    std::int64_t lower;
    std::int64_t upper;

    [[nodiscard]] std::int64_t extent() const;
  };
  static constexpr std::size_t kHead = 40;
  static constexpr std::size_t kMostDimensions = 15;

  // Whether a descriptor of some rank has this size.
  static bool is_size(std::size_t size) {
    return size > kHead && size <= sizeof(Descriptor) && (size - kHead) % sizeof(Dimension) == 0;
  }
  // Nothing unless `room` begins with one that has been set. All of `room` must be the program's storage.
  static std::optional<Descriptor> in(HostRange room);

  [[nodiscard]] std::size_t size() const { return kHead + (rank * sizeof(Dimension)); }
  // From its first element to the end of its last. Nothing if it runs backwards.
  [[nodiscard]] std::optional<HostRange> storage() const;
  // What GCC maps of it: its last extent times its last stride, which may be more than that.
  [[nodiscard]] HostRange mapped_by_gcc() const;
  // Without the variable's name.
  [[nodiscard]] Layout layout() const;

  void* data;
  std::int64_t offset;
  std::size_t element;
  std::int32_t version;
  std::uint8_t rank;
  std::uint8_t type;
  std::int16_t attribute;
  std::int64_t span;
  std::array<Dimension, kMostDimensions> dimensions;
};

}  // namespace mapsan::gomp
