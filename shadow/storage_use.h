#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "shadow/kernel_uses.h"
#include "shadow/plan.h"
#include "shadow/tasks.h"

namespace mapsan {

enum class Use : std::uint8_t { map, unmap, update_to, update_from, kernel };

// What a construct does with the storage of one item, in any order that the program allows. The steps of
// a plan tell only what it does in the order that has happened.
struct StorageUse {
  // Stands for the references of the constructs that are no longer kept.
  static constexpr OperationId kOldReference = 0;

  Use kind = Use::kernel;
  // For a pointer, all of the mapping that it points into, or one byte if there is none.
  HostRange range;
  Item item;
  // Of the mapping that it has found or made; 0 if there is none.
  std::uint64_t serial = 0;

  // The data constructs whose references keep the storage present, and that are sure to come first.
  absl::InlinedVector<OperationId, 2> references;
  std::uint32_t old_references = 0;
  // For `map`: no construct has taken its reference back yet.
  bool holds_reference = false;
  // For `unmap`: the reference that it takes back, if there is one that is sure to come first.
  std::optional<OperationId> released;

  // OpenACC changes the table at the directive, and leaves only the copies and the kernel to its queue.
  // So the counts are the same in any order, and all references are old ones.
  bool counts_are_settled = false;
  // For such an `unmap`: it has taken the last reference.
  bool removes = false;

  // What the construct has changed, on the device or by its copy back. Null if mapsan has not looked.
  std::shared_ptr<const ByteMarks> changed;
  // The exact check notes each access of its kernel. Once that has ended, this is set if there were any.
  bool is_noted = false;
  std::shared_ptr<const KernelUses> noted;
  // They are not this run's, but those that the earlier runs of its directive kept making.
  bool changes_are_assumed = false;
  // How much its kernel has changed, in all of its storage.
  std::size_t output_of_kernel = 0;
  // Another construct ran meanwhile, and may have made some of these changes.
  bool changes_are_mixed = false;
  // Of the host's bytes when the construct ended, until something has waited for it.
  std::optional<std::uint64_t> host_hash;

  [[nodiscard]] std::size_t reference_count() const { return references.size() + old_references; }
  [[nodiscard]] bool is_kept_present() const { return reference_count() > 0; }
  // Whether it does what it says only if some other construct has mapped the storage.
  [[nodiscard]] bool needs_presence() const;
  [[nodiscard]] bool copies_to_device() const;
  [[nodiscard]] bool copies_to_host() const;
  [[nodiscard]] bool copies() const { return copies_to_device() || copies_to_host(); }
  // For `unmap`: whether it leaves the other use without a reference that is sure to be there.
  [[nodiscard]] bool takes_last_reference_of(const StorageUse& other) const;
};

struct Operation;
class Operations;

// Gives the operation, which has just begun, a use for each item of its plan. Returns false if there
// are too many, and some are left out.
bool describe_uses(const Plan& plan, Operation& operation, const Operations& operations);
// After the checks: its unmapping takes references away from the constructs that it races with.
void take_references(const Operation& operation, const Operations& operations);

}  // namespace mapsan
