#include "shadow/layout.h"

#include <algorithm>

namespace mapsan {
namespace {

using Subscripts = std::vector<std::int64_t>;

std::int64_t position(const Layout& layout, HostAddress address) {
  const auto offset = static_cast<std::int64_t>(address - layout.storage.begin);
  const auto size = static_cast<std::int64_t>(layout.element);
  return (offset < 0 ? offset - size + 1 : offset) / size;
}

// Whatever lies outside the array is put down to the last dimension.
Subscripts subscripts(const Layout& layout, std::int64_t position) {
  Subscripts found;
  for (const Layout::Bounds& bounds : layout.dimensions) {
    const bool last = &bounds == &layout.dimensions.back() || bounds.extent <= 0;
    const std::int64_t index = last ? position : position % bounds.extent;
    position = last ? 0 : position / bounds.extent;
    found.push_back(bounds.lower + index);
  }
  return found;
}

std::string fortran_section(const Layout& layout, const Subscripts& first, const Subscripts& last) {
  std::string text;
  bool whole_so_far = true;
  for (std::size_t axis = 0; axis < first.size(); ++axis) {
    const auto [lower, extent] = layout.dimensions[axis];
    if (first[axis] != last[axis] && !whole_so_far) {
      return fortran_section(layout, first, first) + " to " + fortran_section(layout, last, last);
    }
    const bool whole = first[axis] == lower && last[axis] == lower + extent - 1;
    text += axis == 0 ? "(" : ",";
    if (whole && extent > 1) {
      text += ':';
    } else {
      text += std::to_string(first[axis]);
      if (last[axis] != first[axis]) text.append(":").append(std::to_string(last[axis]));
    }
    whole_so_far &= whole;
  }
  return layout.variable + text + ')';
}

std::string write(const Layout& layout, HostRange range, bool allows_subscript) {
  if (layout.dimensions.empty() || layout.element == 0 || range.empty() || range.wraps() ||
      (range == layout.storage && !allows_subscript)) {
    return layout.variable;
  }
  const std::int64_t first = position(layout, range.begin);
  const std::int64_t last = position(layout, range.end() - 1);
  const bool whole = first == 0 && last == position(layout, layout.storage.end() - 1);
  if (layout.fortran && whole && (first != last || !allows_subscript)) return layout.variable;
  if (layout.fortran)
    return fortran_section(layout, subscripts(layout, first), subscripts(layout, last));
  std::string text = layout.variable + '[' + std::to_string(first);
  if (first != last || !allows_subscript) text.append(":").append(std::to_string(last - first + 1));
  return text + ']';
}

}  // namespace

std::string Layout::elements(HostRange range) const { return write(*this, range, true); }
std::string Layout::section(HostRange range) const { return write(*this, range, false); }

}  // namespace mapsan
