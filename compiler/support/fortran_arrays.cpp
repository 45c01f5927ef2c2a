// Checks the elements of an array that a descriptor of gfortran's or of Flang's stands for.
#include <utility>

#include "compiler/support/support.h"

namespace mapsan::rebuilt {
namespace {

constexpr int kHighestRank = 15;

struct Axis {
  std::ptrdiff_t extent;
  // In bytes.
  std::ptrdiff_t stride;
};

struct Array {
  const char* first = nullptr;
  std::size_t element = 0;
  int rank = 0;
  std::array<Axis, kHighestRank> axes{};
};

void check_elements(const Array& array, unsigned how, const void* pc) {
  const Axis* axes = array.axes.data();
  if (!array.first ||
      std::any_of(axes, axes + array.rank, [](Axis each) { return each.extent <= 0; }))
    return;
  // Elements that follow each other are checked together.
  std::size_t size = array.element;
  int inner = 0;
  while (inner < array.rank && std::cmp_equal(axes[inner].stride, size))
    size *= axes[inner++].extent;
  for (std::ptrdiff_t piece = 0;; ++piece) {
    const char* address = array.first;
    std::ptrdiff_t rest = piece;
    for (int axis = inner; axis < array.rank; rest /= axes[axis++].extent)
      address += rest % axes[axis].extent * axes[axis].stride;
    if (rest != 0) return;
    check(address, size, how, pc);
  }
}

struct GfortranDescriptor {
  const char* first;
  std::size_t offset, element;
  int version;
  signed char rank, type;
  std::ptrdiff_t span;
  struct {
    std::ptrdiff_t stride, lower, upper;
  } axes[kHighestRank];
};

// As CFI_cdesc_t in Flang's ISO_Fortran_binding.h.
struct FlangDescriptor {
  const char* first;
  std::size_t element;
  int version;
  unsigned char rank;
  struct {
    std::ptrdiff_t lower, extent, stride;
  } axes[kHighestRank];
};

}  // namespace

extern "C" {

void __mapsan_gfortran_array(const void* descriptor, unsigned how) {
  const auto& given = *static_cast<const GfortranDescriptor*>(descriptor);
  Array array{given.first, given.element, given.rank};
  for (int axis = 0; axis < array.rank; ++axis) {
    array.axes[axis] = {given.axes[axis].upper - given.axes[axis].lower + 1,
                        given.axes[axis].stride * static_cast<std::ptrdiff_t>(given.element)};
  }
  check_elements(array, how, MAPSAN_CALLER);
}

void __mapsan_flang_array(const void* descriptor, unsigned how) {
  const auto& given = *static_cast<const FlangDescriptor*>(descriptor);
  Array array{given.first, given.element, given.rank};
  for (int axis = 0; axis < array.rank; ++axis)
    array.axes[axis] = {given.axes[axis].extent, given.axes[axis].stride};
  check_elements(array, how, MAPSAN_CALLER);
}

}  // extern "C"

}  // namespace mapsan::rebuilt
