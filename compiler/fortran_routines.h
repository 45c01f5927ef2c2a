// The routines of Fortran's libraries that work on whole arrays. Those libraries are not rebuilt, so the
// plugins check the arrays at the call.
#pragma once

#include "compiler/interface.h"

namespace mapsan::rebuilt {

// Each takes a descriptor and an Operation.
constexpr const char* kGfortranArraySymbol = "__mapsan_gfortran_array";
constexpr const char* kFlangArraySymbol = "__mapsan_flang_array";

// The arguments [first, first + count) are descriptors of arrays that the routine uses whole.
struct ArrayArguments {
  unsigned first = 0;
  unsigned count = 0;
  Operation how = kRead;
};

inline bool take_prefix(std::string_view& name, std::initializer_list<std::string_view> prefixes) {
  const auto* found =
      std::ranges::find_if(prefixes, [&](std::string_view each) { return name.starts_with(each); });
  if (found != prefixes.end()) name.remove_prefix(found->size());
  return found != prefixes.end();
}

// The forms with a mask have other names. Input and output have hooks in mapsan.
inline ArrayArguments gfortran_arrays(std::string_view name) {
  if (!take_prefix(name, {"_gfortran_"})) return {};
  if (take_prefix(name, {"arandom_"})) return {0, 1, kStore};
  if (take_prefix(name, {"matmul_"})) return {1, 2, kCompute};
  if (take_prefix(name, {"reshape", "transpose", "cshift", "eoshift", "spread"}))
    return {1, 1, kRead};
  if (take_prefix(
          name, {"sum_", "product_", "maxval_", "minval_", "maxloc", "minloc", "findloc", "norm2_",
                 "all_", "any_", "count_", "parity_", "iall_", "iany_", "iparity_"}))
    return {1, 1, kCompute};
  return {};
}

// A mask is one of the later arguments. The routines that only move elements do so with memcpy, which is checked.
inline ArrayArguments flang_arrays(std::string_view name) {
  if (!take_prefix(name, {"_FortranA"})) return {};
  if (name == "ioOutputDescriptor") return {1, 1, kRead};
  if (name == "ioInputDescriptor") return {1, 1, kStore};
  if (name == "RandomNumber") return {0, 1, kStore};
  if (take_prefix(name, {"DotProduct"})) return {0, 2, kCompute};
  if (take_prefix(name, {"Matmul"})) return {1, 2, kCompute};
  if (take_prefix(name, {"Maxloc", "Minloc"})) return {1, 1, kCompute};
  if (name.starts_with("Alloc") ||
      !take_prefix(name, {"Sum", "Product", "Maxval", "Minval", "Norm2", "All", "Any", "Count",
                          "Parity", "IAll", "IAny", "IParity"}))
    return {};
  // These two return an array or a text, in the first argument.
  return {name == "Dim" || name == "Character" ? 1U : 0U, 1, kCompute};
}

}  // namespace mapsan::rebuilt
