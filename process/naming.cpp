#include "process/naming.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/container_hash/hash.hpp>
#include <filesystem>
#include <mutex>

#include "process/directives.h"
#include "process/heap.h"
#include "process/locate.h"
#include "process/modules.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

bool needs_name(const Item& item) {
  // What is passed by value matters only if it may be a device's address.
  if (item.literal) return looks_like_address(item.range.begin);
  return !item.is_private && !item.descriptor && !item.attach && item.range.begin;
}

std::size_t hash_of_ranges(const Construct& construct) {
  std::size_t hash = 0;
  for (const Item& item : construct.items) {
    if (!needs_name(item)) continue;
    boost::hash_combine(hash, item.range.begin.value());
    boost::hash_combine(hash, item.range.size);
  }
  return hash;
}

// A descriptor goes by the name of the array that it describes.
void name_descriptors(Construct& construct) {
  for (Item& item : construct.items) {
    if (!item.descriptor) continue;
    const auto described = std::ranges::find_if(construct.items, [&](const Item& other) {
      return !other.descriptor && other.name &&
             (item.range.contains(other.pointer.begin) ||
              (other.pointee && &other > &item &&
               item.range.begin - other.pointer.begin <= sizeof(void*)));
    });
    if (described != construct.items.end()) item.name = described->name;
  }
}

// "q(...)%u" for "q(2)%u".
std::string with_any_subscripts(std::string_view path) {
  std::string text;
  for (std::size_t open = 0; (open = path.find('(')) != std::string_view::npos;
       path.remove_prefix(path.find(')') + 1))
    text.append(path.substr(0, open)).append("(...)");
  return text.append(path);
}

bool ends_alike(std::string_view one, std::string_view other) {
  return boost::iequals(last_identifier(one), last_identifier(other), std::locale::classic());
}

// gfortran passes the items of a directive in the order in which they are written, but for members of one object.
// So the text has the name of each, if they are as many and none that has been found speaks against it.
std::vector<std::string> written_names(const Construct& construct,
                                       std::span<const Item* const> items,
                                       std::span<const std::optional<Name>> found,
                                       const std::string& directive) {
  std::vector<std::string> names(items.size());
  const std::vector<DataItem> written = data_items(directive);
  auto next = written.begin();
  for (std::size_t index = 0; index < items.size(); ++index) {
    const Item& item = *items[index];
    if (item.is_added || item.held_pointer || item.literal || item.left_out) continue;
    if (next == written.end() && construct.kind == ConstructKind::kernel) break;
    const auto is_other = [&](const Name& name) {
      const auto is_its = [&](const DataItem& each) {
        return ends_alike(name.expression, each.text);
      };
      return !is_its(*next) && std::ranges::any_of(written, is_its);
    };
    const std::optional<Name>& own = found[index];
    if (next == written.end() || (own && is_other(*own)) || (next->to && *next->to != item.to) ||
        (next->from && *next->from != item.from))
      return std::vector<std::string>(items.size());
    names[index] = without_trailing_subscripts((next++)->text);
  }
  const bool is_reordered =
      std::ranges::count_if(construct.items, [](const Item& each) { return each.sibling; }) > 1;
  return next == written.end() && !is_reordered ? names : std::vector<std::string>(items.size());
}

}  // namespace

std::optional<Name> name_in_callers(Symbols& symbols, const Symbols::Wanted& wanted,
                                    std::string_view text) {
  // With mapsan's own.
  constexpr std::size_t kFrames = 48;
  std::array<Frame, kFrames> frames;
  for (const Frame& frame : std::span(frames).first(symbols.frames(HostAddress(&frames), frames))) {
    if (library_holding(frame.pc) != Library::program) continue;
    std::optional<Name> name = symbols.variables(frame.pc, {&wanted, 1}, text).front();
    if (name && name->fortran && name->layout && name->layout->storage.begin) return name;
  }
  return {};
}

Naming::Known& Naming::known_at(const Site& site) {
  const auto [known, is_new] = sites_.try_emplace(&site);
  if (is_new) known->second.directive = directive_at(symbols_, site);
  return known->second;
}

const Name* Naming::by_allocation(const Item& item, bool is_fortran) {
  const HostAddress address = item.range.begin;
  const std::optional<heap::Block> block = heap::block_holding(address);
  if (is_fortran && item.range.size > kLongestScalar) {
    const Symbols::Wanted wanted{.range = item.range,
                                 .block = block ? block->range.begin : HostAddress()};
    if (std::optional<Name> name = name_in_callers(symbols_, wanted, ""))
      return keep(std::move(*name));
  }
  if (!block) {
    const std::optional<Symbols::Object> object = symbols_.object_at(address);
    if (!object) return nullptr;
    // gfortran numbers the symbols of saved variables.
    const std::size_t length = is_fortran ? object->name.find('.') : object->name.size();
    return keep({.expression = std::string(object->name.substr(0, length)),
                 .recovered = true,
                 .fortran = is_fortran});
  }
  Location made{.calls = {block->made_at}};
  locate(symbols_, made);
  if (made.line == 0) return nullptr;
  return keep(
      {.expression = fmt::format("<allocated at {}:{}>",
                                 std::filesystem::path(made.file).filename().string(), made.line),
       .recovered = true,
       .fortran = is_fortran});
}

