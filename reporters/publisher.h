#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <deque>
#include <memory>
#include <optional>
#include <string>

#include "options/options.h"
#include "process/symbols/symbols.h"
#include "reporters/collector.h"
#include "reporters/sink.h"
#include "reporters/source_notes.h"
#include "reporters/timeline.h"

namespace mapsan {

// The way out of the process: to the launcher if there is one, else straight to the reporters.
class Publisher final : public Sink {
 public:
  // Throws if an output cannot be written.
  Publisher(Options options, Symbols& symbols);

  // A finding is located and told the first time, and only counted from then on.
  void publish(Results results) override;
  Counter* tally(const Tally& tally) override;
  Counter* count_running(const Site& kernel, int device) override;
  void record(const Plan& plan) override;
  void record(const ApiCall& call) override;
  void charge(const Charge& charge, const std::function<std::string()>& changed) override;

  // Returns the exit status for a program that has itself succeeded.
  int finish();

  // In the child of a fork: what the parent has told is not the child's to report.
  void forget_parent();

 private:
  void place(Location& location, std::string_view variable, bool with_notes);
  void leave_out(const Unchecked& gap);
  void trace(const std::string& text, const std::string& likeness);
  void end_repeats();
  std::string where(const Site* site);
  Counter* tell(Record record, std::uint64_t count);
  [[noreturn]] void halt();

  Options options_;
  Symbols& symbols_;
  std::string log_file_;
  std::vector<int> ranks_;
  PipedInputs piped_;
  // Set under halt-on-error, which must know at once whether an error is hidden.
  std::optional<Filter> halt_filter_;
  Timeline timeline_;
  std::unique_ptr<Channel> channel_;
  // Takes what the channel cannot.
  std::optional<Collector> collector_;
  std::deque<Counter> own_counters_;
  boost::unordered_flat_map<std::string, Counter*> told_;
  boost::unordered_flat_map<const Site*, std::string> places_;
  boost::unordered_flat_map<decltype(Account().key()), std::array<Counter*, kFigures>> accounts_;
  Shortener shortener_{options_};
  SourceNotes source_notes_;
  // What the trace has shown, and how many constructs have since repeated some of that.
  boost::unordered_flat_set<std::string> traced_;
  std::uint64_t repeats_ = 0;
};

}  // namespace mapsan
