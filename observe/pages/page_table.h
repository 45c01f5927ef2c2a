#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "observe/instructions/trapped.h"
#include "process/own_memory.h"
#include "shadow/caps.h"
#include "shadow/word_states.h"

// In a program that is not rebuilt, a page is closed while it has a word that must not be loaded. Its bytes are then
// at another address, in the side area, where the instructions that meet the page are sent.
namespace mapsan::pages {

// Any thread may add to it, also in a signal handler.
class PageList {
 public:
  // Enough for each page of a terabyte.
  static constexpr std::size_t kRoom = std::size_t{1} << 28;

  void add(std::uintptr_t page) { slots[count_.fetch_add(1) % kRoom] = page; }
  [[nodiscard]] bool empty() const { return count_.load(std::memory_order_relaxed) == 0; }

  // Calls `visit` with runs of the pages that have been added. One call at a time.
  template <typename Visit>
  void take(const Visit& visit) {
    constexpr std::uintptr_t kTaken = 1;
    std::size_t count = count_;
    const std::span<std::atomic<std::uintptr_t>> used(slots, std::min(count, kRoom));
    bool is_complete = true;
    // The pages of the two sides of an array tend to come in turn.
    std::array<AnyRange, 4> runs{};
    std::size_t oldest = 0;
    for (std::atomic<std::uintptr_t>& slot : used) {
      const std::uintptr_t page = slot.load(std::memory_order_acquire);
      is_complete &= page != 0;
      if (page <= kTaken) continue;
      slot.store(kTaken, std::memory_order_relaxed);
      AnyRange* run = std::ranges::find(runs, AnyAddress(page), &AnyRange::end);
      if (run == runs.end()) {
        run = &runs[oldest++ % runs.size()];
        if (!run->empty()) visit(*run);
        *run = {AnyAddress(page), 0};
      }
      run->size += kPageSize;
    }
    for (const AnyRange run : runs) {
      if (!run.empty()) visit(run);
    }
    if (!is_complete) return;
    for (std::atomic<std::uintptr_t>& slot : used) slot.store(0, std::memory_order_relaxed);
    if (count_.compare_exchange_strong(count, 0)) return;
    for (std::atomic<std::uintptr_t>& slot : used) slot.store(kTaken, std::memory_order_relaxed);
  }

  std::atomic<std::uintptr_t>* slots = nullptr;

 private:
  std::atomic<std::size_t> count_ = 0;
};

// What is known of each page. All of it can be read without a lock.
struct Table {
  // NOLINTNEXTLINE(performance-enum-size): the complement of a flag is a mask for a whole entry.
  enum Flag : std::uint32_t {
    // A page of the host begins open, and a page of device memory begins closed. This one is the other way.
    kSwitched = 1,
    // Only such a page of the host is ever closed.
    kMayClose = 2,
    kStaysOpen = 4,
    // The page is in the list of that name.
    kWritten = 8,
    kChanged = 16,
    // It stays closed until a byte is loaded that has not been stored to.
    kAwaitsRead = 32,
    kStaysOpenForGood = 64,
    // The upper bits count the calls that need the page open.
    kOneHold = 256,
  };

  // Each gigabyte of the process gets a gigabyte of the side area when it needs one.
  static constexpr int kPartShift = 30;
  static constexpr std::size_t kPart = std::size_t{1} << kPartShift;
  static constexpr std::size_t kSideSize =
      caps::kDeviceAddresses + (2 * kPart) + caps::kClosedHostAddresses;

  [[nodiscard]] std::atomic<std::uint32_t>& entry(std::uintptr_t address) const {
    return entries[address / kPageSize];
  }
  [[nodiscard]] bool has(std::uintptr_t address, std::uint32_t flags) const {
    return (entry(address).load(std::memory_order_acquire) & flags) != 0;
  }
  [[nodiscard]] bool is_device_memory(std::uintptr_t address) const {
    return address - device_memory < caps::kDeviceAddresses;
  }
  [[nodiscard]] bool is_closed(std::uintptr_t address) const {
    return has(address, kSwitched) != is_device_memory(address);
  }
  [[nodiscard]] bool is_aside(std::uintptr_t address) const { return address - side < kSideSize; }
  // These two are for a page that is or was closed.
  [[nodiscard]] std::uintptr_t aside(std::uintptr_t address) const {
    return parts_aside[address >> kPartShift] + (address % kPart);
  }
  // A byte for each of its bytes, which is 1 if a store to it has yet to be entered in the record of words.
  [[nodiscard]] std::uint8_t* stores_at(std::uintptr_t address) const {
    return reinterpret_cast<std::uint8_t*>(aside(address) + kSideSize);
  }
  [[nodiscard]] std::uintptr_t original(std::uintptr_t address_aside) const {
    return parts_in_place[(address_aside - side) >> kPartShift] + (address_aside % kPart);
  }

  // Puts the page into the list, unless its flag says that it is there.
  void enlist(std::uintptr_t address, Flag flag, PageList& list) const {
    if (!has(address, flag) && (entry(address).fetch_or(flag) & flag) == 0)
      list.add(address / kPageSize * kPageSize);
  }

  // Null until pages can be closed.
  std::atomic<std::uint32_t>* entries = nullptr;
  std::uintptr_t device_memory = 0;
  std::uintptr_t side = 0;
  std::uintptr_t* parts_aside = nullptr;
  std::uintptr_t* parts_in_place = nullptr;
  WordStates* states = nullptr;
  // Rises with each construct.
  std::atomic<std::uint64_t> generation = 1;
  // The pages with stores that are not in the record, and those that may have to be opened or closed.
  PageList written;
  PageList changed;
};

inline constinit Table table;

inline bool are_in_use() { return table.entries != nullptr; }

// What a thread keeps while it runs a copy of the program's code.
struct Tracing {
  // Each access to an open page and each call uses some. It lasts about as long as a signal takes.
  static constexpr int kFullFuel = 2000;
  // After so many accesses to closed pages it takes a signal again, which opens those that need not be closed.
  static constexpr int kAccessesPerSignal = 32768;

  int fuel = 0;
  int accesses_left = 0;
  // The stale or unset values that are in registers, on their way to a store.
  struct Copy {
    Trapped* load = nullptr;
    AnyRange source;
  };
  std::array<Copy, 16> copies;
  unsigned copy_count = 0;
};

[[gnu::tls_model("initial-exec")]] inline thread_local constinit Tracing tracing;

}  // namespace mapsan::pages
