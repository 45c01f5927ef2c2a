#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "checks/advice/needless.h"
#include "checks/finding.h"
#include "reporters/moment.h"

namespace mapsan {

// What is listed as unchecked where level access cannot run.
constexpr const char* kAccessRules =
    "the rules of level access, and so most reads of stale or unset data";

// How much was checked, and on what.
struct Tally {
  enum class Of : std::uint8_t { constructs, api_calls, on_host, stale_arrays, not_exact };
  static constexpr std::size_t kKinds = 5;

  Of of = Of::constructs;
  std::string runtime;
  std::string device;
  Level level = Level::map;
  // For `not_exact`: the module whose code has started the constructs, if that is not rebuilt.
  std::string not_rebuilt;
};

// How many of the loads and stores of a run were checked.
enum class Accesses : std::uint8_t { none, some, all };
constexpr std::array<std::string_view, 3> kAccessesNames = {"none", "some", "all"};

// One of the figures of a cost.
struct CostPart {
  Cost cost;
  Figure figure = Figure::count;
};

// Its count is that of the directive's kernels that are running.
struct RunningKernel {
  Location location;
  int device = 0;
};

// What a checked process has to tell. Each is told once; its count then rises on its own.
using Record = std::variant<Finding, Unchecked, Tally, Moment, CostPart, RunningKernel>;

// A line of a suppression file, and how many findings it has hidden.
struct Suppression {
  std::string rule;
  std::string pattern;
  std::string file;
  int line = 0;
  std::uint64_t used = 0;
};

// Equal for locations on one line, or at one instruction where there are no lines.
std::string place_key(const Location& location);

// The findings of a run, each mistake once, however many places and processes met it.
class Report {
 public:
  explicit Report(Level asked_level) : asked_level_(asked_level) {}

  struct Added {
    // Where the record's count is kept, which is 0 at first and stays in place.
    std::uint64_t& count;
    // Set for a finding that the report did not have yet.
    Finding* new_finding = nullptr;
  };
  Added add(Record record);
  // For a finding that is made anew from the totals. Returns it if the report had none like it.
  Finding* keep_latest(Finding finding);
  // The copy of the same item in the other direction, or null.
  [[nodiscard]] const Cost* opposite_of(const Cost& cost) const;
  // Another finished report's findings and counts.
  void merge(Report other);
  void note_level(Level level) { level_ = std::min(level, level_.value_or(level)); }

  // The lowest that was applied anywhere.
  [[nodiscard]] Level level() const { return level_.value_or(asked_level_); }
  [[nodiscard]] std::vector<const Finding*> findings_that_are(Standing standing) const;
  // These two count open findings only.
  [[nodiscard]] std::size_t count(Severity severity) const;
  [[nodiscard]] bool reaches(Severity least) const;
  [[nodiscard]] bool saw_offloading() const {
    return constructs + api_calls > 0 || !findings.empty() || !unchecked.empty();
  }
  [[nodiscard]] bool offloaded() const { return constructs > on_host; }
  [[nodiscard]] Accesses accesses() const;
  // Whether a run stopped early, for another reason than an error that the report holds.
  [[nodiscard]] bool cut_short() const;

  std::uint64_t constructs = 0;
  std::uint64_t api_calls = 0;
  // Only in saved reports of releases that compared contents at some of the constructs.
  std::uint64_t past_budget = 0;
  // Constructs that concerned no device.
  std::uint64_t on_host = 0;
  // Arrays whose host copy may have been out of date, in a run whose level does not see the host read them.
  std::uint64_t stale_arrays = 0;
  // Constructs and calls for which the exact check was not made.
  std::uint64_t not_exact = 0;
  std::set<std::string> not_rebuilt;
  std::set<std::string> runtimes;
  std::set<std::string> devices;
  std::deque<Unchecked> unchecked;
  std::deque<Finding> findings;
  std::deque<Moment> timeline;
  // With --transfers.
  bool has_costs = false;
  std::deque<Cost> costs;
  // These are not saved.
  std::deque<std::pair<RunningKernel, std::uint64_t>> running_kernels;
  std::vector<Suppression> suppressions;
  // Of the baseline's findings, how many did not recur; nothing without a baseline.
  std::optional<std::uint64_t> gone_from_baseline;
  // False until the run has ended.
  bool complete = false;
  // The signal that ended the program, or one of the programs; 0 if none did.
  int signal = 0;

 private:
  Added keep(Finding finding);
  Added keep(const Unchecked& gap);
  Added keep(const Tally& tally);
  Added keep(Moment moment);
  Added keep(CostPart part);
  Added keep(RunningKernel kernel);

  Level asked_level_;
  std::optional<Level> level_;
  // By a hash of 128 bits, since the texts are a large part of a report.
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::size_t> finding_index_;
  std::map<std::string, std::size_t> cost_index_;
  std::map<std::pair<std::string, std::string>, std::size_t> gap_index_;
  std::map<std::string, std::size_t> moment_index_;
};

}  // namespace mapsan
