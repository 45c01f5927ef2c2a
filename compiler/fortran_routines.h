// The routines of Fortran's libraries that work on whole arrays. Those libraries are not rebuilt, so the
// plugins check the arrays at the call.
#pragma once

#include <string>
#include <vector>

#include "compiler/array_use.h"

namespace mapsan::rebuilt {

// Arguments are counted among those that are pointers, since lengths of texts come between them.
struct ArrayUse {
  // These may stand for `second`.
  static constexpr int kNone = -1;
  static constexpr int kLast = -2;
  static constexpr int kResult = -3;

  int array = 0;
  Operation how = kRead;
  Selection which = kAll;
  int second = kNone;

  // The routine allocates the second array.
  [[nodiscard]] bool is_after_call() const { return which == kCopiedToSecond; }

  // Null where the call has no such argument.
  template <typename Value>
  static Value argument(int index, const std::vector<Value>& pointers, Value result) {
    if (index == kResult) return result;
    const std::size_t place = index == kLast ? pointers.size() - 1 : index;
    return place < pointers.size() ? pointers[place] : nullptr;
  }
};

inline bool take_prefix(std::string_view& name, std::initializer_list<std::string_view> prefixes) {
  const auto* found =
      std::ranges::find_if(prefixes, [&](std::string_view each) { return name.starts_with(each); });
  if (found != prefixes.end()) name.remove_prefix(found->size());
  return found != prefixes.end();
}

inline bool has_prefix(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return take_prefix(name, prefixes);
}

// Of a routine whose first argument is its result, unless that is one position in an array of texts.
inline std::vector<ArrayUse> gfortran_reduction(std::string_view name, Selection which) {
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  const int array = has("loc2_") ? 0 : 1;
  // The text that is looked for, and the dimension, come before the mask.
  const int mask = which == kAll ? ArrayUse::kNone
                                 : array + 1 + int{name.starts_with("findloc") && has("_s")} +
                                       int{!has("loc0_") && !has("val0_") && !has("loc2_")};
  // A search may end before the end of the array, so it proves no computing with an unset element.
  if (has_prefix(name, {"findloc", "all_", "any_"})) return {{array, kRead, which, mask}};
  if (has_prefix(name, {"sum_", "product_", "maxval", "minval", "maxloc", "minloc", "norm2_",
                        "count_", "parity_", "iall_", "iany_", "iparity_"}))
    return {{array, kCompute, which, mask}};
  return {};
}

// A routine of gfortran's that only moves elements into its first argument. See kGfortranMovedSymbol.
struct Move {
  // Empty if it is none.
  std::string routine;
  unsigned arrays = 0;
  unsigned scalars = 0;
};

inline Move gfortran_move(std::string_view name) {
  constexpr unsigned kSecond = 1U << 1;
  constexpr unsigned kFourth = 1U << 3;
  // The forms for texts differ only in their lengths.
  const std::string routine(name.substr(0, name.find("_char")));
  if (!take_prefix(name, {"_gfortran_"}) || name.ends_with("_scalar")) return {};
  if (name.starts_with("reshape")) return {"_gfortran_reshape_8", kSecond | kFourth};
  if (has_prefix(name, {"cshift", "spread"})) return {routine, kSecond};
  // The number after a name says which of the later arguments are arrays.
  if (has_prefix(name, {"eoshift0", "eoshift1", "unpack0"})) return {routine, kSecond, kFourth};
  if (has_prefix(name, {"eoshift2", "eoshift3", "unpack1", "pack"}))
    return {routine, kSecond | kFourth};
  return {};
}

// What a routine reads whose first argument is its result.
inline std::vector<ArrayUse> gfortran_sources(std::string_view name) {
  if (name.starts_with("matmul_")) return {{1, kCompute}, {2, kCompute}};
  std::vector<ArrayUse> uses = gfortran_reduction(name, kAll);
  // A first letter says that there is a mask: "m" for an array, and "s" for a scalar.
  if (uses.empty() && has_prefix(name, {"m", "s"}))
    return gfortran_reduction(name.substr(1), name.front() == 'm' ? kWhereMask : kIfTrue);
  return uses;
}

// Fortran's own input and output have hooks in mapsan. netCDF converts an array before it writes it, so those
// do not see it. Its routines for arrays have the rank in their names.
inline std::vector<ArrayUse> gfortran_arrays(std::string_view name) {
  if (take_prefix(name, {"nf90_put_var_", "nf90mpi_put_var_"})) {
    if (name.size() > 2 && name[1] == 'd' && name.find("text") == std::string_view::npos)
      return {{2, kRead}};
    return {};
  }
  if (!take_prefix(name, {"_gfortran_"})) return {};
  if (name == "internal_pack") return {{0, kCopy, kCopiedToSecond, ArrayUse::kResult}};
  if (name == "internal_unpack") return {{0, kCopy, kCopiedFromSecond, 1}};
  if (name.starts_with("arandom_")) return {{0, kStore}};
  // These say with an array of shifts or a mask where the elements go.
  if (has_prefix(name, {"cshift1", "eoshift1", "eoshift3", "unpack"}) ||
      (name.starts_with("pack") && !name.starts_with("pack_s")))
    return {{2, kCompute}};
  std::vector<ArrayUse> uses = gfortran_sources(name);
  // The greatest of all texts is stored without a descriptor.
  if (!uses.empty() && uses.front().array > 0 && name.find("val0_") == std::string_view::npos)
    uses.push_back({0, kStore});
  return uses;
}

// The routines that move elements and are not named here do so with memcpy, which is checked.
inline std::vector<ArrayUse> flang_arrays(std::string_view name) {
  if (!take_prefix(name, {"_FortranA"})) return {};
  if (name == "ioOutputDescriptor") return {{1, kRead}};
  if (name == "ioInputDescriptor") return {{1, kStore}};
  if (name == "RandomNumber") return {{0, kStore}};
  if (has_prefix(name, {"CopyInAssign", "ShallowCopy"})) return {{1, kCopy, kCopiedToSecond, 0}};
  if (name == "CopyOutAssign") return {{0, kCopy, kCopiedFromSecond, 1}};
  if (name == "Pack" || name == "Unpack" || name == "Reshape" || name == "Cshift" ||
      name == "Eoshift")
    return {{2, kCompute}};
  if (take_prefix(name, {"Matmul"})) {
    take_prefix(name, {"Transpose"});
    if (name.starts_with("Direct")) return {{1, kCompute}, {2, kCompute}, {0, kStore}};
    return {{1, kCompute}, {2, kCompute}};
  }
  // The first argument takes a result that is complex, an array or a text.
  const int first =
      take_prefix(name, {"Cpp"}) || name.ends_with("Dim") || name.ends_with("Character") ? 1 : 0;
  if (name.starts_with("DotProduct")) return {{first, kCompute}, {first + 1, kCompute}};
  if (name.starts_with("Findloc")) return {{1, kRead, kWhereMask, ArrayUse::kLast}};
  if (has_prefix(name, {"Maxloc", "Minloc"})) return {{1, kCompute, kWhereMask, ArrayUse::kLast}};
  if (has_prefix(name, {"Sum", "Product", "Maxval", "Minval", "IAll", "IAny", "IParity"}))
    return {{first, kCompute, kWhereMask, ArrayUse::kLast}};
  if (has_prefix(name, {"Norm2", "Count", "Parity"})) return {{first, kCompute}};
  if (has_prefix(name, {"All", "Any"}) && !name.starts_with("Alloc")) return {{first, kRead}};
  return {};
}

}  // namespace mapsan::rebuilt