std::vector<const Name*> Naming::look_up(const Construct& construct, Known& known, ItemNames told,
                                         Bounds bounds_of) {
  std::vector<Symbols::Wanted> wanted;
  std::vector<const Item*> items;
  std::size_t arguments = 0;
  for (const Item& item : construct.items) {
    arguments = std::max<std::size_t>(arguments, item.argument + 1);
    if (!needs_name(item) || item.list != 0) continue;
    std::optional<heap::Block> block = heap::block_holding(item.range.begin);
    // It may be the element just past the end.
    if (!block) block = heap::block_holding(item.range.begin - 1);
    items.push_back(&item);
    wanted.push_back(
        {.range = item.range,
         .pointer = item.pointer.begin,
         .block = block ? block->range.begin : HostAddress(),
         .member = item.sibling || (item.member && !item.pointee),
         .name = item.name ? root_variable(item.name->expression) : "",
         .line = item.name ? item.name->line : -1,
         .is_whole = item.name && item.name->expression == root_variable(item.name->expression)});
  }
  std::vector<const Name*> names(arguments);
  known.bare.resize(std::max(known.bare.size(), arguments));
  std::vector<std::optional<Name>> found =
      symbols_.variables(construct.site->pc, wanted, known.directive);
  const bool is_fortran = told.is_fortran || construct.site->is_fortran;
  const std::vector<std::string> written =
      is_fortran ? written_names(construct, items, found, known.directive)
                 : std::vector<std::string>(items.size());
  for (std::size_t index = 0; index < items.size(); ++index) {
    const Item& item = *items[index];
    std::optional<Name>& name = found[index];
    if (name && name->fortran) drop_parent_types(*name, known.directive);
    const bool passed = item.name && !item.name->expression.empty();
    // In optimised code the debug information may lack the variable, or know only another pointer to it.
    const std::string_view compiled =
        told.of_item(item.argument).empty() ? written[index] : told.of_item(item.argument);
    const bool has_own = name && name->layout && name->layout->storage.begin;
    if (!compiled.empty() &&
        (!has_own || (mentions(known.directive, root_variable(compiled)) &&
                      (!mentions(known.directive, root_variable(name->expression)) ||
                       (is_fortran && !ends_alike(compiled, name->expression)))))) {
      Name made{.expression = with_its_section(known.directive, compiled),
                .recovered = true,
                .fortran = is_fortran};
      if (is_fortran) drop_parent_types(made, known.directive);
      if (!is_fortran) made.as_written = item_as_written(known.directive, compiled);
      if (!with_colon(&made).empty()) made.expression = made.as_written;
      names[item.argument] = known.bare[item.argument] = keep(made);
      made.layout = bounds_of ? bounds_of(item) : std::nullopt;
      if (!made.layout) continue;
      made.layout->variable = made.expression;
      made.as_written = item_as_written(known.directive, made.expression);
      made.expression = made.layout->section(item.range);
      names[item.argument] = keep(std::move(made));
    } else if (passed) {
      Name completed = *item.name;
      if (name) completed.layout = name->layout;
      if (name && name->layout && name->layout->storage == item.range) {
        Name bare = *item.name;
        bare.usual_layout = name->layout;
        known.bare[item.argument] = keep(std::move(bare));
      }
      names[item.argument] = keep(std::move(completed));
    } else if (name && name->layout) {
      const std::string& variable = name->layout->variable;
      // The directive may well name another element the next time.
      const bool has_subscript = variable.find_first_of("[(") != std::string::npos;
      Name bare{.expression = !has_subscript           ? variable
                              : !name->fortran         ? std::string(root_variable(variable))
                              : written[index].empty() ? with_any_subscripts(variable)
                                                       : written[index],
                .recovered = true,
                .fortran = name->fortran,
                .is_container = name->is_container};
      if (!has_subscript && name->layout->storage == item.range) bare.usual_layout = name->layout;
      if (!has_subscript)
        bare.as_written = name->as_written = item_as_written(known.directive, variable);
      // The pointer that the directive has is not in the debug information.
      if (!name->fortran && name->as_written.empty() && item.range.size == name->layout->element &&
          !mentions(known.directive, root_variable(variable)))
        bare.as_written = name->as_written = only_single_element(known.directive);
      known.bare[item.argument] = keep(std::move(bare));
      names[item.argument] = keep(std::move(*name));
    } else if (!names[item.argument]) {
      names[item.argument] = by_allocation(item, is_fortran);
    }
  }
  return names;
}

void Naming::name_items(Construct& construct, ItemNames told, Bounds bounds_of) {
  const std::size_t ranges = hash_of_ranges(construct);
  const std::scoped_lock held(lock_named(LockName::names));
  Known& known = known_at(*construct.site);
  auto variant = std::ranges::find(known.variants, ranges, &Variant::ranges);
  if (variant == known.variants.end() && known.variants.size() < caps::kNamedAddressSets)
    variant = known.variants.insert(variant, {ranges, look_up(construct, known, told, bounds_of)});
  const auto& names = variant == known.variants.end() ? known.bare : variant->by_argument;
  for (Item& item : construct.items) {
    if (item.list == 0 && item.argument < names.size() && names[item.argument]) {
      item.name = names[item.argument];
    } else if (item.name && item.name->expression.empty()) {
      item.name = nullptr;
    }
  }
  name_descriptors(construct);
}

}  // namespace mapsan
