#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "shadow/address.h"

namespace mapsan {

// Where the elements of a variable lie, so that a range of bytes can be written as a section.
struct Layout {
  struct Bounds {
    std::int64_t lower = 0;
    // 0 if unknown, as for a pointer or an assumed-size array.
    std::int64_t extent = 0;
  };

  // As the program would write it, such as "mesh.nodes" or "cells(3)%flux".
  std::string variable;
  HostRange storage;
  // 0 if the elements are not known to be contiguous.
  std::size_t element = 0;
  // Empty for a scalar. In Fortran all of them, the fastest first; in C the outermost only.
  std::vector<Bounds> dimensions;
  bool fortran = false;
  bool holds_numbers = false;
  // The storage is that of a pointer or a descriptor.
  bool is_pointer = false;
  // It is the descriptor of an allocatable array.
  bool is_allocatable = false;

  // "grid[3:5]", "grid[3]", "grid(4:8)" or "grid(:,2)", for the elements that hold the bytes.
  [[nodiscard]] std::string elements(HostRange range) const;
  // As in a map clause: the bare name for all of an array, and never a single subscript in C.
  [[nodiscard]] std::string section(HostRange range) const;
};

}  // namespace mapsan
