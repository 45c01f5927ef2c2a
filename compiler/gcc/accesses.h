#pragma once

#include "compiler/gcc/gcc_headers.h"

// Finds the loads and stores of a function, and what becomes of the loaded values.
namespace mapsan::rebuilt {

// The bytes of a reference to memory.
struct Place {
  tree address;
  tree size;
  // In bytes.
  unsigned alignment;
};

struct Access {
  gimple* statement;
  Place place;
  unsigned how;
  // For kCopy.
  std::vector<gimple*> stores;
};

struct Accesses {
  std::vector<Access> single;
  // Assignments from memory to memory.
  std::vector<gimple*> copies;
  std::vector<gcall*> calls;
};

Accesses find_accesses(function* body);
Place place_of(tree reference);
// Adds the statements that use a value, or a plain copy of it.
void find_users(tree value, std::vector<gimple*>& users);

inline std::string_view name_of(tree declaration) {
  return declaration && DECL_NAME(declaration) ? IDENTIFIER_POINTER(DECL_NAME(declaration)) : "";
}

}  // namespace mapsan::rebuilt
