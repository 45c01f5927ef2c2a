#include "process/symbols/variables.h"

#include <dwarf.h>

#include <algorithm>
#include <deque>
#include <string>
#include <tuple>
#include <utility>

#include "process/symbols/types.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

using Wanted = Symbols::Wanted;

// An object on the walk. `path` names it, and `prefix` is what the names of its members begin with.
struct Node {
  std::string path;
  std::string prefix;
  Dwarf_Die type;
  Place place;
  int line = 0;
  int depth = 0;
  bool mentioned = false;
  // If it is inside an object of the standard library, which `path` names: the name of the member.
  std::string_view in_library;
};

enum class Fit : std::uint8_t { none, declared_there, same_block, inside, exact, through_pointer };

class Search {
 public:
  Search(const Activation& activation, bool fortran, std::span<const Wanted> wanted,
         std::string_view directive)
      : activation_(activation),
        fortran_(fortran),
        wanted_(wanted),
        directive_(directive),
        best_(wanted.size()) {}

  void add_root(Root root) {
    const char* name = dwarf_diename(&root.die);
    // The type that gfortran gives an inlined array counts from 0, whatever its bounds.
    Dwarf_Die declared = root.die;
    Dwarf_Attribute origin;
    if (fortran_)
      dwarf_formref_die(dwarf_attr(&root.die, DW_AT_abstract_origin, &origin), &declared);
    const std::optional<Dwarf_Die> type = type_of(&declared);
    if (!is_written(name) || !type) return;
    Node node{.path = name, .type = *type, .mentioned = mentions(directive_, name)};
    node.prefix = node.path + separator();
    dwarf_decl_line(&root.die, &node.line);
    if (root.is_elsewhere) return offer_by_declaration(node);
    const std::optional<Place> place =
        root.address ? Place{*root.address} : place_of(&root.die, DW_AT_location, activation_);
    if (place) {
      node.place = *place;
      queue_.push_back(std::move(node));
    } else {
      offer_by_declaration(node);
      offer_by_directive(node);
    }
  }

  std::vector<std::optional<Name>> run() {
    const auto settled = [&](const Best& best) {
      const bool has_pointer = !fortran_ && wanted_[&best - best_.data()].pointer;
      return std::get<Fit>(best.rank) >= (has_pointer ? Fit::through_pointer : Fit::inside);
    };
    for (int visits = 0, depth = 0; !queue_.empty() && visits < caps::kVariablesSearched;
         ++visits) {
      if (std::exchange(depth, queue_.front().depth) != queue_.front().depth &&
          std::ranges::all_of(best_, settled))
        break;
      const Node node = std::move(queue_.front());
      queue_.pop_front();
      visit(node);
    }
    std::vector<std::optional<Name>> names;
    names.reserve(best_.size());
    for (Best& best : best_) names.push_back(std::move(best.name));
    return names;
  }

 private:
  struct Best {
    std::tuple<Fit, bool, bool, bool, std::uintptr_t> rank;
    std::optional<Name> name;
  };

  [[nodiscard]] const char* separator() const { return fortran_ ? "%" : "."; }

  void follow(const Node& from, std::string path, std::string prefix, Dwarf_Die type,
              std::uintptr_t address, int line, std::string_view in_library = {}) {
    if (from.depth == caps::kDeepestName || address == 0) return;
    const bool mentioned = from.mentioned || mentions(directive_, path);
    queue_.push_back({std::move(path),
                      std::move(prefix),
                      type,
                      {address},
                      line,
                      from.depth + 1,
                      mentioned,
                      in_library});
  }

  void visit(Node node) {
    switch (dwarf_tag(&node.type)) {
      case DW_TAG_array_type:
        return visit_array(node);
      case DW_TAG_reference_type:
      case DW_TAG_rvalue_reference_type:
      case DW_TAG_pointer_type:
        return visit_pointer(node);
      default:
        if (node.place.is_value) return;
        offer(node, {.storage = {HostAddress(node.place.number), size_of(node.type)},
                     .holds_numbers = dwarf_tag(&node.type) == DW_TAG_base_type});
        if (is_record(node.type)) visit_members(node);
    }
  }

