#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "process/symbols/symbols.h"
#include "shadow/construct.h"

namespace mapsan {

// What the innermost Fortran procedure of this thread that has a name for the storage calls it. `text` has names
// that are preferred.
std::optional<Name> name_in_callers(Symbols& symbols, const Symbols::Wanted& wanted,
                                    std::string_view text);

// Gives items the names that GCC does not pass, and Flang passes without their bounds. Thread-safe.
class Naming {
 public:
  explicit Naming(Symbols& symbols) : symbols_(symbols) {}

  // Called in the frame of the construct's hook.
  // `bounds_of` may know the bounds of an array that the debug information lacks.
  using Bounds = std::optional<Layout> (*)(const Item& item);
  void name_items(Construct& construct, ItemNames told = {}, Bounds bounds_of = nullptr);

 private:
  // A name with a section holds only for the addresses that it was found with.
  struct Variant {
    std::size_t ranges = 0;
    std::vector<const Name*> by_argument;
  };
  struct Known {
    std::string directive;
    std::vector<Variant> variants;
    // For all further addresses: the variables without their sections.
    std::vector<const Name*> bare;
  };

  Known& known_at(const Site& site);
  std::vector<const Name*> look_up(const Construct& construct, Known& known, ItemNames told,
                                   Bounds bounds_of);
  const Name* by_allocation(const Item& item, bool is_fortran);
  const Name* keep(Name name) { return &names_.emplace_back(std::move(name)); }

  Symbols& symbols_;
  boost::unordered_flat_map<const Site*, Known> sites_;
  std::deque<Name> names_;
};

}  // namespace mapsan
