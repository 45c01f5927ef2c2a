#include "process/naming.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <filesystem>
#include <mutex>

#include "process/directives.h"
#include "process/heap.h"
#include "process/locate.h"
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

}  // namespace

Naming::Known& Naming::known_at(const Site& site) {
  const auto [known, is_new] = sites_.try_emplace(&site);
  if (is_new) known->second.directive = directive_at(symbols_, site);
  return known->second;
}

const Name* Naming::by_allocation(HostAddress address) {
  const std::optional<heap::Block> block = heap::block_holding(address);
  if (!block) {
    const std::optional<Symbols::Object> object = symbols_.object_at(address);
    return object ? keep({.expression = std::string(object->name), .recovered = true}) : nullptr;
  }
  Location made{.calls = {block->made_at}};
  locate(symbols_, made);
  if (made.line == 0) return nullptr;
  return keep(
      {.expression = fmt::format("<allocated at {}:{}>",
                                 std::filesystem::path(made.file).filename().string(), made.line),
       .recovered = true});
}

std::vector<const Name*> Naming::look_up(const Construct& construct, Known& known, ItemNames told) {
  std::vector<Symbols::Wanted> wanted;
  std::vector<const Item*> items;
  std::size_t arguments = 0;
  for (const Item& item : construct.items) {
    arguments = std::max<std::size_t>(arguments, item.argument + 1);
    if (!needs_name(item) || item.list != 0) continue;
    const std::optional<heap::Block> block = heap::block_holding(item.range.begin);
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
  for (std::size_t index = 0; index < items.size(); ++index) {
    const Item& item = *items[index];
    std::optional<Name>& name = found[index];
    const bool passed = item.name && !item.name->expression.empty();
    // In optimised code the debug information may lack the variable, or know only another pointer to it.
    const std::string_view compiled = told.of_item(item.argument);
    if (!compiled.empty() && (!name || !name->layout ||
                              (mentions(known.directive, root_variable(compiled)) &&
                               !mentions(known.directive, root_variable(name->expression))))) {
      names[item.argument] = known.bare[item.argument] =
          keep({.expression = with_its_section(known.directive, compiled),
                .recovered = true,
                .fortran = told.is_fortran});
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
      Name bare{.expression = std::string(has_subscript ? root_variable(variable) : variable),
                .recovered = true,
                .fortran = name->fortran};
      if (!has_subscript && name->layout->storage == item.range) bare.usual_layout = name->layout;
      if (!has_subscript)
        bare.as_written = name->as_written = item_as_written(known.directive, variable);
      known.bare[item.argument] = keep(std::move(bare));
      names[item.argument] = keep(std::move(*name));
    } else if (!names[item.argument]) {
      names[item.argument] = by_allocation(item.range.begin);
    }
  }
  return names;
}

void Naming::name_items(Construct& construct, ItemNames told) {
  const std::size_t ranges = hash_of_ranges(construct);
  const std::scoped_lock held(lock_named(LockName::names));
  Known& known = known_at(*construct.site);
  auto variant = std::ranges::find(known.variants, ranges, &Variant::ranges);
  if (variant == known.variants.end() && known.variants.size() < caps::kNamedAddressSets)
    variant = known.variants.insert(variant, {ranges, look_up(construct, known, told)});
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
