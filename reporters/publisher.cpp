#include "reporters/publisher.h"

#include <fmt/core.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <system_error>
#include <utility>

#include "checks/wording.h"
#include "process/locate.h"
#include "reporters/files.h"
#include "reporters/json.h"
#include "reporters/text.h"
#include "reporters/trace.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

// Finer than the report's own identity of a finding, but known without debug information.
std::string repeat_key(const Finding& finding) {
  std::string key =
      fmt::format("{} {} {} {} {}", finding.rule.text(), name_of(finding.severity),
                  finding.object(), finding.location.line, joined(finding.location.calls, ","));
  for (const Related& related : finding.related) {
    key += fmt::format(" {} {}", related.location.line, joined(related.location.calls, ","));
  }
  return key;
}

// A section that was found by its address differs from one run of its directive to the next.
std::string variable_of(const Account& account) {
  if (account.clause.find('_') != std::string_view::npos) return std::string(account.clause);
  if (!account.name) return fmt::format("map item {}", account.argument + 1);
  const std::string& written = account.name->expression;
  return account.name->recovered ? std::string(without_trailing_subscripts(written)) : written;
}

// As Open MPI, PMIx, MPICH, Cray's launcher and Slurm tell it.
std::vector<int> own_rank() {
  for (const char* variable :
       {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "SLURM_PROCID"}) {
    const std::string_view value = std::getenv(variable) ? std::getenv(variable) : "";
    int rank = 0;
    if (std::from_chars(value.begin(), value.end(), rank).ec == std::errc()) return {rank};
  }
  return {};
}

}  // namespace

Publisher::Publisher(Options options, Symbols& symbols)
    : options_(std::move(options)),
      symbols_(symbols),
      log_file_(expand_path(options_.log_file)),
      ranks_(own_rank()) {
  const char* path = std::getenv(kChannelVariable);
  if (path) channel_ = Channel::open(path);
  if (channel_) piped_ = decode_inputs(channel_->inputs());
  if (options_.halt_on_error) halt_filter_.emplace(options_, piped_);
  // The report files are the launcher's to write, even if it cannot be reached.
  if (path) {
    drop_outputs(options_);
    return;
  }
  collector_.emplace(options_, piped_);
  if (!log_file_.empty()) truncate_file(log_file_);
}

void Publisher::publish(Results results) {
  const std::scoped_lock held(lock_named(LockName::publisher));
  for (const Unchecked& gap : results.unchecked) leave_out(gap);
  bool error = false;
  for (Finding& finding : results.findings) {
    Counter*& count = told_[repeat_key(finding)];
    if (count) {
      ++*count;
      continue;
    }
    place(finding.location, finding.variable, true);
    for (Related& related : finding.related)
      place(related.location, finding.variable, related.is_kernel);
    if (options_.timeline && finding.rule == Rule::stale_host_read)
      tell(timeline_.stale_read(finding), 1);
    if (finding.with_stack) finding.stack = stack_of(symbols_, finding.stack_calls);
    finding.ranks = ranks_;
    if (halt_filter_ && finding.severity == Severity::error) {
      Finding judged = finding;
      halt_filter_->set_standing(judged);
      error |= judged.standing == Standing::open;
    }
    count = tell(std::move(finding), 1);
  }
  // The runtime may abort next.
  if (collector_) collector_->print_findings();
  if (error) halt();
}

void Publisher::place(Location& location, std::string_view variable, bool with_notes) {
  locate(symbols_, location, [&](const Location& frame) { return shortener_.is_programs(frame); });
  mark_item(location, variable);
  if (with_notes) source_notes_.add_to(location);
}

Counter* Publisher::count_running(const Site& kernel, int device) {
  Location location = at(&kernel);
  // Most programs never need their debug information to be read.
  if (location.line == 0 || location.file.empty()) locate(symbols_, location);
  const std::scoped_lock held(lock_named(LockName::publisher));
  Counter* shared =
      channel_ ? channel_->append(encode_record(RunningKernel{location, device}), 0) : nullptr;
  return shared ? shared : &own_counters_.emplace_back(0);
}

Counter* Publisher::tally(const Tally& tally) {
  const std::scoped_lock held(lock_named(LockName::publisher));
  return tell(tally, 0);
}

void Publisher::record(const Plan& plan) {
  if (options_.trace) {
    const TraceFilter filter{*options_.trace, options_.trace_copies};
    const std::string place = where(plan.construct.site);
    trace(format_trace(plan, place, filter, true), format_trace(plan, place, filter, false));
  }
  const std::scoped_lock held(lock_named(LockName::publisher));
  const auto tell_moment = [&](Moment moment) {
    locate(symbols_, moment.location);
    return tell(std::move(moment), 1);
  };
  if (options_.timeline && !timeline_.record(plan, tell_moment))
    leave_out({"some steps of the timeline", "it holds " + caps::number(caps::kTimelineSteps) +
                                                 " distinct ones for each process"});
}

