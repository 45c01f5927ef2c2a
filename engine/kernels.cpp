#include "engine/kernels.h"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <ranges>

#include "checks/access/checks.h"
#include "engine/handlers.h"
#include "process/modules.h"

namespace mapsan {

void RunningKernels::add(ConstructRun& run) {
  const Construct& construct = run.plan.construct;
  Counter*& count = counters_[construct.site];
  if (!count) count = sink_.count_running(*construct.site, construct.device);
  ++*count;
  kernels_.push_back({&run, std::this_thread::get_id(), count});
  count_ = kernels_.size();
}

template <typename Test>
void RunningKernels::remove_if(const Test& test) {
  std::erase_if(kernels_, [&](const Kernel& each) {
    if (test(each) && each.count) --*each.count;
    return test(each);
  });
  count_ = kernels_.size();
}

void RunningKernels::remove(const ConstructRun& run) {
  remove_if([&](const Kernel& each) { return each.run == &run; });
}

void RunningKernels::thread_exits() {
  remove_if([](const Kernel& each) { return each.thread == std::this_thread::get_id(); });
}

void RunningKernels::after_fork_in_child() {
  for (Kernel& each : kernels_) each.count = nullptr;
  remove_if([](const Kernel& each) { return each.thread != std::this_thread::get_id(); });
}

void RunningKernels::stop_counting() {
  for (Kernel& each : kernels_) {
    if (each.count) --*std::exchange(each.count, nullptr);
  }
}

std::optional<int> RunningKernels::lines_after(const Site& directive, std::uintptr_t pc) {
  const auto [known, is_new] = distances_.try_emplace({&directive, pc});
  if (!is_new) return known->second;
  const Location code = symbols_.locate(pc).back();
  const Location launch = symbols_.locate(directive.pc).front();
  const int line = directive.line > 0 ? directive.line : launch.line;
  // A function that a region calls may stand anywhere in the file.
  const bool is_region = std::ranges::any_of(
      std::array{"omp_outlined", "_omp_fn", "__omp_offloading_", "omp_par"},
      [&](const char* mark) { return code.function.find(mark) != std::string::npos; });
  if (is_region && code.line >= line &&
      std::filesystem::path(code.file).filename() == std::filesystem::path(launch.file).filename())
    known->second = code.line - line;
  return known->second;
}

ConstructRun* RunningKernels::of_thread(std::span<const std::uintptr_t> calls,
                                        std::uintptr_t address, bool is_in_kernel) {
  const auto innermost_first = std::views::reverse(kernels_);
  if (const auto own =
          std::ranges::find(innermost_first, std::this_thread::get_id(), &Kernel::thread);
      own != innermost_first.end())
    return own->run;
  if (!is_in_kernel || kernels_.empty()) return nullptr;
  if (kernels_.size() == 1) return kernels_.front().run;
  // The thread's region belongs to the nearest directive above it. Of several runs of that, the one that maps
  // the address is meant.
  const auto rank = [&](const Kernel& each) {
    int lines = INT_MAX;
    for (const std::uintptr_t pc : calls)
      lines = std::min(lines, lines_after(*each.run->plan.construct.site, pc).value_or(INT_MAX));
    std::uintptr_t distance = UINTPTR_MAX;
    for (const Mapping* mapping : each.run->plan.mappings()) {
      const std::uintptr_t begin = mapping->device.value();
      distance = std::min(distance, address < begin
                                        ? begin - address
                                        : address - std::min(address, begin + mapping->host.size));
    }
    return std::pair(lines, distance);
  };
  return std::ranges::min_element(kernels_, {}, rank)->run;
}

void handle(EngineState& state, const event::ProgramDies& event) {
  Crash crash = event.crash;
  Dispatch::run(state, [&](Dispatch& dispatch) {
    if (Plugin* cpu = state.devices.cpu(); cpu && event.registers)
      crash.address = cpu->operand_address(*event.registers);
    const bool is_in_image =
        std::ranges::count(crash.calls, Library::device_image, library_holding) > 0;
    ConstructRun* run = state.kernels.of_thread(crash.calls, crash.address.value_or(0),
                                                event.is_in_kernel || is_in_image);
    const bool is_bad_address = crash.signal == SIGSEGV || crash.signal == SIGBUS;
    if (!run || crash.calls.empty() || (is_bad_address && run->has_bad_address)) return;
    // Level map asks where the device copies are only when the kernel has ended.
    Probes probes = is_bad_address ? state.model.shadow.probes(run->plan) : Probes();
    ask_runtime(dispatch, run->plan.construct.device, probes);
    state.model.shadow.locate(run->plan, probes);
    check_crash(dispatch.context, run->plan, crash, dispatch.results);
  });
  // Only now is it sure that no other attempt follows. This copy of the process has a single thread.
  state.kernels.stop_counting();
}

}  // namespace mapsan
