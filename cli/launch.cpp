#include "cli/launch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/split.hpp>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <filesystem>
#include <system_error>
#include <thread>

#include "checks/wording.h"
#include "cli/child.h"
#include "cli/orphans.h"
#include "cli/static_command.h"
#include "options/options.h"
#include "process/modules.h"
#include "reporters/channel.h"
#include "reporters/collector.h"
#include "reporters/files.h"
#include "reporters/json.h"
#include "reporters/text.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

std::string library_to_preload() {
  const std::filesystem::path library = library_path();
  const int descriptor = open(library.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    throw std::system_error(errno, std::generic_category(),
                            fmt::format("cannot open '{}'", library.string()));
  }
  // LD_PRELOAD has no way to quote its separators.
  const bool splits = library.string().find_first_of(" :") != std::string::npos;
  return splits ? fmt::format("/proc/{}/fd/{}", getpid(), descriptor) : library.string();
}

// An outer launcher's copy of the library would check each call a second time.
void preload(const std::string& library) {
  std::vector<std::string> entries;
  const char* old = std::getenv("LD_PRELOAD");
  boost::algorithm::split(entries, std::string_view(old ? old : ""),
                          [](char each) { return each == ':' || each == ' '; });
  std::erase_if(entries, [](const std::string& entry) {
    std::error_code missing;
    return entry.empty() ||
           std::filesystem::weakly_canonical(entry, missing).filename() == "libmapsan.so";
  });
  entries.insert(entries.begin(), library);
  setenv("LD_PRELOAD", joined(entries, ":").c_str(), 1);
}

std::string absolute_option(std::string_view name, const std::string& path) {
  return path.empty()
             ? ""
             : ' ' + format_option(name, boost::algorithm::replace_all_copy(path, "%", "%%"));
}

// The program may change its directory.
void prepare_environment(const Launch& launch, const Options& parsed, const Collector& collector,
                         const Channel& channel) {
  std::string options = launch.inherited + launch.options +
                        absolute_option("log_file", collector.log_file()) +
                        absolute_option("baseline", expand_path(parsed.baseline));
  options += absolute_option("source_root", expand_path(parsed.source_root));
  if (!parsed.suppressions.empty()) options += " suppressions=none";
  for (const std::string& file : parsed.suppressions)
    options += absolute_option("suppressions", expand_path(file));
  setenv(kOptionsVariable, options.c_str(), 1);
  setenv(kChannelVariable, channel.path().c_str(), 1);
  preload(library_to_preload());
}

// Returns how many records could not be read.
std::uint64_t drain(Channel& channel, Collector& collector, std::vector<Channel::Entry>& all) {
  std::uint64_t garbled = 0;
  for (const Channel::Entry& entry : channel.read()) {
    if (std::optional<Record> record = decode_record(entry.bytes)) {
      collector.add(std::move(*record), entry.count);
      all.push_back(entry);
    } else {
      ++garbled;
    }
  }
  collector.print_findings(std::chrono::seconds(1));
  collector.checkpoint();
  return garbled;
}

// Many helpers end soon after their program, but a server never does. Returns those that are left.
std::vector<std::string> wait_for(const Orphans& orphans) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + caps::kWaitForOrphans;
  std::vector<std::string> left = orphans.running();
  for (; !left.empty() && std::chrono::steady_clock::now() < deadline; left = orphans.running())
    std::this_thread::sleep_for(10ms);
  return left;
}

std::vector<Unchecked> lost_processes(const ChannelHead& head,
                                      const std::vector<std::string>& outliving) {
  std::vector<Unchecked> gaps;
  gaps.reserve(outliving.size() + 1);
  for (const std::string& name : outliving) {
    gaps.push_back(missed_part_of_run(fmt::format("what the process '{}' does from now on", name),
                                      "it is still running after the program has ended"));
  }
  if (const std::uint64_t count = head.lost_programs; count > 0) {
    const std::string_view name(head.lost_program.data(),
                                strnlen(head.lost_program.data(), head.lost_program.size()));
    gaps.push_back(missed_part_of_run(
        fmt::format("'{}'{}", name, count > 1 ? " and " + counted(count - 1, "other program") : ""),
        "a program that runs in a container or as another user may be out of mapsan's reach; start "
        "mapsan there instead"));
  }
  return gaps;
}

std::unique_ptr<Channel> outer_channel() {
  const char* path = std::getenv(kChannelVariable);
  return path ? Channel::open(path) : nullptr;
}

}  // namespace

Options Launch::parsed() const {
  Options all;
  parse_options(all, inherited);
  if (outer_channel()) {
    drop_outputs(all);
    all.log_file.clear();
    all.strict = all.require_offload = all.memcheck = false;
  }
  parse_options(all, options);
  return all;
}

std::filesystem::path library_path() {
  return (executable_path().parent_path() / MAPSAN_LIBRARY_FROM_BIN).lexically_normal();
}

int run_checked(const Launch& launch) {
  const Options options = launch.parsed();
  const std::unique_ptr<Channel> outer = outer_channel();
  const std::unique_ptr<Channel> channel = Channel::create();
  PipedInputs piped = outer ? decode_inputs(outer->inputs()) : PipedInputs();
  Collector collector(options, piped);
  channel->set_inputs(encode_inputs(piped));
  if (!collector.log_file().empty()) truncate_file(collector.log_file());
  prepare_environment(launch, options, collector, *channel);

  const Orphans orphans;
  Child child;
  if (const std::error_code error = child.start(launch.command)) {
    write_text("", fmt::format("mapsan: cannot run '{}': {}\n", printable(launch.command.front()),
                               error.message()));
    // As a shell does.
    return error == std::errc::no_such_file_or_directory ? 127 : 126;
  }
  std::uint64_t lost = 0;
  std::vector<Channel::Entry> entries;
  while (child.wait_briefly()) lost += drain(*channel, collector, entries);
  const std::vector<std::string> outliving =
      child.fatal_signal() == 0 ? wait_for(orphans) : orphans.running();
  channel->close();
  lost += drain(*channel, collector, entries);
  lost += channel->missed();
  std::vector<Unchecked> gaps = lost_processes(channel->head(), outliving);
  if (lost > 0) {
    gaps.push_back(missed_part_of_run(
        "records missing from this report",
        "there was no room for more, or a process died while it sent one to the launcher"));
    gaps.back().count = lost;
  }
  std::deque<Counter> counts;
  for (const Unchecked& gap : gaps) {
    collector.add(gap, &counts.emplace_back(gap.count));
    if (outer) outer->append(encode_record(gap), gap.count);
  }
  for (const Channel::Entry& entry : entries) {
    if (outer) outer->append(entry.bytes, *entry.count);
  }
  name_static_command(launch.command.front(), collector);
  collector.end_run(child.fatal_signal());
  const int verdict = collector.finish();
  const int own_status = child.pass_on_fate();
  return own_status != 0 ? own_status : verdict;
}

}  // namespace mapsan
