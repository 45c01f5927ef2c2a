#pragma once

#include <elfutils/libdw.h>

#include <optional>
#include <string_view>

namespace mapsan {

// The type, without typedefs and qualifiers, of the variable or member declared on `line`.
std::optional<Dwarf_Die> declared_type(Dwarf_Die unit, std::string_view name, int line);

}  // namespace mapsan
