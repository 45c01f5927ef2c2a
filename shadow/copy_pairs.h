#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <map>
#include <vector>

#include "shadow/caps.h"
#include "shadow/kernel_uses.h"
#include "shadow/spin_lock.h"
#include "shadow/word_state.h"

namespace mapsan {

// Host storage and its copy on a device that runs in this process. A thread that races with the unmapping
// may still have a pointer to one, so they are reused but never freed.
struct CopyPair {
  // Where the two are now, indexed by whether it is the device's.
  std::array<AnyAddress, 2> places;
  std::size_t size = 0;
  int device = 0;
  // A kernel is running on the virtual device, and the two have changed places. Their notes have not.
  bool is_exchanged = false;
  // A kernel has mapped it for itself and copies all of it back, so its stores leave nothing stale.
  bool is_copied_back = false;
  // It was mapped without a copy, and the host's words are `current` only where the host has stored since.
  bool sees_host_stores = false;
  // In a program that is not rebuilt: pages of its device copy cannot be closed, and the device's side was not
  // compared after some kernel.
  bool has_unguarded_copy = false;
  // Likewise: it is one number, and no section.
  bool is_scalar = false;
  // The running kernel has copied stale or unset values into an unguarded copy.
  std::atomic<bool> got_bad_values = false;
  bool missed_comparison = false;
  // The same for all mappings that one item of one directive makes.
  std::uintptr_t item = 0;
  // Whether each side has made a word of the other stale since a copy was last skipped.
  std::array<std::atomic<bool>, 2> has_stored{};
  // Whether that has happened since its watched bytes were chosen.
  std::atomic<bool> has_changed = false;
  // The host has stored over a newer value of the device's, and since then no kernel has had the pair and the
  // host has sent none of its changes.
  std::atomic<bool> may_be_wiped = false;
  // A DO CONCURRENT loop that has not ended has stored to it.
  std::atomic<bool> has_concurrent_stores = false;
  // Set while a kernel runs that could race with another construct.
  std::atomic<KernelUses*> uses = nullptr;

  [[nodiscard]] AnyRange range(bool on_device) const { return {places[on_device], size}; }
  [[nodiscard]] AnyRange other_side(AnyRange part, bool from_device) const {
    return {places[!from_device] + (part.begin - places[from_device]), part.size};
  }
};

// Finds the other side of an address. Any thread may ask, and one at a time may make changes.
class CopyPairs {
 public:
  struct Found {
    // All of this has the same pairs as the address.
    AnyRange range;
    CopyPair* pair = nullptr;
    // The host's storage has a copy on a further device.
    bool has_more = false;
  };

  // Each thread has one, and needs no lock while it answers.
  class Cache {
    friend CopyPairs;
    struct Entry {
      Found found;
      // The generation, and the side in its lowest bit.
      std::uint64_t stamp = 0;
    };
    std::array<Entry, 32> entries_;
  };

  // Passes over the first `skipped` devices that have a copy.
  [[nodiscard]] Found find(AnyAddress address, bool on_device, std::size_t skipped = 0) const;
  // Questions with the same `hint` are likely to be about the same array.
  [[nodiscard]] Found find(AnyAddress address, bool on_device, Cache& cache,
                           std::uintptr_t hint) const {
    Cache::Entry& entry = cache.entries_[hint * 0x9e3779b97f4a7c15 >> 59];
    const std::uint64_t stamp = generation_.load(std::memory_order_acquire) | on_device;
    if (entry.stamp != stamp || !entry.found.range.contains(address))
      entry = {find(address, on_device), stamp};
    return entry.found;
  }

  // Neither side may overlap a pair of the same device.
  CopyPair& add(AnyRange host, AnyAddress copy, int device, std::uintptr_t item);
  void remove(CopyPair& pair);
  void exchange(CopyPair& pair);
  [[nodiscard]] std::vector<CopyPair*> overlapping(AnyRange range, bool on_device) const;

  void after_fork_in_child() { lock_.unlock(); }

 private:
  using Index = std::map<AnyAddress, CopyPair*>;
  // Nothing is allocated or freed under the lock, since a signal handler that waits for it may have
  // interrupted malloc.
  using Nodes = std::array<Index::node_type, 2>;

  Index& index_of(const CopyPair& pair, bool on_device) {
    return indexes_[on_device ? 0 : pair.device + 1];
  }
  Nodes take_out(const CopyPair& pair);
  void put_in(CopyPair& pair, Nodes nodes);

  // All device copies, and then the host's storage for each device.
  std::vector<Index> indexes_ = std::vector<Index>(caps::kMostDevices + 1);
  std::size_t indexes_used_ = 1;
  std::deque<CopyPair> all_;
  std::vector<CopyPair*> unused_;
  std::atomic<std::uint64_t> generation_ = 2;
  mutable SpinLock lock_;
};

}  // namespace mapsan
