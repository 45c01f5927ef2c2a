#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "shadow/layout.h"

namespace mapsan {

enum class Language : std::uint8_t { openmp, openacc };

// Where the program calls the runtime. Sites and names are interned and never freed, so the model
// keeps plain pointers to them. The place is empty, but for `pc`, unless the compiler passed it.
struct Site {
  std::uintptr_t pc = 0;
  std::string file;
  std::string function;
  int line = 0;
  int column = 0;
  Language language = Language::openmp;
  // Set only for GCC. Without debug information it is set in any program that has some Fortran.
  bool is_fortran = false;
};

inline bool is_openacc(const Site* site) { return site && site->language == Language::openacc; }

// A list item as the programmer wrote it, such as "grid[0:n]" or "cell->weight".
struct Name {
  std::string expression;
  // Of the declaration: of the member, when the expression ends in one.
  std::string file;
  int line = 0;
  // Where the elements lay at the time, if the debug information was asked.
  std::optional<Layout> layout;
  // For a name that stands for arrays at any address: the bounds that the last of them had.
  std::optional<Layout> usual_layout;
  // The list item as its directive has it, where `expression` has the bounds of this run.
  std::string as_written;
  // Found by its address, since the compiler passed none.
  bool recovered = false;
  // Passed by Flang.
  bool fortran = false;
  // It is an object that keeps its elements elsewhere, as a std::vector does. No clause can name those by it.
  bool is_container = false;
  // It is what the program calls storage that an allocator has mapped or allocated.
  bool is_owner = false;
  // For such a name: the list item of the allocator's directive, if there is one.
  const Name* in_allocator = nullptr;
};

// A member of a struct or class of C or C++.
struct StructMember {
  // As the program would write it, such as "mesh->nodes".
  std::string path;
  HostRange storage;
  bool is_pointer = false;
};

// What mapsan's plugin for GCC has told of a construct: a line for each map item, with its variable.
struct ItemNames {
  std::string_view lines;
  bool is_fortran = false;

  // Empty if the item is the compiler's own.
  [[nodiscard]] std::string_view of_item(std::size_t number) const;
};

// False also for a stand-in such as "<allocated at a.c:3>", which no directive could name.
inline bool is_variable(const Name* name) { return name && !name->expression.starts_with('<'); }

// What the debug information says of a variable.
struct Shape {
  // An array of one dimension, or a pointer.
  bool indexed = false;
  bool is_array = false;
  std::size_t element_size = 0;
  // Its elements are of a type in which no program keeps addresses, as it might in bytes or longs.
  bool holds_numbers = false;
};

bool in_identifier(char c);

// "dt" for Flang's symbol "_QMstateEdt" and gfortran's "__state_MOD_dt". Any other stays as it is.
std::string_view fortran_name(std::string_view symbol);

// The function that the programmer wrote: without parameters, template arguments, and what compilers
// add to outlined regions and clones.
std::string_view plain_function(std::string_view function);

// "mesh.nodes" for "mesh.nodes[0:n]".
std::string_view without_trailing_subscripts(std::string_view expression);

// "mesh" for "mesh.nodes[0:n]", but all of a stand-in such as "<allocated at a.c:3>".
std::string_view root_variable(std::string_view expression);

// "mesh.cells.u" for "mesh->cells[i].u[0:n]" and for "mesh%cells(i)%u(:)". A stand-in stays as it is.
std::string member_path(std::string_view expression);

// The identifier that an expression ends in, sections aside: "nodes" for "mesh.nodes[0:n]".
std::string_view last_identifier(std::string_view expression);

// Whether the text has the identifier in it, in either case; with `next`, only before that character.
bool mentions(std::string_view text, std::string_view identifier, char next = '\0');

// "u[0:n]" for "u", if a directive in C has just one section of that array. Otherwise the name alone.
std::string with_its_section(std::string_view directive, std::string_view name);

// "x" for the Fortran statement "x(i) = y(i)". Empty unless it is an assignment to a plain array's elements.
std::string_view assigned_array(std::string_view statement);

// "a[:n]" for a list item that is written "a[n]". Empty for any other.
std::string with_colon(const Name* name);

// Whether the expression is `s.m` or `p->m`, as opposed to a section or a whole variable.
bool names_member(std::string_view expression);

// Members with the same base address belong to one struct unless they are reached through different
// array elements. Returns the subscripts that select the element, or nothing if they are not
// constants, since "cells[i].a" and "cells[i].b" may then be in different structs.
std::optional<std::string> element_path(std::string_view expression);

}  // namespace mapsan
