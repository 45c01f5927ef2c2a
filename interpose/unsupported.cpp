#include "interpose/unsupported.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "interpose/hook.h"
#include "interpose/interruptions.h"
#include "interpose/session.h"
#include "process/unsupported.h"
#include "reporters/files.h"
#include "reporters/json.h"
#include "reporters/text.h"

namespace mapsan {
namespace {

// Its members are guarded by the lock `startup`.
struct Noted {
  std::vector<Unchecked> all;
  // Those that no launcher has taken. A forked child leaves them to its parent.
  std::vector<Unchecked> for_exit;
};
constinit std::atomic<Noted*> noted = nullptr;
constinit pid_t loaded_in = 0;

bool tell_launcher(const Unchecked& gap) {
  const char* path = std::getenv(kChannelVariable);
  const std::unique_ptr<Channel> channel = path ? Channel::open(path) : nullptr;
  return channel && channel->append(encode_record(gap), gap.count);
}

void note(const Unchecked& gap) {
  const std::scoped_lock held(lock_named(LockName::startup));
  if (!noted) noted = new Noted;
  Noted& so_far = *noted;
  if (std::ranges::find(so_far.all, gap.why, &Unchecked::why) != so_far.all.end()) return;
  so_far.all.push_back(gap);
  if (!tell_launcher(gap)) so_far.for_exit.push_back(gap);
}

std::vector<Unchecked> take_those_for_exit() {
  if (!noted || getpid() != loaded_in) return {};
  const std::scoped_lock held(lock_named(LockName::startup));
  return std::exchange(noted.load()->for_exit, {});
}

// With neither a launcher nor a session, the report is made here. Returns the exit status.
int report_alone(const std::vector<Unchecked>& gaps) try {
  Options options;
  if (const char* text = std::getenv(kOptionsVariable)) parse_options(options, text);
  if (std::getenv(kChannelVariable)) drop_outputs(options);
  const Counter once = 1;
  PipedInputs piped;
  Collector collector(options, piped);
  for (const Unchecked& gap : gaps) collector.add(gap, &once);
  collector.end_run();
  return collector.finish();
} catch (const std::exception& error) {
  write_text("", fmt::format("mapsan: {}\n", printable(error.what())));
  return kUsageExitCode;
}

void report_at_exit(int status, void* /*unused*/) {
  const HookScope scope;
  const std::vector<Unchecked> gaps = take_those_for_exit();
  const int own_status = gaps.empty() ? 0 : report_alone(gaps);
  if ((status & 0xff) != 0 || own_status == 0) return;
  std::fflush(nullptr);
  _exit(own_status);
}

[[gnu::constructor]] void look_for_runtimes() {
  const HookScope scope;
  loaded_in = getpid();
  std::ranges::for_each(unsupported_libraries(), note);
  if (const std::optional<Unchecked> gap = own_static_runtime()) note(*gap);
  on_exit(report_at_exit, nullptr);
}

// Libraries may have come with dlopen since. This runs before the handlers of on_exit.
[[gnu::destructor]] void at_unload() {
  const HookScope scope;
  // A forked child may have inherited the dynamic loader's lock, taken by another thread.
  if (getpid() == loaded_in) std::ranges::for_each(unsupported_libraries(), note);
  if (Session* session = Session::running()) {
    for (Unchecked& gap : take_those_for_exit()) session->leave_unchecked(std::move(gap));
  }
}

}  // namespace

void refuse_offloading(std::string why) { note(own_offloading(std::move(why))); }

void name_unknown_runtime(const char* entry_point, const void* definition) {
  std::ranges::for_each(unsupported_libraries(), note);
  if (const std::optional<Unchecked> gap = unknown_runtime(entry_point, definition)) note(*gap);
}

// This process may be about to be replaced, so nothing can be kept for its exit.
void name_static_program(const char* command, bool search) {
  if (interruptions::must_postpone()) return;
  const int saved = errno;
  const bool outer = std::exchange(inside_hook, true);
  const std::optional<Unchecked> gap = static_program(command, search);
  if (gap && !tell_launcher(*gap))
    write_text("", fmt::format("mapsan: unchecked: {}: {}\n", printable(gap->what), gap->why));
  inside_hook = outer;
  errno = saved;
}

}  // namespace mapsan
