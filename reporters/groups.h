#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "checks/finding.h"
#include "reporters/source_root.h"

namespace mapsan {

// The findings that the text and the page show as one.
struct FindingGroup {
  const Finding* first;
  // Those of the same directive and rule, and the consequences of any of them, in order.
  std::vector<const Finding*> others;
  // How many findings have been printed, the first included.
  std::size_t printed = 0;

  [[nodiscard]] Severity worst() const;
  // Whether a finding is of the first one's directive and rule, and not a consequence.
  [[nodiscard]] bool is_alike(const Finding& other) const;
};

class Grouping {
 public:
  // The finding must stay in place.
  FindingGroup& add(const Finding& finding);

  std::deque<FindingGroup> groups;

 private:
  std::map<std::string, FindingGroup*> by_directive_;
  // By the variable and the kind of mistake.
  std::map<std::string, FindingGroup*> by_cause_;
};

// Errors first.
std::vector<FindingGroup> grouped(const std::vector<const Finding*>& findings);

// What has not been printed yet.
std::string format_group(const FindingGroup& group, Shortener& shortener);
// The groups that have only notes, in few lines.
std::string format_notes(const std::vector<FindingGroup>& groups, Shortener& shortener);
// "a, b, c and 30 more".
std::string list_variables(const std::vector<const Finding*>& findings, std::size_t most);

}  // namespace mapsan
