#include "process/owners.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/container_hash/hash.hpp>
#include <filesystem>

#include "process/libraries.h"
#include "process/locate.h"
#include "process/statements.h"

namespace mapsan {
namespace {

using Way = Owners::Way;
using Function = Symbols::Function;

// What the statement at the place calls the storage, which has left `callee` in this way.
std::string name_at(const Location& place, std::string_view callee, Way& way) {
  const CallText call(place);
  if (!way.argument) {
    const std::string object = way.is_pointer ? "" : call.object();
    return object.empty() ? call.target(callee) : object;
  }
  std::string name = call.argument(*way.argument);
  if (const std::size_t dot = name.rfind(".data()"); dot != std::string::npos) {
    way.is_in_container = true;
    name.erase(dot);
  }
  way.is_pointer = !way.is_in_container;
  return name;
}

// Returns whether the function only passes on the storage that it has this name for. `way` then says how.
bool passes_on(const Location& place, const Function& function, const std::string& name, Way& way) {
  const bool was_argument = std::exchange(way.argument, {}).has_value();
  const auto in_object = [&] {
    way.is_pointer = false;
    way.is_in_container |= function.is_of_container;
    return true;
  };
  if (name.empty()) {
    if (was_argument) return false;
    // Without the source, a function that returns a pointer is taken to return the one that it has got.
    if (place.source.empty() ? way.is_pointer && function.returns_pointer
                             : CallText(place).is_returned())
      return way.is_pointer = function.returns_pointer, true;
    return (function.is_of_container || function.is_constructor) && in_object();
  }
  const bool is_plain = root_variable(name) == name;
  if (const auto found = std::ranges::find(function.parameters, name);
      found != function.parameters.end() && (was_argument || !way.is_pointer)) {
    way.argument = found - function.parameters.begin();
    return true;
  }
  if (const auto member = function.members.find(root_variable(name));
      member != function.members.end()) {
    // A class with a single pointer is a container in all but its functions.
    if (!function.is_of_container && (function.members.size() > 1 || !way.is_pointer)) {
      // Two objects of the class are told apart by the variables that they are constructed as.
      way.is_named = true;
      return function.is_constructor;
    }
    if (member->second || !function.is_of_container) way.members = '.' + name + way.members;
    return in_object();
  }
  if (is_plain && (place.source.empty() ? function.returns_pointer
                                        : is_returned_later(place, name, function.returns_pointer)))
    return way.is_pointer = function.returns_pointer, true;
  return is_plain && way.is_pointer && function.is_of_container && in_object();
}

// Returns the owner's name, which is empty if the first function keeps the storage. `name` is that function's, if
// it is known.
std::string follow(Symbols& symbols, std::span<const std::uintptr_t> calls, std::string name,
                   Way& way) {
  std::string callee;
  std::string best;
  bool is_first = true;
  for (const std::uintptr_t pc : calls) {
    const std::vector<Function> functions = symbols.functions_at(pc);
    std::vector<Location> places = symbols.locate(pc);
    if (functions.size() != places.size()) return best;
    for (std::size_t index = 0; index < places.size(); ++index) {
      Location& place = places[index];
      const std::string called = std::exchange(callee, plain_function(place.function));
      if (in_system_header(place)) {
        if (way.is_named) return best;
        way = {.is_in_container = true, .members = way.members};
        continue;
      }
      add_source(place);
      if (!is_first || name.empty()) name = name_at(place, called, way);
      // The compiler places a function that it has written itself at the name of the class.
      if (name == callee) name.clear();
      if (way.is_named)
        return name.empty() || best.empty() || !CallText(place).is_declared(name)
                   ? best
                   : fmt::format("{}.{}", name, best);
      const bool has_name = !name.empty() && !is_first;
      if (has_name) best = name + way.members;
      const bool is_argument = way.argument.has_value();
      if (passes_on(place, functions[index], name, way)) {
        is_first = false;
      } else if (has_name || is_first || (is_argument && !best.empty()) ||
                 !is_programs_code(library_holding(pc))) {
        return best;
      } else {
        return fmt::format("<allocated at {}:{}>",
                           std::filesystem::path(place.file).filename().string(), place.line);
      }
    }
  }
  return best;
}

}  // namespace

const Name* Owners::of_item(const Site& site, const Name& item) {
  return look_up(site, &item, {.is_pointer = true, .argument = 0});
}

const Name* Owners::look_up(const Site& site, const Name* item, const Way& first_way) {
  constexpr std::size_t kMostRemembered = std::size_t{1} << 16;
  if (ordinary_sites_.contains(&site)) return nullptr;
  std::array<std::uintptr_t, 48> room{};
  const std::span all = std::span(room).first(symbols_.backtrace(room));
  const std::span calls(std::ranges::find(all, site.pc), all.end());
  if (known_.size() == kMostRemembered) known_.clear();
  const auto [known, is_new] =
      known_.try_emplace({boost::hash_range(calls.begin(), calls.end()), item});
  if (!is_new) return known->second;
  // LLVM begins a data region with the same call, but that region ends before its function does.
  const std::string directive = item ? directive_at(symbols_, site) : "";
  std::string_view written = item ? without_trailing_subscripts(item->expression) : "";
  if (written.starts_with("this->")) written.remove_prefix(written.find('>') + 1);
  Way way = first_way;
  const std::string name = directive.empty() || mentions(directive, "enter")
                               ? follow(symbols_, calls, std::string(written), way)
                               : "";
  if (name.empty()) return ordinary_sites_.insert(&site), nullptr;
  const bool is_container = way.is_in_container && way.members.empty();
  const Name& owner =
      names_
          .try_emplace({name, is_container, item}, Name{.expression = name,
                                                        .recovered = true,
                                                        .is_container = is_container,
                                                        .is_owner = true,
                                                        .in_allocator = item})
          .first->second;
  add_other_name(owner, item ? item->expression : "");
  return known->second = &owner;
}

void Owners::add_other_name(const Name& owner, const std::string& other) {
  other_names_[owner.expression].emplace(other);
}

std::vector<std::string> Owners::other_names(const std::string& owner) const {
  const auto found = other_names_.find(owner);
  if (found == other_names_.end()) return {};
  return {found->second.begin(), found->second.end()};
}

}  // namespace mapsan