void Publisher::record(const ApiCall& call) {
  if (options_.trace != "" || (options_.trace_copies && call.routine != Routine::copy)) return;
  const std::string text = format_trace(call, where(call.site));
  trace(text, text);
}

void Publisher::charge(const Charge& charge, const std::function<std::string()>& changed) {
  const Account& account = charge.account;
  const auto figure = static_cast<std::size_t>(charge.figure);
  const std::scoped_lock held(lock_named(LockName::publisher));
  const auto known = accounts_.find(account.key());
  if (Counter* counter = known == accounts_.end() ? nullptr : known->second.at(figure)) {
    counter->fetch_add(charge.amount, std::memory_order_relaxed);
    return;
  }
  if (known == accounts_.end() && accounts_.size() == caps::kTransferRows)
    return leave_out({"some copies, in the table of transfers",
                      "it holds " + caps::number(caps::kTransferRows) + " rows for each process"});
  Cost cost{at(account.site),  variable_of(account),        static_cast<int>(account.argument) + 1,
            account.direction, std::string(account.clause), changed ? changed() : ""};
  if (account.name) cost.as_written = account.name->as_written;
  place(cost.location, cost.variable, true);
  accounts_[account.key()].at(figure) =
      tell(CostPart{std::move(cost), charge.figure}, charge.amount);
}

void Publisher::leave_out(const Unchecked& gap) {
  Counter*& count = told_[gap.what + '\n' + gap.why];
  if (count) {
    *count += gap.count;
  } else {
    count = tell(gap, gap.count);
  }
}

Counter* Publisher::tell(Record record, std::uint64_t count) {
  if (Counter* shared = channel_ ? channel_->append(encode_record(record), count) : nullptr) {
    return shared;
  }
  try {
    if (!collector_) collector_.emplace(options_, piped_);
  } catch (const std::exception& error) {
    write_text("", fmt::format("mapsan: {}\n", printable(error.what())));
    drop_outputs(options_);
    options_.log_file = options_.baseline = "";
    options_.suppressions.clear();
    collector_.emplace(options_, piped_);
  }
  Counter* own = &own_counters_.emplace_back(count);
  collector_->add(std::move(record), own);
  // The runtime may abort next.
  collector_->checkpoint();
  return own;
}

void Publisher::halt() {
  if (collector_) {
    collector_->end_run();
    static_cast<void>(collector_->finish());
  }
  std::fflush(stdout);
  // A debugger sees even an ignored signal; without one, nothing happens.
  std::signal(SIGTRAP, SIG_IGN);
  std::raise(SIGTRAP);
  _exit(options_.error_exitcode);
}

// `likeness` is the same for the constructs that count as repeats of each other.
void Publisher::trace(const std::string& text, const std::string& likeness) {
  if (text.empty()) return;
  const std::scoped_lock held(lock_named(LockName::publisher));
  if (traced_.size() == caps::kTracedConstructs) traced_.clear();
  if (!options_.exhaustive && !traced_.insert(likeness).second) {
    ++repeats_;
    return;
  }
  end_repeats();
  write_text(log_file_, with_rank(text, ranks_));
}

void Publisher::end_repeats() {
  if (repeats_ == 0) return;
  write_text(log_file_,
             with_rank(fmt::format("mapsan: trace: {} as above; --exhaustive shows each\n",
                                   counted(std::exchange(repeats_, 0), "more step")),
                       ranks_));
}

std::string Publisher::where(const Site* site) {
  const std::scoped_lock held(lock_named(LockName::publisher));
  std::string& place = places_[site];
  if (place.empty()) {
    Location location = at(site);
    locate(symbols_, location);
    shortener_.shorten(location);
    place = format_location(location);
  }
  return place;
}

int Publisher::finish() {
  const std::scoped_lock held(lock_named(LockName::publisher));
  end_repeats();
  const bool speaks = collector_ && (collector_->report().saw_offloading() ||
                                     options_.require_offload || options_.require_exact);
  if (!speaks) return 0;
  collector_->end_run();
  return collector_->finish();
}

void Publisher::forget_parent() {
  timeline_.forget();
  accounts_.clear();
  repeats_ = 0;
  if (!collector_) return;
  collector_.reset();
  told_.clear();
  // One path for all processes belongs to the first.
  drop_outputs(options_, true);
}

}  // namespace mapsan
