#pragma once

#include "compiler/gcc/gcc_headers.h"

namespace mapsan::rebuilt {

// The variables of a construct's map items, each followed by a line break. A line is empty for an item that is
// the compiler's own. The function must not have been optimised yet.
std::string item_names(function* body, gcall* construct);
// The variable or the member that an address is computed from. Empty if it is the compiler's own.
std::string path_of(tree expression);
// Whether it is a field of the struct in which a region gets its variables.
bool is_passed_field(tree reference);

// If the statement sets the variable that gfortran makes for select type, that gets the name of its selector.
void note_selected_name(gimple* statement);

}  // namespace mapsan::rebuilt
