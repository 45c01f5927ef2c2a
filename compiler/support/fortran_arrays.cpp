// Checks the elements of an array that a descriptor of gfortran's or of Flang's stands for.
#include <numeric>
#include <utility>

#include "compiler/array_use.h"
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

  [[nodiscard]] std::ptrdiff_t count() const {
    std::ptrdiff_t count = first ? 1 : 0;
    for (int axis = 0; axis < rank && count > 0; ++axis)
      count *= std::max<std::ptrdiff_t>(axes[axis].extent, 0);
    return count;
  }

  // How many elements at a time follow each other in memory.
  [[nodiscard]] std::ptrdiff_t adjacent() const {
    std::ptrdiff_t count = 1;
    for (int axis = 0; axis < rank && std::cmp_equal(axes[axis].stride, count * element); ++axis)
      count *= axes[axis].extent;
    return count;
  }

  // In array element order. A scalar stands for each element.
  [[nodiscard]] const char* at(std::ptrdiff_t index) const {
    const char* address = first;
    for (int axis = 0; axis < rank; index /= axes[axis++].extent)
      address += index % axes[axis].extent * axes[axis].stride;
    return address;
  }

  // The lowest byte of a logical comes first.
  [[nodiscard]] bool is_true(std::ptrdiff_t index) const { return *at(index) != 0; }
};

void check_all(const Array& array, unsigned how, const void* pc) {
  for (std::ptrdiff_t index = 0, count = array.count(), step = array.adjacent(); index < count;
       index += step)
    check(array.at(index), step * array.element, how, pc);
}

void check_copies(const Array& to, const Array& from, const void* pc) {
  const std::ptrdiff_t count = to.first == from.first ? 0 : std::min(to.count(), from.count());
  for (std::ptrdiff_t index = 0, step = std::gcd(to.adjacent(), from.adjacent()); index < count;
       index += step)
    check_copy(to.at(index), from.at(index), step * from.element, pc);
}

void check_selected(const Array& array, const Array& mask, unsigned how, Selection which,
                    const void* pc) {
  check_all(mask, kCompute, pc);
  const bool goes_by_count = which == kOneForEachTrue || which == kAfterOneForEachTrue;
  std::ptrdiff_t trues = 0;
  for (std::ptrdiff_t index = goes_by_count ? mask.count() : 0; index-- > 0;)
    trues += int{mask.is_true(index)};
  const bool wanted = which != kUnlessMask && which != kAfterOneForEachTrue;
  // The library itself complains of a mask that is too small.
  const std::ptrdiff_t count =
      goes_by_count || mask.rank == 0 ? array.count() : std::min(array.count(), mask.count());
  for (std::ptrdiff_t index = 0; index < count; ++index) {
    if ((goes_by_count ? index < trues : mask.is_true(index)) == wanted)
      check(array.at(index), array.element, how, pc);
  }
}

void check_use(const Array& array, const Array& second, unsigned how, Selection which,
               const void* pc) {
  if (which == kCopiedToSecond) return check_copies(second, array, pc);
  if (which == kCopiedFromSecond) return check_copies(array, second, pc);
  second.first ? check_selected(array, second, how, which, pc) : check_all(array, how, pc);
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

// An optional argument that is absent has no descriptor, and an array that is not allocated has no bounds.
Array of_gfortran(const void* descriptor) {
  const auto* given = static_cast<const GfortranDescriptor*>(descriptor);
  if (!given || !given->first) return {};
  Array array{given->first, given->element, given->rank};
  for (int axis = 0; axis < array.rank; ++axis) {
    array.axes[axis] = {given->axes[axis].upper - given->axes[axis].lower + 1,
                        given->axes[axis].stride * static_cast<std::ptrdiff_t>(given->element)};
  }
  return array;
}

Array of_flang(const void* descriptor) {
  const auto* given = static_cast<const FlangDescriptor*>(descriptor);
  if (!given || !given->first) return {};
  Array array{given->first, given->element, given->rank};
  for (int axis = 0; axis < array.rank; ++axis)
    array.axes[axis] = {given->axes[axis].extent, given->axes[axis].stride};
  return array;
}

}  // namespace

extern "C" {

void __mapsan_gfortran_array(const void* descriptor, const void* second, unsigned how,
                             unsigned selection) {
  const auto which = static_cast<Selection>(selection);
  const Array array = of_gfortran(descriptor);
  const auto* bare = static_cast<const char*>(second);
  const Axis packed{array.count(), static_cast<std::ptrdiff_t>(array.element)};
  const Array other = which == kIfTrue ? Array{bare, 1}
                      : which == kCopiedToSecond || which == kCopiedFromSecond
                          ? Array{bare, array.element, 1, {packed}}
                          : of_gfortran(second);
  check_use(array, other, how, which, MAPSAN_CALLER);
}

void __mapsan_flang_array(const void* descriptor, const void* second, unsigned how,
                          unsigned selection) {
  check_use(of_flang(descriptor), of_flang(second), how, static_cast<Selection>(selection),
            MAPSAN_CALLER);
}

// The routine copies with memmove. Findings should name the assignment, and not a place in the library.
void __mapsan_flang_assign(void* to, const void* from, const char* file, int line,
                           void (*assign)(void*, const void*, const char*, int)) {
  const void* outer = checker().copy_for(MAPSAN_CALLER);
  assign(to, from, file, line);
  checker().copy_for(outer);
}

}  // extern "C"

}  // namespace mapsan::rebuilt
