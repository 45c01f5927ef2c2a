#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "checks/finding.h"

// What the source says about the place of a finding, besides the text of its line.
namespace mapsan {

// The words after "mapsan-ignore:" in the line's comment, in lower case. Prose may follow the last one.
std::vector<std::string> ignored_rules(std::string_view line, bool is_fortran);

class SourceNotes {
 public:
  // Fills in the rank of a complete location, and what comments say to ignore there.
  void add_to(Location& location);

 private:
  // For each file: the numbers of the lines that are alike, in order.
  std::map<std::string, std::map<std::string, std::vector<int>>> alike_;
};

}  // namespace mapsan
