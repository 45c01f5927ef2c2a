#include "engine/tallies.h"

#include <algorithm>

#include "process/heap.h"
#include "process/modules.h"

namespace mapsan {

Counter* Tallies::start(Tally::Of what, std::string not_rebuilt) {
  Runtime& runtime = parts_.runtime;
  const bool is_first =
      std::ranges::none_of(counters_, [](const Counter* each) { return each != nullptr; });
  if (is_first && !heap::tracks_malloc) {
    parts_.sink.publish(
        {.unchecked = {
             {"section-out-of-bounds, freed-while-mapped, stale-mapping, pending-transfer and "
              "unmapped-pointer on heap blocks",
              "the program's allocator comes before mapsan's hooks, so its blocks cannot be "
              "seen"}}});
  }
  return parts_.sink.tally({what, runtime.name(),
                            runtime.offloads() ? runtime.device_kind() : "no device",
                            runtime.environment().simulated ? Level::map : parts_.options.level,
                            std::move(not_rebuilt)});
}

void Tallies::count(Tally::Of what) {
  host_device_.store(parts_.runtime.host_device(), std::memory_order_relaxed);
  std::atomic<Counter*>& slot = counters_.at(static_cast<std::size_t>(what));
  Counter* counter = slot.load(std::memory_order_acquire);
  if (!counter) slot = counter = start(what);
  counter->fetch_add(1, std::memory_order_relaxed);
}

void Tallies::count_not_exact(const Site* site) {
  count(Tally::Of::not_exact);
  const std::optional<LoadedModule> module = site ? module_holding(site->pc) : std::nullopt;
  if (module && named_modules_.at(module->begin % named_modules_.size()).exchange(module->begin) !=
                    module->begin)
    start(Tally::Of::not_exact,
          *module->path != '\0' ? module->path : parts_.symbols.locate(site->pc).front().module);
}

void Tallies::note_stale_array(const Mapping& mapping) {
  if (parts_.options.level == Level::data && !mapping.descriptor &&
      stale_arrays_.emplace(mapping.site, mapping.name).second)
    ++uncounted_arrays_;
}

void Tallies::count_stale_arrays() {
  if (uncounted_arrays_ == 0) return;
  for (int left = uncounted_arrays_.exchange(0); left > 0; --left) count(Tally::Of::stale_arrays);
}

void Tallies::after_fork_in_child() {
  for (std::atomic<Counter*>& slot : counters_) slot = nullptr;
}

}  // namespace mapsan
