#include "interpose/contents/markers.h"

#include <algorithm>
#include <vector>

#include "plugins/reading.h"

namespace mapsan {
namespace {

constexpr std::size_t kWord = sizeof kPoison;
constexpr std::size_t kMostPlanted = 256;
constexpr std::size_t kMostPoison = std::size_t{16} << 20;

std::byte poison_at(std::uintptr_t address) {
  return static_cast<std::byte>(kPoison >> (8 * (address % kWord)));
}

// `first` is the address by which the pattern is aligned.
bool fill(Plugin& plugin, DeviceRange range, std::uintptr_t first) {
  std::vector<std::byte> bytes(range.size);
  for (std::byte& byte : bytes) byte = poison_at(first++);
  return plugin.write(range.begin, bytes);
}

// The first run of poisoned words that is too long to be padding, which is shorter than an element.
HostRange find_poison(HostRange range, std::size_t element) {
  constexpr std::size_t kMostPadding = 256;
  // A buffer of bytes may hold structs.
  const std::size_t least = std::min(element < kWord ? kMostPadding : element, range.size);
  const HostAddress first((range.begin.value() + kWord - 1) / kWord * kWord);
  std::vector<std::uint32_t> words(HostRange::between(first, range.end()).size / kWord);
  if (!read_own_memory(first.value(), std::as_writable_bytes(std::span(words)))) return {};
  for (auto run = words.begin(); (run = std::find(run, words.end(), kPoison)) != words.end();) {
    const auto end =
        std::find_if(run, words.end(), [](std::uint32_t word) { return word != kPoison; });
    const std::size_t size = static_cast<std::size_t>(end - run) * kWord;
    if (size >= least)
      return {first + (static_cast<std::size_t>(run - words.begin()) * kWord), size};
    run = end;
  }
  return {};
}

}  // namespace

// libgomp puts several mappings in one block, then a kernel's private data, then some slack.
DeviceRange Markers::room_after(const Plan& plan, const Mapping& mapping) const {
  constexpr std::size_t kMostSlack = 64;
  const DeviceAddress end = mapping.on_device(mapping.host.end());
  const DeviceRange margin = devices_.driver_of(mapping.device_number)->margin_of(end - 1);
  if (margin.empty() || margin.begin < end || margin.begin - end >= kMostSlack) return {};
  const auto is_unplaced = [](const Step& step) {
    return step.mapping && (!step.mapping->device || !step.mapping->certain());
  };
  const bool may_be_taken =
      std::ranges::any_of(plan.construct.items, [](const Item& item) { return item.is_private; }) ||
      std::ranges::any_of(plan.steps, is_unplaced);
  for (DeviceAddress at = end; at < margin.begin; at = at + 1) {
    if (may_be_taken || model_.shadow.table(mapping.device_number).copy_holding(at)) return {};
  }
  return DeviceRange::between(end, margin.end());
}

void Markers::plant(const Plan& plan) {
  Plugin* plugin = devices_.driver_of(plan.construct.device);
  for (const Step& step : plan.latest()) {
    if (!plugin || step.action != Action::create || planted_.size() == kMostPlanted) continue;
    const Mapping& mapping = *step.mapping;
    const auto own_steps = std::ranges::count(plan.steps, &mapping, &Step::mapping);
    // Another construct may have filled it already; and libgomp copies around pointers in whole words.
    if (!mapping.device || !mapping.certain() || mapping.removed || mapping.descriptor ||
        mapping.attachments || mapping.origin != Origin::clause ||
        std::cmp_not_equal(mapping.stamp, own_steps))
      continue;
    Planted planted{mapping.device_number, mapping.host.begin, room_after(plan, mapping)};
    if (!planted.canary.empty() && !fill(*plugin, planted.canary, planted.canary.begin.value()))
      planted.canary = {};
    const bool copied = std::ranges::any_of(
        plan.steps, [&](const Step& other) { return other.mapping == &mapping && other.copies(); });
    const HostRange storage = mapping.storage();
    // Of a long array, the end is what loops miss.
    const HostRange tail =
        HostRange::between(storage.end() - std::min(storage.size, kMostPoison), storage.end());
    if (!copied && fill(*plugin, {mapping.on_device(tail.begin), tail.size}, tail.begin.value()))
      planted.poison = tail;
    planted_[mapping.serial] = planted;
  }
}

void Markers::kernel_ends(const Plan& plan, bool idle, Verdict& verdict) {
  for (auto& [serial, planted] : planted_) {
    if (planted.device != plan.construct.device || planted.canary.empty()) continue;
    ++planted.kernels;
    const Mapping* mapping = model_.shadow.table(planted.device).starting_at(planted.begin);
    std::vector<std::byte> bytes(planted.canary.size);
    if (!idle || !mapping || mapping->serial != serial || !mapping->certain() ||
        mapping->attachments ||
        !devices_.driver_of(planted.device)->read(planted.canary.begin, bytes))
      continue;
    const Site* writer = std::exchange(planted.kernels, 0) == 1 ? plan.construct.site : nullptr;
    for (std::size_t offset = 0; offset < bytes.size(); ++offset) {
      if (bytes[offset] == poison_at(planted.canary.begin.value() + offset)) continue;
      verdict.add(overwritten_canary(program_, {*mapping, planted.device},
                                     mapping->host.end() + offset, writer));
      planted.canary = {};
      break;
    }
  }
}

void Markers::finish(const Plan& plan, Verdict& verdict) {
  for (const Step& step : plan.latest()) {
    const auto found = step.mapping ? planted_.find(step.mapping->serial) : planted_.end();
    if (found == planted_.end()) continue;
    if (step.action == Action::remove) {
      planted_.erase(found);
    } else if (step.copy == Copy::to_host && !plan.construct.task && step.certain()) {
      const HostRange copied = step.range.intersection(found->second.poison);
      if (copied.empty()) continue;
      Mapped item(*step.mapping, plan.construct.device);
      item.name = step.item->name;
      item.site = plan.construct.site;
      const HostRange unset = find_poison(copied, element_size(program_, item));
      if (unset.empty()) continue;
      verdict.add(poison_copied_back(program_, {*step.mapping, plan.construct.device}, unset,
                                     plan.construct.site));
      found->second.poison = {};
    }
  }
}

}  // namespace mapsan
