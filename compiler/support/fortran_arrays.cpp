// Checks the elements of an array that a descriptor of gfortran's or of Flang's stands for.
#include <cstdlib>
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

void check_where(const Array& array, const Array& mask, unsigned how, const void* pc) {
  check_all(mask, kCompute, pc);
  // The library itself complains of a mask that is too small.
  const std::ptrdiff_t count =
      mask.rank == 0 ? array.count() : std::min(array.count(), mask.count());
  for (std::ptrdiff_t index = 0; index < count; ++index) {
    if (mask.is_true(index)) check(array.at(index), array.element, how, pc);
  }
}

void check_use(const Array& array, const Array& second, unsigned how, Selection which,
               const void* pc) {
  if (which == kCopiedToSecond) return check_copies(second, array, pc);
  if (which == kCopiedFromSecond) return check_copies(array, second, pc);
  second.first ? check_where(array, second, how, pc) : check_all(array, how, pc);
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

bool has_bad_bytes(const Array& array) {
  for (std::ptrdiff_t index = 0, count = array.count(), step = array.adjacent(); index < count;
       index += step) {
    if (array.element > 0 && may_matter(array.at(index), step * array.element, false, own_side()))
      return true;
  }
  return false;
}

// An array of the same shape, in which each element is the address of the other's.
class Addresses {
 public:
  Addresses() = default;
  Addresses(const Addresses&) = delete;
  Addresses& operator=(const Addresses&) = delete;
  ~Addresses() { std::free(const_cast<char*>(descriptor_.first)); }

  // The library allocates it.
  GfortranDescriptor* as_result(int rank) {
    constexpr signed char kInteger = 1;
    descriptor_ = {.element = sizeof(void*),
                   .rank = static_cast<signed char>(rank),
                   .type = kInteger,
                   .span = sizeof(void*)};
    return &descriptor_;
  }

  GfortranDescriptor* of(const Array& array) {
    as_result(array.rank);
    std::ptrdiff_t count = 1;
    for (int axis = 0; axis < array.rank;
         count *= std::max<std::ptrdiff_t>(array.axes[axis++].extent, 0))
      descriptor_.axes[axis] = {count, 0, array.axes[axis].extent - 1};
    auto* addresses = static_cast<const char**>(std::malloc((count + 1) * sizeof(void*)));
    if (!addresses) std::abort();
    for (std::ptrdiff_t index = 0; index < count; ++index) addresses[index] = array.at(index);
    descriptor_.first = reinterpret_cast<const char*>(addresses);
    return &descriptor_;
  }

  const char* operator[](std::ptrdiff_t index) const {
    return reinterpret_cast<const char* const*>(descriptor_.first)[index];
  }
  [[nodiscard]] std::ptrdiff_t count() const { return of_gfortran(&descriptor_).count(); }

 private:
  GfortranDescriptor descriptor_{};
};

}  // namespace

extern "C" {

// To learn where each element has come from, the routine is called again, on the addresses of the elements.
void __mapsan_gfortran_moved(void (*routine)(const void*, const void*, const void*, const void*,
                                             const void*),
                             unsigned arrays, unsigned scalars, const void* to, const void* second,
                             const void* third, const void* fourth, const void* fifth) {
  const std::array<const void*, kArgumentsOfMoves> given = {to, second, third, fourth, fifth};
  const Array result = of_gfortran(to);
  const auto source = [&](std::size_t index) {
    if ((scalars >> index & 1) != 0)
      return Array{static_cast<const char*>(given[index]), result.element};
    return (arrays >> index & 1) != 0 ? of_gfortran(given[index]) : Array();
  };
  bool matters = false;
  for (std::size_t index = 1; index < given.size(); ++index)
    matters = matters || has_bad_bytes(source(index));
  if (!matters || result.count() == 0) return check_all(result, kStore, MAPSAN_CALLER);
  std::array<Addresses, kArgumentsOfMoves> addresses;
  std::array<const void*, kArgumentsOfMoves> passed = given;
  for (std::size_t index = 1; index < given.size(); ++index) {
    if (given[index] && (scalars >> index & 1) != 0)
      passed[index] = static_cast<const void*>(&given[index]);
    if (given[index] && (arrays >> index & 1) != 0)
      passed[index] = addresses[index].of(source(index));
  }
  routine(addresses[0].as_result(result.rank), passed[1], passed[2], passed[3], passed[4]);
  for (std::ptrdiff_t index = 0, count = std::min(result.count(), addresses[0].count());
       index < count; ++index) {
    // The default boundary is zero.
    const char* from = addresses[0][index];
    from ? check_copy(result.at(index), from, result.element, MAPSAN_CALLER)
         : check(result.at(index), result.element, kStore, MAPSAN_CALLER);
  }
}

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
