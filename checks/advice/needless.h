#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

#include "checks/context.h"
#include "checks/finding.h"
#include "shadow/copy_ledger.h"

// needless-copy and needless-allocation. They are decided from the totals of a whole run, over all its
// processes, since the right advice depends on whether a copy is needless each time.
namespace mapsan {

// The totals of one variable at one directive, in one direction.
struct Cost {
  Location location;
  std::string variable;
  int item = 0;
  Direction direction = Direction::to;
  // See Account.
  std::string clause;
  // What had changed, the first time that this was only a little.
  std::string changed;
  std::array<std::uint64_t, kFigures> figures{};
  // The list item as its directive has it, where that is more than `variable`.
  std::string as_written;

  [[nodiscard]] std::uint64_t operator[](Figure figure) const {
    return figures.at(static_cast<std::size_t>(figure));
  }
  [[nodiscard]] std::uint64_t needless_bytes() const;
};

// What copying only the sections that differ would save, or 0 if that is not worth the trouble.
std::size_t bytes_to_spare(std::size_t size, std::span<const HostRange> differing);
std::string describe_sections(Program& program, const Mapped& mapped,
                              std::span<const HostRange> sections);

// `opposite` is the same item's copy in the other direction, if it has one.
std::optional<Finding> check_cost(const Cost& cost, const Cost* opposite);

}  // namespace mapsan
