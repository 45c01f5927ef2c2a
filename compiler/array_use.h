#pragma once

#include <cstdint>

#include "compiler/interface.h"

// How the plugins tell the support library what a routine of Fortran's library does with an array.
namespace mapsan::rebuilt {

// Each takes a descriptor, a second pointer, an Operation and a Selection.
constexpr const char* kGfortranArraySymbol = "__mapsan_gfortran_array";
constexpr const char* kFlangArraySymbol = "__mapsan_flang_array";
// After a routine of gfortran's that only moves elements. It takes that routine's form for integers of eight
// bytes, a bit for each argument that is an array to move from, the same for scalars, and five arguments.
constexpr const char* kGfortranMovedSymbol = "__mapsan_gfortran_moved";
constexpr std::size_t kArgumentsOfMoves = 5;
// Makes a call of one of Flang's routines for assignments, which is its last argument.
constexpr const char* kFlangAssignSymbol = "__mapsan_flang_assign";

// The elements that the routine uses.
enum Selection : std::uint8_t {
  kAll,
  // The second pointer is the descriptor of a mask, or null if there is none.
  kWhereMask,
  // All of them, unless the second pointer is to a logical that is false.
  kIfTrue,
  // All are copied to the second array, or from it. For gfortran that is a bare address.
  kCopiedToSecond,
  kCopiedFromSecond,
};

}  // namespace mapsan::rebuilt