  void visit_members(Node& node) {
    Dwarf_Die member;
    for (int end = dwarf_child(&node.type, &member); end == 0;
         end = dwarf_siblingof(&member, &member)) {
      const std::optional<Dwarf_Die> type = type_of(&member);
      const auto offset = value_of(&member, DW_AT_data_member_location, activation_, 0);
      if (!type || !offset) continue;
      const std::uintptr_t address = node.place.number + static_cast<std::uintptr_t>(*offset);
      const char* name = dwarf_diename(&member);
      int line = 0;
      dwarf_decl_line(&member, &line);
      // These are the parts of a polymorphic variable.
      const bool is_gfortrans = fortran_ && name && name[0] == '_';
      if (is_gfortrans && std::string_view(name) != "_data") continue;
      if (const std::string_view own = name ? name : ""; own.starts_with("_M_")) {
        if (own != "_M_finish" && own != "_M_end_of_storage")
          follow(node, node.path, node.prefix, *type, address, node.line, own);
      } else if (is_written(name) && !is_gfortrans) {
        follow(node, node.prefix + name, node.prefix + name + separator(), *type, address, line);
      } else if (!name || is_gfortrans) {
        follow(node, node.path, node.prefix, *type, address, node.line, node.in_library);
      }
    }
  }

  void visit_pointer(Node& node) {
    const HostAddress slot(node.place.is_value ? 0 : node.place.number);
    const bool is_alias = fortran_ || dwarf_tag(&node.type) != DW_TAG_pointer_type;
    if (slot) offer(node, {.storage = {slot, sizeof(void*)}, .is_pointer = true});
    std::optional<Dwarf_Die> pointee = type_of(&node.type);
    const std::uintptr_t value = load(node.place).value_or(0);
    if (!pointee || value == 0) return;
    if (is_alias) return follow(node, node.path, node.prefix, *pointee, value, node.line);
    Layout layout{.storage = {HostAddress(value), 0},
                  .element = size_of(*pointee),
                  .dimensions = {{}},
                  .holds_numbers = dwarf_tag(&*pointee) == DW_TAG_base_type};
    if (layout.element > 0) offer(node, layout, slot);
    if (is_record(*pointee) && node.in_library == "_M_start") {
      follow(node, node.path + "[0]", node.path + "[0].", *pointee, value, node.line);
    } else if (is_record(*pointee)) {
      follow(node, std::string(1, '*').append(node.path),
             node.path == "this" ? "" : node.path + "->", *pointee, value, node.line);
    }
  }

  void visit_array(Node& node) {
    std::optional<Dwarf_Die> element = type_of(&node.type);
    if (!element || node.place.is_value) return;
    const std::uintptr_t object = node.place.number;
    const bool described = dwarf_hasattr(&node.type, DW_AT_data_location) != 0;
    const std::optional<Place> data =
        described ? place_of(&node.type, DW_AT_data_location, activation_, object) : node.place;
    if (!data) return;
    if (described) offer_descriptor(node);
    // An array that is not allocated may have old bounds.
    if (data->number == 0) return;
    Layout layout = layout_of(node.type, size_of(*element), object);
    layout.storage.begin = HostAddress(data->number);
    layout.holds_numbers = dwarf_tag(&*element) == DW_TAG_base_type;
    offer(node, layout, HostAddress(described ? object : 0));
    if (layout.holds_numbers || layout.element != size_of(*element) || layout.element == 0) return;
    layout.variable = node.path;
    const auto follow_element = [&](HostAddress begin) {
      const std::string path = layout.elements({begin, layout.element});
      follow(node, path, path + separator(), *element, begin.value(), node.line);
    };
    const std::size_t waiting = queue_.size();
    for (const Wanted& each : wanted_) {
      for (const HostAddress address : {each.range.begin, each.pointer}) {
        if (layout.storage.contains(address))
          follow_element(address - ((address - layout.storage.begin) % layout.element));
      }
    }
    // In q(i)%fields(j)%values, only the inner array has the wanted descriptor in it.
    if (!fortran_ || queue_.size() > waiting ||
        (!directive_.empty() && !mentions(directive_, last_identifier(node.path), '(')))
      return;
    for (HostAddress each = layout.storage.begin;
         each < layout.storage.end() && std::cmp_less(queue_.size(), caps::kVariablesSearched);
         each = each + layout.element)
      follow_element(each);
  }

