#pragma once

#include "compiler/gcc/calls.h"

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
};

Accesses find_accesses(function* body);
Place place_of(tree reference);

// Whether the type is that of gfortran's array descriptors.
bool is_descriptor(tree type);
// Adds the statements that use a value, or a plain copy of it.
void find_users(tree value, std::vector<gimple*>& users);

template <typename Visit>
void for_each_statement(function* body, const Visit& visit) {
  basic_block block = nullptr;
  FOR_EACH_BB_FN(block, body) {
    for (gimple_stmt_iterator at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at))
      visit(gsi_stmt(at));
  }
}

}  // namespace mapsan::rebuilt
