#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>
#include <cstdint>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "shadow/kernel_uses.h"
#include "shadow/plan.h"

// What the copies and allocations of a program cost, and which of them it could do without.
namespace mapsan {

enum class Direction : std::uint8_t { to, from, allocation };

// What is added up for each directive, variable and direction. All but the first two are in bytes.
enum class Figure : std::uint8_t {
  count,
  nanoseconds,
  bytes,
  // The same bytes have gone this way before, but the other side no longer has them.
  repeated,
  // Of the needless bytes, those for which mapsan has seen every access that could have needed them.
  proven,
  // The rest are the reasons why bytes are needless. Each byte counts for one of them only.
  already_there,
  // The parts that were the same, of a copy that has changed only a little.
  mostly_there,
  // The device had these bytes when the storage was last unmapped.
  unmapped_too_early,
  // No kernel has had the chance to use the copy or the allocation.
  unused,
  never_read,
  mapped_again,
};
constexpr std::size_t kFigures = static_cast<std::size_t>(Figure::mapped_again) + 1;
constexpr Figure kFirstNeedless = Figure::already_there;

// One list item of one directive, in one direction.
struct Account {
  const Site* site = nullptr;
  const Name* name = nullptr;
  std::uint32_t argument = 0;
  Direction direction = Direction::to;
  // The name of a Clause, or of a routine.
  std::string_view clause;

  [[nodiscard]] auto key() const { return std::tuple(site, name, argument, direction); }
};
Account account_of(const Plan& plan, const Step& step, Direction direction);

struct Charge {
  Account account;
  Figure figure;
  std::uint64_t amount;
};
using Charges = std::vector<Charge>;

// Remembers the copies and allocations whose worth is not known yet. Not thread-safe.
class CopyLedger {
 public:
  void note_mapped(const Plan& plan, const Step& step, Charges& charges);
  void note_removed(const Mapping& mapping, Charges& charges);

  // A copy to the device that has brought new bytes.
  void note_sent(const Account& account, const Mapping& mapping, HostRange range, Charges& charges);
  // The copy back needs what was sent, unless it is the other half of a tofrom that changes nothing.
  void note_fetched(const Mapping& mapping, const Account& account, bool changes_nothing);
  // A kernel names the mapping, or the program has its device address.
  void note_used(const Mapping& mapping);
  // A kernel has run that could reach any mapping.
  void note_all_used() { ++reaching_kernels_; }
  // A kernel has run whose accesses were not all seen.
  void note_unseen_kernel() { ++unseen_kernels_; }
  // A kernel has stored the mapping's device address, so that others can reach it without naming it.
  void note_reachable(const Mapping& mapping);
  // Returns whether it is new that kernels of this directive get the mapping.
  bool note_given(const Mapping& mapping, const Site* kernel);

  // Whether it matters to the ledger if a kernel uses the mapping.
  [[nodiscard]] bool awaits_use(const Mapping& mapping) const;
  // All that a kernel has done to such a mapping; null for nothing.
  void note_uses(const Mapping& mapping, const KernelUses* uses, bool is_named, Charges& charges);

  // At level access: whether all of the mapping was sent, and has not been read yet.
  [[nodiscard]] bool awaits_read(const Mapping& mapping) const;
  enum class Reads : std::uint8_t { some_or_unknown, none, none_before_overwriting };
  void note_kernel(const Mapping& mapping, Reads reads, Charges& charges);

  // The hash of what the device had when this storage was last unmapped, if that is known.
  [[nodiscard]] std::optional<std::uint64_t> left_on_device(const Mapping& mapping) const;
  void note_left(const Mapping& mapping, std::optional<std::uint64_t> hash);
  // The hash of all of the mapping, if no kernel can have changed it since it was copied.
  [[nodiscard]] std::optional<std::uint64_t> known_hash(const Mapping& mapping) const;
  void note_hash(const Mapping& mapping, std::optional<std::uint64_t> hash);
  // Whether anything was copied between its two sides.
  [[nodiscard]] bool was_filled(const Mapping& mapping) const;
  // Returns whether these bytes have been copied to or from the device before.
  bool note_contents(int device, std::uint64_t hash);

  // The program ends.
  void close(Charges& charges);

  // Set when a table has been emptied for lack of room.
  bool has_forgotten = false;

 private:
  struct Sent {
    Account account;
    HostRange range;
    std::uint64_t reaching_kernels;
    std::uint64_t unseen_kernels;
    // A kernel has named the mapping, but was seen not to read it.
    bool was_passed_over = false;
  };
  struct Open {
    // Until a kernel may have used the allocation.
    std::optional<Sent> allocation;
    std::vector<Sent> sent;
    std::optional<std::uint64_t> hash;
    std::uint64_t hashed_at = 0;
    bool was_filled = false;
    bool is_reachable = false;
    std::vector<const Site*> given_to;

    void note_used() { allocation.reset(), sent.clear(), hash.reset(); }
  };
  using Storage = std::tuple<int, std::uintptr_t, std::size_t>;

  static Storage storage_of(const Mapping& mapping);
  void charge_unused(const Sent& sent, Charges& charges) const;
  void close(const Open& open, Charges& charges) const;
  template <typename Table>
  void make_room(Table& table);

  boost::unordered_flat_map<const Mapping*, Open> open_;
  boost::unordered_flat_map<Storage, std::optional<std::uint64_t>> mapped_before_;
  boost::unordered_flat_set<std::pair<int, std::uint64_t>> contents_;
  std::uint64_t reaching_kernels_ = 0;
  std::uint64_t unseen_kernels_ = 0;
};

}  // namespace mapsan
