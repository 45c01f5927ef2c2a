#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shadow/source.h"

// Reads the text of a directive, which serves only to word a finding.
namespace mapsan {

// Finds the list items in the clauses of a directive, one line after the other.
class ClauseReader {
 public:
  struct Item {
    // The word before the parenthesis, such as "map".
    std::string clause;
    // A part of the line, with its subscripts.
    std::string_view text;
  };

  std::vector<Item> read(std::string_view line);

 private:
  std::string clause_;
  // How many brackets are open.
  int depth_ = 0;
};

struct DataItem {
  std::string text;
  // Whether its clause copies that way, if the clause's name says so.
  std::optional<bool> to;
  std::optional<bool> from;
};
// The items of a Fortran directive's data clauses, without spaces.
std::vector<DataItem> data_items(std::string directive);

// Makes "s%base%u" into "s%u" if the text has u but not base, which is then the type that s extends.
void drop_parent_types(Name& name, std::string_view text);

// The list item of a directive in C that is one element, such as a[n]. Empty unless there is just one such.
std::string only_single_element(std::string_view directive);

// The list item for the variable, with its section. Empty unless the directive has just one such.
std::string item_as_written(std::string directive, std::string_view variable);

}  // namespace mapsan