  void offer_descriptor(Node& node) {
    // As gfortran has it, with three words for each dimension. Flang's is no longer.
    constexpr std::size_t kHead = 40;
    const std::size_t rank = layout_of(node.type, 1, node.place.number).dimensions.size();
    const HostRange own{HostAddress(node.place.number), kHead + (rank * 3 * sizeof(void*))};
    for (std::size_t index = 0; index < wanted_.size(); ++index) {
      const Wanted& each = wanted_[index];
      if (!own.contains(each.range) || (!each.is_any_byte && each.range.begin != own.begin))
        continue;
      take(index, Fit::exact, node,
           {.storage = each.is_any_byte ? own : each.range,
            .is_pointer = true,
            .is_allocatable = dwarf_hasattr(&node.type, DW_AT_allocated) != 0});
    }
  }

  Layout layout_of(Dwarf_Die type, std::size_t element, std::uintptr_t object) const {
    Layout layout{.element = element, .fortran = fortran_};
    auto size = static_cast<std::int64_t>(element);
    Dwarf_Die axis;
    for (int end = dwarf_child(&type, &axis); end == 0; end = dwarf_siblingof(&axis, &axis)) {
      const auto value = [&](int attribute) {
        return value_of(&axis, attribute, activation_, object);
      };
      const std::int64_t lower = value(DW_AT_lower_bound).value_or(fortran_ ? 1 : 0);
      const std::int64_t extent = std::max<std::int64_t>(
          0, value(DW_AT_count).value_or(value(DW_AT_upper_bound).value_or(lower - 1) - lower + 1));
      if (value(DW_AT_byte_stride).value_or(size) != size) layout.element = 0;
      // Only the last extent may be unknown, or no subscript can be told.
      if (fortran_ && !layout.dimensions.empty() && layout.dimensions.back().extent == 0)
        layout.element = 0;
      if (fortran_ || layout.dimensions.empty()) {
        layout.dimensions.push_back({lower, extent});
      } else {
        layout.element *= static_cast<std::size_t>(extent);
      }
      if (__builtin_mul_overflow(size, extent, &size)) size = 0;
    }
    layout.storage.size = static_cast<std::size_t>(size);
    return layout;
  }

  [[nodiscard]] static Fit fit(const Layout& layout, HostAddress slot, const Wanted& wanted) {
    const HostRange storage = layout.storage;
    const HostAddress begin = wanted.range.begin;
    const bool indexed = !layout.dimensions.empty();
    if (slot && slot == wanted.pointer) return Fit::through_pointer;
    if (storage == wanted.range || (indexed && wanted.range.empty() && storage.begin == begin))
      return Fit::exact;
    if (!indexed && !(wanted.is_any_byte && layout.holds_numbers)) return Fit::none;
    if (storage.contains(begin) || storage.begin == begin) return Fit::inside;
    const bool before = storage.empty() && wanted.block && wanted.block <= storage.begin;
    return before && storage.begin < begin ? Fit::same_block : Fit::none;
  }

