#include "interpose/mpi/datatypes.h"

#include <cstdlib>
#include <utility>

#include "shadow/caps.h"

namespace mapsan::mpi {
namespace {

// Both implementations number them in this order.
enum class Combiner : std::uint8_t {
  named,
  dup,
  contiguous,
  vector,
  hvector_integer,
  hvector,
  indexed,
  hindexed_integer,
  hindexed,
  indexed_block,
  struct_integer,
  structure,
  subarray,
  darray,
  f90_real,
  f90_complex,
  f90_integer,
  resized,
  hindexed_block,
};

struct Envelope {
  explicit Envelope(Handle type) {
    const Implementation& mpi = implementation();
    int number = 0;
    if (mpi.type_get_envelope_c) {
      // The older routine raises an error for a type that was made with large counts.
      std::int64_t sizes[3]{};
      mpi.type_get_envelope_c(type, &sizes[0], &sizes[1], &large_counts, &sizes[2], &number);
      numbers = static_cast<int>(sizes[0]);
      addresses = static_cast<int>(sizes[1]);
      types = static_cast<int>(sizes[2]);
    } else {
      mpi.type_get_envelope(type, &numbers, &addresses, &types, &number);
    }
    combiner = static_cast<Combiner>(number - mpi.first_combiner);
  }

  [[nodiscard]] bool is_predefined() const {
    return combiner == Combiner::named ||
           (combiner >= Combiner::f90_real && combiner <= Combiner::f90_integer);
  }

  int numbers = 0, addresses = 0, types = 0;
  std::int64_t large_counts = 0;
  Combiner combiner;
};

void append(std::vector<HostRange>& ranges, HostRange range) {
  if (!ranges.empty() && ranges.back().end() == range.begin) {
    ranges.back().size += range.size;
  } else {
    ranges.push_back(range);
  }
}

}  // namespace

// The arguments of the routine that made a type, as MPI_Type_get_contents lists them.
struct Datatype::Definition {
  Combiner combiner;
  std::vector<int> numbers;
  std::vector<std::int64_t> addresses;
};

Datatype::Datatype(Handle type) {
  const Implementation& mpi = implementation();
  std::int64_t size = 0, lower = 0, reach = 0;
  if (!mpi.is_valid(type) || mpi.type_size(type, &size) != 0) return;
  mpi.type_get_extent(type, &lower, &extent_);
  if (size <= 0) return;
  mpi.type_get_true_extent(type, &lower, &reach);
  span_ = {HostAddress() + lower, static_cast<std::size_t>(reach)};

  const Envelope envelope(type);
  if (envelope.is_predefined() || envelope.large_counts != 0) {
    pieces_ = {span_};
    exact_ = size == reach;
    return;
  }
  Definition definition{envelope.combiner, std::vector<int>(envelope.numbers),
                        std::vector<std::int64_t>(envelope.addresses)};
  std::vector<Handle> handles(envelope.types);
  exact_ = mpi.type_get_contents(type, envelope.numbers, envelope.addresses, envelope.types,
                                 definition.numbers.data(), definition.addresses.data(),
                                 handles.data()) == 0;
  if (!exact_) return;
  std::vector<Datatype> parts;
  for (std::size_t index = 0; index < handles.size(); ++index) {
    Handle part = mpi.handle_at(reinterpret_cast<Word>(handles.data()), index);
    parts.emplace_back(part);
    if (!Envelope(part).is_predefined()) mpi.type_free(&part);
  }
  exact_ = !parts.empty() && add_blocks(definition, parts);
}

bool Datatype::add_blocks(const Definition& definition, const std::vector<Datatype>& parts) {
  using enum Combiner;
  const auto& [combiner, numbers, addresses] = definition;
  const Datatype& first = parts.front();
  if (combiner == dup || combiner == resized) return first.append_to(pieces_, {}, 1);
  if (combiner == contiguous) return first.append_to(pieces_, {}, numbers[0]);
  if (combiner == subarray) return add_subarray(numbers, first);

  for (std::int64_t block = 0, blocks = numbers[0]; block < blocks; ++block) {
    const auto add = [&](const Datatype& part, int length, std::int64_t displacement) {
      return part.append_to(pieces_, HostAddress() + displacement, length);
    };
    const bool added = [&] {
      switch (definition.combiner) {
        case vector:
          return add(first, numbers[1], block * numbers[2] * first.extent_);
        case hvector:
        case hvector_integer:
          return add(first, numbers[1], block * addresses[0]);
        case indexed:
          return add(first, numbers[1 + block], numbers[1 + blocks + block] * first.extent_);
        case hindexed:
        case hindexed_integer:
          return add(first, numbers[1 + block], addresses[block]);
        case indexed_block:
          return add(first, numbers[1], numbers[2 + block] * first.extent_);
        case hindexed_block:
          return add(first, numbers[1], addresses[block]);
        case structure:
        case struct_integer:
          return add(parts[block], numbers[1 + block], addresses[block]);
        default:
          return false;
      }
    }();
    if (!added) return false;
  }
  return true;
}

bool Datatype::add_subarray(const std::vector<int>& numbers, const Datatype& element) {
  const int rank = numbers[0];
  const bool last_is_fastest = numbers[1 + 3 * rank] == implementation().order_c;
  // Each dimension makes the element of the next slower one.
  Datatype slice = element;
  for (int step = 0; step < rank; ++step) {
    const int dimension = last_is_fastest ? rank - 1 - step : step;
    const int size = numbers[1 + dimension], length = numbers[1 + rank + dimension],
              start = numbers[1 + 2 * rank + dimension];
    std::vector<HostRange> pieces;
    if (!slice.append_to(pieces, HostAddress() + start * slice.extent_, length)) return false;
    slice.pieces_ = std::move(pieces);
    slice.extent_ *= size;
  }
  pieces_ = std::move(slice.pieces_);
  return true;
}

bool Datatype::append_to(std::vector<HostRange>& ranges, HostAddress origin,
                         std::int64_t count) const {
  if (count <= 0) return true;
  if (!exact_) return false;
  if (pieces_.empty()) return true;
  const auto elements = static_cast<std::size_t>(count);
  if (pieces_.size() == 1 && std::cmp_equal(pieces_[0].size, extent_)) {
    append(ranges, {origin + pieces_[0].begin.value(), elements * extent_});
    return true;
  }
  if (elements > caps::kMostDatatypePieces ||
      ranges.size() + elements * pieces_.size() > caps::kMostDatatypePieces)
    return false;
  for (std::int64_t index = 0; index < count; ++index) {
    for (const HostRange piece : pieces_)
      append(ranges, {origin + index * extent_ + piece.begin.value(), piece.size});
  }
  return true;
}

HostRange Datatype::hull(HostAddress origin, std::int64_t count) const {
  const std::size_t reach = (count - 1) * std::abs(extent_);
  return {origin + span_.begin.value() - (extent_ < 0 ? reach : 0), span_.size + reach};
}

}  // namespace mapsan::mpi
