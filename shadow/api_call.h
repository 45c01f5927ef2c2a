#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "shadow/source.h"

namespace mapsan {

enum class Routine : std::uint8_t {
  allocate,
  free,
  copy,
  set,
  associate,
  disassociate,
  is_present,
  mapped_pointer,
  is_accessible,
  lock,
  unlock,
};

// `locked` is host memory that the program has pinned itself.
enum class MemoryKind : std::uint8_t { device, pinned, shared, locked };

// The bytes [address + offset, address + offset + size), which the program says are `device`'s.
struct Operand {
  std::uintptr_t address = 0;
  std::size_t offset = 0;
  std::size_t size = 0;
  int device = 0;
  // For a rectangle: it is wider than the array that it is said to be in.
  bool exceeds_dimensions = false;
  // For a rectangle, during the call: its elements along each axis, and those of its array.
  std::size_t element = 0;
  std::span<const std::size_t> volume;
  std::span<const std::size_t> dimensions;

  // Anything but a rectangle is one row.
  [[nodiscard]] std::size_t row_size() const {
    return volume.empty() ? size : volume.back() * element;
  }
  // The distance of a row from the first, or nothing past the last.
  [[nodiscard]] std::optional<std::size_t> row_offset(std::size_t row) const {
    std::size_t distance = 0;
    std::size_t stride = element;
    for (std::size_t axis = volume.size(); axis > 1; --axis) {
      stride *= dimensions[axis - 1];
      distance += row % volume[axis - 2] * stride;
      row /= volume[axis - 2];
    }
    return row == 0 ? std::optional(distance) : std::nullopt;
  }
};

// A call of an omp_target_* routine, or of its like among the acc_* routines.
struct ApiCall {
  Routine routine = Routine::allocate;
  std::string_view name;
  // What is allocated, freed, written or asked about; for an association, the host side.
  Operand target;
  // What a copy reads; for an association, the device side.
  Operand source;
  MemoryKind kind = MemoryKind::device;
  const Site* site = nullptr;
  // The returned pointer or integer, once the call has returned.
  std::uintptr_t result = 0;
};

}  // namespace mapsan
