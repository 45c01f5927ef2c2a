// Input and output of Fortran and C++. These libraries have buffers of their own, so the hooks on the C
// library do not see the program's arrays.
#include <algorithm>
#include <array>

#include "interpose/gomp/descriptor.h"
#include "interpose/libc/hidden.h"
#include "interpose/redirects.h"
#include "interpose/transfer.h"

namespace mapsan {
namespace {

constexpr Buffer::Use kIn = Buffer::Use::received;
constexpr Buffer::Use kOut = Buffer::Use::written_to_file;

constexpr std::string_view fortran(Buffer::Use use) {
  return use == kIn ? "Fortran input" : "Fortran output";
}

using gomp::Descriptor;

HostRange hull_of(const Descriptor& array) {
  HostRange hull{HostAddress(array.data), array.element};
  for (const auto& [stride, lower, upper] : std::span(array.dimensions.data(), array.rank)) {
    if (upper < lower) return {};
    const std::size_t reach = (upper - lower) * std::abs(stride) * array.element;
    hull = {stride < 0 ? hull.begin - reach : hull.begin, hull.size + reach};
  }
  return hull;
}

void add_elements(std::vector<HostRange>& ranges, const Descriptor& array, int rank,
                  HostAddress first) {
  if (rank == 0) return ranges.push_back({first, array.element});
  const auto& [stride, lower, upper] = array.dimensions[rank - 1];
  if (rank == 1 && stride == 1) {
    const HostRange row{first, (upper - lower + 1) * array.element};
    if (ranges.empty() || ranges.back().end() != first) return ranges.push_back(row);
    ranges.back().size += row.size;
    return;
  }
  for (std::ptrdiff_t index = 0; index <= upper - lower; ++index)
    add_elements(ranges, array, rank - 1, first + index * stride * array.element);
}

template <SymbolName kName>
constinit std::atomic<void*> real = nullptr;

// All of these routines take at most four integers or pointers, and return at most a pointer.
using Word = std::uintptr_t;
using Words = std::array<Word, 4>;

// `array` is null if the call uses all of `hull`.
Word transfer(void* function, const Words& words, std::string_view routine, Buffer::Use use,
              HostRange hull, const Descriptor* array, std::uintptr_t pc) {
  const auto call = [&] {
    return std::apply(reinterpret_cast<Word (*)(Word, Word, Word, Word)>(function), words);
  };
  if (!follows_buffers() || !may_concern(hull, use != kIn)) return call();
  HookScope scope;
  CallBuffers buffers{routine, use};
  std::vector<HostRange>& ranges = use == kIn ? buffers.incoming : buffers.outgoing;
  if (array) {
    add_elements(ranges, *array, array->rank, HostAddress(array->data));
  } else {
    ranges = {hull};
  }
  const Transfer lent(std::move(buffers), pc);
  const Word result = forward_transfer(scope, call);
  lent.arrived(Transfer::kAllBytes, pc);
  return result;
}

template <SymbolName kName, Buffer::Use kUse>
void transfer_array(Word unit, const Descriptor* array, Word kind, Word length) {
  transfer(real<kName>, {unit, reinterpret_cast<Word>(array), kind, length}, fortran(kUse), kUse,
           array && array->data ? hull_of(*array) : HostRange(), array, MAPSAN_CALLER);
}

// The kind of a number is the size of each of its parts, and a string has its length in that place.
template <SymbolName kName, Buffer::Use kUse, typename Size = int, std::size_t kParts = 1>
void transfer_scalar(Word unit, Word address, Size size) {
  const auto bytes = static_cast<Word>(size);
  transfer(real<kName>, {unit, address, bytes}, fortran(kUse), kUse,
           {HostAddress(address), kParts * bytes}, nullptr, MAPSAN_CALLER);
}

template <SymbolName kName, Buffer::Use kUse>
Word transfer_bytes(Word stream, Word address, Word size) {
  return transfer(real<kName>, {stream, address, size},
                  kUse == kIn ? "std::istream::read" : "std::ostream::write", kUse,
                  {HostAddress(address), size}, nullptr, MAPSAN_CALLER);
}

bool is_known_library(const LoadedModule& /*importer*/, void* function) {
  const std::string_view soname = module_holding(function).value_or(LoadedModule()).soname();
  return !soname.starts_with("libgfortran.so") || soname == "libgfortran.so.5";
}

}  // namespace

Redirect stream_redirect(std::string_view name) {
#define MAPSAN_REDIRECT(symbol, hook, ...)                                                   \
  if (name == (symbol))                                                                      \
    return {reinterpret_cast<void*>(hook<symbol __VA_OPT__(, ) __VA_ARGS__>), &real<symbol>, \
            is_known_library};
#define MAPSAN_FORTRAN(kind, hook, ...)                                             \
  MAPSAN_REDIRECT("_gfortran_transfer_" kind, hook, kIn __VA_OPT__(, ) __VA_ARGS__) \
  MAPSAN_REDIRECT("_gfortran_transfer_" kind "_write", hook, kOut __VA_OPT__(, ) __VA_ARGS__)
  MAPSAN_FORTRAN("array", transfer_array)
  MAPSAN_FORTRAN("integer", transfer_scalar)
  MAPSAN_FORTRAN("logical", transfer_scalar)
  MAPSAN_FORTRAN("real", transfer_scalar)
  MAPSAN_FORTRAN("real128", transfer_scalar)
  MAPSAN_FORTRAN("complex", transfer_scalar, int, 2)
  MAPSAN_FORTRAN("complex128", transfer_scalar, int, 2)
  MAPSAN_FORTRAN("character", transfer_scalar, std::size_t)
  MAPSAN_REDIRECT("_ZNSo5writeEPKcl", transfer_bytes, kOut)
  MAPSAN_REDIRECT("_ZNSt3__113basic_ostreamIcNS_11char_traitsIcEEE5writeEPKcl", transfer_bytes,
                  kOut)
  MAPSAN_REDIRECT("_ZNSi4readEPcl", transfer_bytes, kIn)
  MAPSAN_REDIRECT("_ZNSt3__113basic_istreamIcNS_11char_traitsIcEEE4readEPcl", transfer_bytes, kIn)
#undef MAPSAN_FORTRAN
#undef MAPSAN_REDIRECT
  return {};
}

}  // namespace mapsan
