#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "checks/finding.h"

namespace mapsan {

// How much was checked, and on what.
struct Tally {
  enum class Of : std::uint8_t { constructs, api_calls, past_budget };

  Of of = Of::constructs;
  std::string runtime;
  std::string device;
  std::uint64_t count = 0;
};

// What a checked process has to tell. Each is told once; its count then rises on its own.
using Record = std::variant<Finding, Unchecked, Tally>;

// The findings of a run, each mistake once, however many places and processes met it.
class Report {
 public:
  explicit Report(Level checked_level) : level(checked_level) {}

  // Returns whether the record is a finding that the report did not have yet.
  bool add(const Record& record, std::uint64_t count);
  [[nodiscard]] std::size_t count(Severity severity) const;
  [[nodiscard]] bool reaches(Severity least) const;
  [[nodiscard]] bool saw_offloading() const {
    return constructs + api_calls > 0 || !findings.empty() || !unchecked.empty();
  }

  Level level;
  std::uint64_t constructs = 0;
  std::uint64_t api_calls = 0;
  // Constructs whose contents the budget left unchecked.
  std::uint64_t past_budget = 0;
  std::set<std::string> runtimes;
  std::set<std::string> devices;
  std::vector<Unchecked> unchecked;
  std::vector<Finding> findings;

 private:
  std::map<std::string, std::size_t> finding_index_;
};

}  // namespace mapsan
