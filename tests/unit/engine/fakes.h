// Stand-ins for everything around the engine. Those for a runtime or a driver fail the test if the
// engine calls them with a lock held.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "engine/engine.h"
#include "process/own_memory.h"
#include "shadow/markers.h"

namespace mapsan {

enum class DeviceKind : std::uint8_t { cpu, with_driver, without_plugin };

// The calls that must come with no lock held.
class UnlockedCalls {
 public:
  void note(const std::string& call) {
    EXPECT_TRUE(holds_no_lock()) << "in " << call;
    const std::scoped_lock held(mutex_);
    seen_.insert(call);
  }
  bool include(const std::string& call) {
    const std::scoped_lock held(mutex_);
    return seen_.contains(call);
  }

 private:
  std::mutex mutex_;
  std::set<std::string> seen_;
};

// Two devices with memory of their own, and the specification's reference counts for plain items.
class FakeRuntime final : public Runtime {
 public:
  static constexpr int kHost = 2;
  static constexpr std::size_t kMargin = 16;

  FakeRuntime(DeviceKind kind, UnlockedCalls& calls) : kind_(kind), calls_(calls) {}

  [[nodiscard]] std::string name() const override { return calls_.note("name"), "fake"; }
  std::string device_kind() override {
    return calls_.note("device_kind"), kind_ == DeviceKind::cpu ? "cpu" : "gpu";
  }
  [[nodiscard]] Environment environment() const override {
    return calls_.note("environment"), Environment{.traits = &traits};
  }
  int host_device() override { return calls_.note("host_device"), kHost; }
  bool offloads() override { return calls_.note("offloads"), offloading; }
  DeviceAddress device_address(int device, HostAddress host) override {
    calls_.note("device_address");
    const std::scoped_lock held(mutex_);
    const Entry* entry = find(device, host);
    return entry ? entry->on_device(host) : DeviceAddress();
  }
  bool read(int /*device*/, DeviceAddress address, std::span<std::byte> into) override {
    return calls_.note("runtime read"), read_own_memory(address.value(), into);
  }
  DeviceAddress allocate_byte(int device) override {
    return calls_.note("allocate_byte"), allocate(device, 1);
  }
  void free_byte(int /*device*/, DeviceAddress /*block*/) override { calls_.note("free_byte"); }

  // No address is ever used twice.
  DeviceAddress allocate(int device, std::size_t size) {
    const std::scoped_lock held(mutex_);
    std::vector<std::byte>& bytes = memory_.emplace_back(size + kMargin);
    blocks_.push_back({Memory::Kind::allocation, {HostAddress(bytes.data()), size}, device});
    return DeviceAddress(bytes.data());
  }
  Memory block_holding(std::uintptr_t address) {
    const std::scoped_lock held(mutex_);
    const auto found = std::ranges::find_if(
        blocks_, [&](const Memory& block) { return block.range.contains(HostAddress(address)); });
    return found == blocks_.end() ? Memory() : *found;
  }

  void enter(const Construct& construct) {
    const std::scoped_lock held(mutex_);
    for (const Item& item : construct.items) {
      if (item.range.empty() || !item.maps()) continue;
      Entry* entry = find(construct.device, item.range.begin);
      if (!entry) {
        entry = &(table_[{construct.device, item.range.begin}] = {
                      item.range, allocate(construct.device, item.range.size)});
      }
      if (++entry->count == 1 || item.always) copy(*entry, item, item.to, false);
    }
  }
  void exit(const Construct& construct) {
    const std::scoped_lock held(mutex_);
    for (const Item& item : construct.items) {
      Entry* entry = item.maps() ? find(construct.device, item.range.begin) : nullptr;
      if (!entry || item.range.empty()) continue;
      if (--entry->count == 0 || item.always) copy(*entry, item, false, item.from);
      if (entry->count == 0) table_.erase({construct.device, entry->host.begin});
    }
  }
  void update(const Construct& construct) {
    const std::scoped_lock held(mutex_);
    for (const Item& item : construct.items) {
      if (const Entry* entry = find(construct.device, item.range.begin))
        copy(*entry, item, item.to, item.from);
    }
  }

  Traits traits = llvm_traits(22);
  bool offloading = true;

 private:
  struct Entry {
    HostRange host;
    DeviceAddress device;
    int count = 0;

    [[nodiscard]] DeviceAddress on_device(HostAddress address) const {
      return device + (address - host.begin);
    }
  };

  Entry* find(int device, HostAddress host) {
    auto after = table_.upper_bound({device, host});
    if (after == table_.begin()) return nullptr;
    auto& [key, entry] = *--after;
    return key.first == device && entry.host.contains(host) ? &entry : nullptr;
  }
  static void copy(const Entry& entry, const Item& item, bool to, bool from) {
    void* device = entry.on_device(item.range.begin).pointer();
    if (to) std::memcpy(device, item.range.begin.pointer(), item.range.size);
    if (from) std::memcpy(item.range.begin.pointer(), device, item.range.size);
  }

