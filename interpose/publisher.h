#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "cli/options.h"
#include "reporters/channel.h"
#include "reporters/collector.h"
#include "reporters/symbols/symbols.h"

namespace mapsan {

// The way out of the process: to the launcher if there is one, else straight to the reporters.
class Publisher {
 public:
  // Throws if an output cannot be written.
  Publisher(Options options, Symbols& symbols);

  // A finding is located and told the first time, and only counted from then on.
  // Under halt-on-error this does not return from an error.
  void publish(Verdict& verdict);
  // The counter starts at 0.
  Counter* tally(const Tally& tally);
  Counter* moment(Moment moment);

  void trace(const std::string& text) const;
  std::string where(const Site* site);

  // Returns the exit status for a program that has itself succeeded.
  int finish();

  void lock() { mutex_.lock(); }
  void unlock() { mutex_.unlock(); }
  // In the child of a fork: what the parent has told is not the child's to report.
  void forget_parent();

 private:
  Counter* tell(Record record, std::uint64_t count);
  [[noreturn]] void halt();

  Options options_;
  Symbols& symbols_;
  std::string log_file_;
  std::vector<int> ranks_;
  // Set under halt-on-error, which must know at once whether an error is hidden.
  std::optional<Filter> halt_filter_;
  std::mutex mutex_;
  std::unique_ptr<Channel> channel_;
  // Takes what the channel cannot.
  std::optional<Collector> collector_;
  std::deque<Counter> own_counters_;
  boost::unordered_flat_map<std::string, Counter*> told_;
  boost::unordered_flat_map<const Site*, std::string> places_;
};

}  // namespace mapsan
