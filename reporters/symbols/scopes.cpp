#include "reporters/symbols/scopes.h"

#include <dwarf.h>

#include <algorithm>

#include "reporters/symbols/types.h"

namespace mapsan {

bool is_fortran(Dwarf_Die unit) {
  Dwarf_Sword lower_bound = 0;
  return dwarf_default_lower_bound(dwarf_srclang(&unit), &lower_bound) == 0 && lower_bound == 1;
}

// When it optimises, gfortran gives the variables of a common block no place. They follow each other.
void Scopes::add_common_block(Dwarf_Die block, std::vector<Root>& roots) {
  Dwarf_Attribute symbol;
  std::optional<std::uintptr_t> next =
      module_.address_of(dwarf_formstring(dwarf_attr(&block, DW_AT_linkage_name, &symbol)));
  Dwarf_Die child;
  for (int end = dwarf_child(&block, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    roots.push_back({child, dwarf_hasattr(&child, DW_AT_location) != 0 ? std::nullopt : next});
    std::optional<Dwarf_Die> type = type_of(&child);
    Dwarf_Word size = 0;
    const bool known = next && type && dwarf_aggregate_size(&*type, &size) == 0;
    // After an odd size there may be padding.
    next = known && size % sizeof(double) == 0 ? std::optional(*next + size) : std::nullopt;
  }
}

void Scopes::add_statics(Dwarf_Die scope, std::vector<Root>& roots) {
  Dwarf_Die child;
  for (int end = dwarf_child(&scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_common_block) {
      add_common_block(child, roots);
    } else if (tag == DW_TAG_namespace || tag == DW_TAG_module) {
      add_statics(child, roots);
    } else if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) {
      // What another unit defines is only declared here.
      const bool elsewhere = dwarf_hasattr(&child, DW_AT_declaration) != 0;
      const auto address = elsewhere ? module_.address_of(dwarf_diename(&child)) : std::nullopt;
      if (!elsewhere || address) roots.push_back({child, address});
    }
  }
}

// A Fortran unit does not even declare what it uses of a module.
const std::vector<Root>& Scopes::statics_of(Dwarf_Die unit) {
  const bool fortran = is_fortran(unit);
  const auto [known, is_new] = statics_.try_emplace(fortran ? 0 : dwarf_dieoffset(&unit));
  if (!is_new) return known->second;
  if (!fortran) add_statics(unit, known->second);
  Dwarf* dwarf = dwarf_cu_getdwarf(unit.cu);
  Dwarf_CU* next = nullptr;
  while (fortran && dwarf_get_units(dwarf, next, &next, nullptr, nullptr, &unit, nullptr) == 0) {
    if (is_fortran(unit)) add_statics(unit, known->second);
  }
  return known->second;
}

std::vector<Root> Scopes::visible(Module::Unit unit, Activation& activation) {
  std::vector<Root> roots;
  for (Dwarf_Die scope : scopes_at(unit)) {
    if (const std::optional<Place> base = place_of(&scope, DW_AT_frame_base, activation))
      activation.frame_base = base->number;
    add_statics(scope, roots);
  }
  std::ranges::reverse(roots);
  const std::vector<Root>& statics = statics_of(unit.die);
  roots.insert(roots.end(), statics.begin(), statics.end());
  return roots;
}

}  // namespace mapsan
