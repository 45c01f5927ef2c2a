#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "reporters/report.h"

namespace mapsan {

// The findings of an earlier run. Each entry stands for one mistake at one place.
class Baseline {
 public:
  explicit Baseline(Report report);

  // Returns whether the finding is known, and uses its entry up.
  bool take(const Finding& finding);
  [[nodiscard]] std::size_t unused() const { return entries_.size(); }

 private:
  struct Entry {
    std::string line;
    std::optional<std::string> directive;
    Location::Rank rank;
    // Nothing for an entry that stands for all members or unnamed items of its directive.
    std::optional<std::string> member_or_item;
  };

  static Entry entry_for(const Finding& finding, const Location& place);
  // `array` tells apart the findings that are tried under one earlier name.
  bool take(const Finding& finding, const Location& place, const std::string& array);

  // By rough identity.
  std::multimap<std::string, Entry> entries_;
  // What the entries call each item of a directive.
  std::map<std::string, std::set<std::string>> names_of_items_;
  // The mistakes that have taken an entry, with their places in this run.
  std::set<std::string> taken_;
};

}  // namespace mapsan