  DeviceKind kind_;
  UnlockedCalls& calls_;
  std::recursive_mutex mutex_;
  std::deque<std::vector<std::byte>> memory_;
  std::vector<Memory> blocks_;
  std::map<std::pair<int, HostAddress>, Entry> table_;
};

// The CPU device's plugin, which is asked under the lock of the model.
class FakePlugin : public Plugin {
 public:
  void attach(DriverObserver& /*observer*/) override {}
  bool read(DeviceAddress address, std::span<std::byte> into) override {
    return read_own_memory(address.value(), into);
  }
  std::optional<bool> accessible(int ordinal, HostRange /*range*/, const Memory& known,
                                 bool /*unified*/) override {
    return ordinal == kHostOrdinal ? known.on_host() : known.on_device() && known.device == ordinal;
  }
};

class FakeDriver final : public FakePlugin {
 public:
  FakeDriver(FakeRuntime& runtime, UnlockedCalls& calls) : runtime_(runtime), calls_(calls) {}

  bool read(DeviceAddress address, std::span<std::byte> into) override {
    return calls_.note("read"), FakePlugin::read(address, into);
  }
  bool write(DeviceAddress address, std::span<const std::byte> bytes) override {
    calls_.note("write");
    std::memcpy(address.pointer(), bytes.data(), bytes.size());
    return true;
  }
  std::optional<bool> accessible(int ordinal, HostRange range, const Memory& known,
                                 bool unified) override {
    return calls_.note("accessible"), FakePlugin::accessible(ordinal, range, known, unified);
  }
  std::optional<int> adopt(DeviceAddress block) override {
    return calls_.note("adopt"), runtime_.block_holding(block.value()).device;
  }
  Memory memory_at(std::uintptr_t address) override {
    return calls_.note("memory_at"), runtime_.block_holding(address);
  }
  DeviceRange margin_of(DeviceAddress address) override {
    calls_.note("margin_of");
    const HostAddress end = runtime_.block_holding(address.value()).range.end();
    return {DeviceAddress(end.value()), FakeRuntime::kMargin};
  }

 private:
  FakeRuntime& runtime_;
  UnlockedCalls& calls_;
};

// It starts no observer, so accesses are left to the tests with real programs.
class FakeLoader final : public PluginLoader {
 public:
  FakeLoader(Plugin* driver, UnlockedCalls& calls) : driver_(driver), calls_(calls) {}

  Plugin* cpu_plugin() override { return &cpu_; }
  Plugin* plugin_for(Library driver) override {
    return calls_.note("plugin_for"), driver == Library::cuda_driver ? driver_ : nullptr;
  }
  const char* start_observer(bool /*kernels_run_here*/) override { return nullptr; }
  rebuilt::Observer* start(Plugin& /*plugin*/) override { return calls_.note("start"), nullptr; }
  void after_fork_in_child() override {}

 private:
  Plugin* driver_;
  UnlockedCalls& calls_;
  FakePlugin cpu_;
};

// A program with no debug information and no unwind tables.
class FakeSymbols final : public Symbols {
  std::size_t backtrace(std::span<std::uintptr_t>) override { return 0; }
  std::size_t frames(HostAddress, std::span<Frame>) override { return 0; }
  std::optional<Object> object_at(HostAddress) override { return {}; }
  std::vector<Location> locate(std::uintptr_t) override { return {Location()}; }
  std::optional<bool> is_in_fortran(std::uintptr_t /*pc*/) override { return {}; }
  std::optional<bool> member_is_pointer(std::uintptr_t, std::string_view, int) override {
    return {};
  }
  std::optional<Shape> shape_of(std::uintptr_t, std::string_view, int) override { return {}; }
  bool has_left_scope(std::uintptr_t, std::string_view, std::span<const std::uintptr_t>) override {
    return false;
  }
  std::optional<Layout> static_holding(HostAddress /*byte*/) override { return {}; }
  std::vector<std::optional<Name>> variables(std::uintptr_t, std::span<const Wanted> wanted,
                                             std::string_view) override {
    return std::vector<std::optional<Name>>(wanted.size());
  }
  std::optional<StructMember> member_at(std::uintptr_t, std::string_view, bool, HostAddress,
                                        HostAddress) override {
    return {};
  }
  std::vector<Function> functions_at(std::uintptr_t /*pc*/) override { return {}; }
  std::optional<HostRange> section(std::uintptr_t, std::string_view) override { return {}; }
};

class CollectingSink final : public Sink {
 public:
  void publish(Results results) override {
    // The real one reads debug information and writes files, which other threads must not wait for.
    EXPECT_TRUE(holds_no_lock());
    const std::scoped_lock held(mutex_);
    for (Finding& finding : results.findings) findings.push_back(std::move(finding));
    fails_strict |= std::ranges::any_of(results.unchecked, &Unchecked::fails_strict);
    for (Unchecked& each : results.unchecked) unchecked.push_back(std::move(each.what));
  }
  Counter* tally(const Tally& tally) override {
    const std::scoped_lock held(mutex_);
    return &tallies[tally.of];
  }
  Counter* count_running(const Site& site, int /*device*/) override {
    const std::scoped_lock held(mutex_);
    return &running[&site];
  }
  void record(const Plan& /*plan*/) override {}
  void record(const ApiCall& /*call*/) override {}
  void charge(const Charge& charge, const std::function<std::string()>& /*changed*/) override {
    const std::scoped_lock held(mutex_);
    charged[{charge.account.direction, charge.figure}] += charge.amount;
  }

  std::vector<Finding> findings;
  std::vector<std::string> unchecked;
  bool fails_strict = false;
  std::map<Tally::Of, Counter> tallies;
  std::map<const Site*, Counter> running;
  std::map<std::pair<Direction, Figure>, std::uint64_t> charged;

 private:
  std::mutex mutex_;
};

}  // namespace mapsan
