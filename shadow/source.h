#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mapsan {

// Where the program calls the runtime. Sites and names are interned and never freed, so the model
// keeps plain pointers to them. All but `pc` is empty unless the compiler passed it.
struct Site {
  std::uintptr_t pc = 0;
  std::string file;
  std::string function;
  int line = 0;
  int column = 0;
};

// A list item as the programmer wrote it, such as "grid[0:n]" or "cell->weight".
struct Name {
  std::string expression;
  // Of the declaration: of the member, when the expression ends in one.
  std::string file;
  int line = 0;
};

// What the debug information says of a variable.
struct Shape {
  // An array of one dimension, or a pointer.
  bool indexed = false;
  bool is_array = false;
  std::size_t element_size = 0;
};

// "mesh" for "mesh.nodes[0:n]": the items of one variable make one finding.
std::string_view root_variable(std::string_view expression);

// The identifier that an expression ends in, sections aside: "nodes" for "mesh.nodes[0:n]".
std::string_view last_identifier(std::string_view expression);

// Whether the expression is `s.m` or `p->m`, as opposed to a section or a whole variable.
bool names_member(std::string_view expression);

// Members with the same base address belong to one struct unless they are reached through different
// array elements. Returns the subscripts that select the element, or nothing if they are not
// constants, since "cells[i].a" and "cells[i].b" may then be in different structs.
std::optional<std::string> element_path(std::string_view expression);

}  // namespace mapsan