  void offer(const Node& node, const Layout& layout, HostAddress slot = {}) {
    for (std::size_t index = 0; index < wanted_.size(); ++index) {
      // A struct, or an array of them, begins where its first member does.
      const bool is_member = node.path.find_first_of(".%>") != std::string::npos;
      if (wanted_[index].is_any_byte && wanted_[index].member && !layout.holds_numbers) continue;
      if (wanted_[index].member && (node.depth == 0 || (!is_member && node.path[0] == '*')))
        continue;
      take(index, fit(layout, slot, wanted_[index]), node, layout);
    }
  }

  // Flang says where a variable is declared even if it has no place, and passes its descriptor.
  void offer_by_declaration(Node& node) {
    const bool described = dwarf_hasattr(&node.type, DW_AT_data_location) != 0;
    for (std::size_t index = 0; index < wanted_.size(); ++index) {
      const Wanted& each = wanted_[index];
      const bool named = each.name == node.path;
      if (each.line != node.line || (!named && !each.name.empty())) continue;
      if (named && described && each.pointer) {
        node.place = {each.pointer.value()};
        queue_.push_back(node);
      } else if (std::optional<Dwarf_Die> element = type_of(&node.type);
                 named && each.is_whole && element && !described &&
                 dwarf_tag(&node.type) == DW_TAG_array_type) {
        Layout layout = layout_of(node.type, size_of(*element), 0);
        layout.storage = each.range;
        layout.holds_numbers = dwarf_tag(&*element) == DW_TAG_base_type;
        take(index, Fit::exact, node, layout);
      } else {
        take_if_alone(index, node);
      }
    }
  }

  // When it optimises, gfortran gives an assumed-shape argument no place. Only a kernel has items
  // that its directive does not mention.
  void offer_by_directive(Node& node) {
    if (!fortran_ || !node.mentioned || dwarf_tag(&node.type) == DW_TAG_base_type ||
        (!mentions(directive_, "data") && !mentions(directive_, "update")))
      return;
    for (std::size_t index = 0; index < wanted_.size(); ++index) {
      if (wanted_[index].line < 0 && wanted_[index].range.size > kLongestScalar)
        take_if_alone(index, node);
    }
  }

  void take_if_alone(std::size_t index, const Node& node) {
    Best& best = best_[index];
    if (std::get<Fit>(best.rank) != Fit::declared_there) {
      take(index, Fit::declared_there, node, {});
    } else if (best.name && best.name->expression != node.path) {
      best.name.reset();
    }
  }

  void take(std::size_t index, Fit fit, const Node& node, Layout layout) {
    // Of several pointers into one block, the nearest.
    const bool has_section = mentions(directive_, last_identifier(node.path), '[');
    // The pointer of the directive says more than the container that it was taken from.
    if (!node.in_library.empty() && !has_section) fit = std::min(fit, Fit::same_block);
    const std::tuple rank{fit, node.mentioned, has_section, node.in_library.empty(),
                          fit == Fit::same_block ? layout.storage.begin.value() : 0};
    if (fit == Fit::none || rank <= best_[index].rank) return;
    layout.variable = node.path;
    layout.fortran = fortran_;
    best_[index] = {rank, Name{.expression = layout.section(wanted_[index].range),
                               .line = node.line,
                               .layout = layout,
                               .recovered = true,
                               .fortran = fortran_,
                               .is_container = !node.in_library.empty()}};
  }

  const Activation& activation_;
  bool fortran_;
  std::span<const Wanted> wanted_;
  std::string_view directive_;
  std::vector<Best> best_;
  std::deque<Node> queue_;
};

}  // namespace

bool is_written(const char* name) {
  const std::string_view text = name ? name : "";
  return !text.empty() && !text.starts_with("__") && text.find('.') == std::string_view::npos;
}

std::vector<std::optional<Name>> find_variables(std::span<const Root> roots,
                                                const Activation& activation, bool fortran,
                                                std::span<const Symbols::Wanted> wanted,
                                                std::string_view directive) {
  Search search(activation, fortran, wanted, directive);
  for (const Root& root : roots) search.add_root(root);
  return search.run();
}

}  // namespace mapsan
