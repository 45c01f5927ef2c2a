#pragma once

#include <functional>

#include "shadow/earlier_associations.h"
#include "shadow/words.h"

namespace mapsan {

// How a value that must not be used has come to a word.
enum class Copied : std::uint8_t {
  by_program,
  // The rest are transfers. The first two bring what the other side had, such as it was.
  to_device,
  to_host,
  // These bring an older value over a newer one.
  over_device_write,
  over_host_write,
  // It is what an earlier array has left in a slice of a pool.
  left_in_pool,
};

// How mapping, copying and unmapping change the record, for one pair whose sides are in their own places.
// Ranges are the host's. A transfer is applied before its bytes move.
class WordTransfers {
 public:
  // Gives the number that the copies of these bytes get.
  using NumberCopy = std::function<Cause(Copied how, const BadBytes& source)>;

  WordTransfers(Words& words, CopyPair& pair, NumberCopy number_copy)
      : words_(words), states_(words.states), pair_(pair), number_copy_(std::move(number_copy)) {}

  // Whether the host has changed any of the range since the device last had its values.
  bool host_has_changes(AnyRange range);
  // With `is_reset`, the program means to send the host's older values. Returns the span of the device's
  // changes that are overwritten.
  AnyRange to_device(AnyRange range, bool is_reset);
  // Likewise returns the span of the host's changes. `transfer` makes the copies on other devices stale.
  AnyRange to_host(AnyRange range, Cause transfer);
  // Returns the span of the device's changes that never reach the host. `block_stays` for an association.
  AnyRange unmap(bool block_stays);
  // The same span, within a range, while the pair lasts.
  AnyRange newer_on_device(AnyRange range);

  // For a declare-target variable, whose two sides began alike.
  void start_variable();
  // For a device block that may have been used before.
  void start_association(const EarlierAssociations& earlier);
  // For a pair that is mapped without a copy: the host's stores must tell of themselves.
  void watch_host_stores();
  // For a pair that `is_copied_back`: the kernel need not tell of its stores to what was sent.
  void let_kernel_store();
  // The two sides differ by design, as those of an attached pointer do, or nothing can come of a difference.
  void leave_alone(AnyRange range);
  // Finds what code that is not rebuilt has stored in a range of one side. With no `cause`, either side may
  // have. Returns whether the range still has words in which a comparison could find a store.
  bool find_unseen_stores(AnyRange range, bool on_device, std::optional<Cause> cause);

 private:
  bool compare_runs(AnyRange range, bool on_device, std::optional<Cause> cause);
  [[nodiscard]] AnyRange device_side(AnyRange host) const { return pair_.other_side(host, false); }
  // Calls `visit` for each part in which both sides have one state, with the host's range.
  template <typename Visit>
  void for_each_run(AnyRange range, const Visit& visit);
  // Calls `visit` for each stretch of `unit`s in which the two sides differ, with the host's range.
  template <typename Visit>
  void for_each_difference(AnyRange host, std::size_t unit, const Visit& visit);
  // `source` is the side whose values both have, or are about to have.
  void make_equal(AnyRange host, bool is_device_source);
  // Gives the other side the state that a copy of this run needs. Returns the span of the bad bytes.
  AnyRange pass_on(AnyRange run, WordState state, Copied how);
  AnyRange drop(AnyRange host);
  // For host bytes that get back the device copy which they had before.
  void resume(AnyRange run, WordState host);

  Words& words_;
  WordStates& states_;
  CopyPair& pair_;
  NumberCopy number_copy_;
  CopyPairs::Cache cache_;
  WordAccesses accesses_{words_, cache_, 0};
};

}  // namespace mapsan
