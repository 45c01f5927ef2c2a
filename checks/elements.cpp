#include <fmt/core.h>

#include "checks/elements.h"
#include "checks/wording.h"

namespace mapsan {
namespace {

std::optional<Shape> plain_shape(Program& program, const Mapped& mapped) {
  const std::string_view expression = mapped.name ? std::string_view(mapped.name->expression) : "";
  const std::string_view variable = root_variable(expression);
  // Only for a plain array or pointer is the base that of element 0.
  const bool plain =
      !variable.empty() && !mapped.name->is_owner && mapped.site &&
      expression.starts_with(variable) &&
      (expression == variable ||
       (expression[variable.size()] == '[' && expression.find("][") == std::string_view::npos &&
        expression.ends_with(']') && last_identifier(expression) == variable));
  return plain ? program.shape_of(*mapped.site, *mapped.name) : std::nullopt;
}

Mapped in_allocator(Mapped mapped) {
  mapped.name = mapped.name->in_allocator;
  return mapped;
}

std::optional<Layout> layout_of(Program& program, const Mapped& mapped, HostRange range) {
  if (!mapped.name) return {};
  if (mapped.name->layout && mapped.name->layout->element > 0) return mapped.name->layout;
  std::optional<Layout> layout = mapped.name->usual_layout;
  if (layout && layout->element > 0 && layout->storage.size == mapped.storage.size) {
    layout->storage = mapped.storage;
    return layout;
  }
  // No directive has mapped a declare-target variable.
  layout = mapped.site ? std::nullopt : program.static_holding(range.begin);
  return layout && layout->storage.contains(range) ? layout : std::nullopt;
}

}  // namespace

std::size_t element_size(Program& program, const Mapped& mapped) {
  if (mapped.name && mapped.name->in_allocator) return element_size(program, in_allocator(mapped));
  if (mapped.name && mapped.name->layout) return mapped.name->layout->element;
  return plain_shape(program, mapped).value_or(Shape{}).element_size;
}

std::string elements(Program& program, const Mapped& mapped, HostRange range) {
  const auto distance = [](HostAddress to, HostAddress from) {
    return static_cast<std::int64_t>(to - from);
  };
  // An allocator may count in bytes what its caller counts in numbers.
  if (is_variable(mapped.name) && mapped.name->in_allocator && element_size(program, mapped) > 1) {
    const std::string inner = elements(program, in_allocator(mapped), range);
    if (inner.ends_with(']') && !inner.starts_with("byte"))
      return mapped.name->expression + inner.substr(inner.rfind('['));
  }
  if (const std::optional<Layout> layout = layout_of(program, mapped, range))
    return layout->elements(range);
  const std::string_view expression = mapped.name ? std::string_view(mapped.name->expression) : "";
  const std::string_view variable = root_variable(expression);
  const std::optional<Shape> shape = plain_shape(program, mapped);
  if (shape && !shape->indexed && expression == variable && mapped.storage.contains(range))
    return std::string(variable);
  // libgomp is not always told where a pointer points, but only where its section begins.
  const std::string_view section = expression.substr(variable.size());
  const bool knows_base = !mapped.name || !mapped.name->recovered || section.empty() ||
                          section.starts_with("[0:") || section.starts_with("[:");
  if (shape && shape->indexed && knows_base && (shape->is_array || expression != variable)) {
    const auto size = static_cast<std::int64_t>(shape->element_size);
    const auto index = [&](HostAddress address) {
      const std::int64_t offset = distance(address, mapped.base);
      return (offset < 0 ? offset - size + 1 : offset) / size;
    };
    const std::int64_t first = index(range.begin);
    const std::int64_t count = index(range.end() - 1) - first + 1;
    return count == 1 ? fmt::format("{}[{}]", variable, first)
                      : fmt::format("{}[{}:{}]", variable, first, count);
  }
  if (const std::optional<StructMember> member = program.member_at(mapped, range.begin);
      member && member->storage.contains(range))
    return member->path;
  const std::int64_t first = distance(range.begin, mapped.storage.begin);
  return range.size == 1
             ? fmt::format("byte {} of {}", first, subject(mapped))
             : fmt::format("bytes {} to {} of {}", first,
                           first + static_cast<std::int64_t>(range.size) - 1, subject(mapped));
}

}  // namespace mapsan
