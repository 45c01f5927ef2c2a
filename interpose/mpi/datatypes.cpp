#include "interpose/mpi/datatypes.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

#include "shadow/caps.h"

namespace mapsan::mpi {
namespace {

struct Envelope {
  explicit Envelope(Handle type) {
    const Implementation& mpi = implementation();
    int number = 0;
    if (mpi.type_get_envelope_c) {
      // The older routine raises an error for a type that was made with large counts.
      mpi.type_get_envelope_c(type, &integers, &addresses, &large_counts, &types, &number);
    } else {
      int sizes[3]{};
      mpi.type_get_envelope(type, &sizes[0], &sizes[1], &sizes[2], &number);
      integers = sizes[0];
      addresses = sizes[1];
      types = sizes[2];
    }
    const std::size_t place = number - mpi.first_combiner;
    if (place < mpi.combiners.size()) combiner = mpi.combiners[place];
  }

  // The numbers that the type was made with, in the order of its routine's parameters. `handles` gets its types.
  [[nodiscard]] std::optional<std::vector<std::int64_t>> contents(Handle type,
                                                                  Handle* handles) const {
    const Implementation& mpi = implementation();
    std::vector<int> small(integers);
    std::vector<std::int64_t> numbers(integers + addresses + large_counts);
    std::int64_t* wide = numbers.data() + integers;
    const int error =
        mpi.type_get_envelope_c
            ? mpi.type_get_contents_c(type, integers, addresses, large_counts, types, small.data(),
                                      wide, wide + addresses, handles)
            : mpi.type_get_contents(type, static_cast<int>(integers), static_cast<int>(addresses),
                                    static_cast<int>(types), small.data(), wide, handles);
    if (error != 0) return {};
    std::ranges::copy(small, numbers.begin());
    // The order of a subarray is its last parameter, but stays an int among large counts.
    if (combiner == Combiner::subarray && large_counts != 0)
      std::rotate(numbers.begin() + 1, numbers.begin() + 2, numbers.end());
    return numbers;
  }

  std::int64_t integers = 0, addresses = 0, large_counts = 0, types = 0;
  Combiner combiner = Combiner::unknown;
};

void append(std::vector<HostRange>& ranges, HostRange range) {
  if (!ranges.empty() && ranges.back().end() == range.begin) {
    ranges.back().size += range.size;
  } else {
    ranges.push_back(range);
  }
}

}  // namespace

Datatype::Datatype(Handle type) {
  const Implementation& mpi = implementation();
  std::int64_t size = 0, lower = 0, reach = 0;
  if (!mpi.is_valid(type) || mpi.type_size(type, &size) != 0) return;
  mpi.type_get_extent(type, &lower, &extent_);
  if (size <= 0) return;
  mpi.type_get_true_extent(type, &lower, &reach);
  span_ = {HostAddress() + lower, static_cast<std::size_t>(reach)};

  const Envelope envelope(type);
  if (envelope.combiner == Combiner::predefined) {
    pieces_ = {span_};
    // A pair such as MPI_SHORT_INT has a gap.
    exact_ = size == reach;
    return;
  }
  std::vector<Handle> handles(envelope.types);
  const auto numbers = envelope.combiner == Combiner::unknown
                           ? std::nullopt
                           : envelope.contents(type, handles.data());
  exact_ = numbers.has_value();
  if (!numbers) return;
  std::vector<Datatype> parts;
  for (std::size_t index = 0; index < handles.size(); ++index) {
    Handle part = mpi.handle_at(reinterpret_cast<Word>(handles.data()), index);
    parts.emplace_back(part);
    if (Envelope(part).combiner != Combiner::predefined) mpi.type_free(&part);
  }
  exact_ = !parts.empty() && add_blocks(envelope.combiner, *numbers, parts);
}

bool Datatype::add_blocks(Combiner combiner, const std::vector<std::int64_t>& numbers,
                          const std::vector<Datatype>& parts) {
  using enum Combiner;
  const Datatype& first = parts.front();
  if (combiner == same_bytes) return first.append_to(pieces_, {}, 1);
  if (combiner == contiguous) return first.append_to(pieces_, {}, numbers[0]);
  if (combiner == subarray) return add_subarray(numbers, first);

  const bool is_in_elements =
      combiner == vector || combiner == indexed || combiner == indexed_block;
  const std::int64_t unit = is_in_elements ? first.extent_ : 1;
  const bool is_regular = combiner == vector || combiner == hvector;
  const bool has_one_length = is_regular || combiner == indexed_block || combiner == hindexed_block;
  const std::int64_t blocks = numbers[0];
  for (std::int64_t block = 0; block < blocks; ++block) {
    const std::int64_t length = numbers[has_one_length ? 1 : 1 + block];
    const std::int64_t place =
        is_regular ? block * numbers[2] : numbers[1 + (has_one_length ? 1 : blocks) + block];
    const Datatype& part = combiner == structure ? parts[block] : first;
    if (!part.append_to(pieces_, HostAddress() + (place * unit), length)) return false;
  }
  return true;
}

bool Datatype::add_subarray(const std::vector<std::int64_t>& numbers, const Datatype& element) {
  const std::int64_t rank = numbers[0];
  const bool last_is_fastest = numbers[1 + 3 * rank] == implementation().order_c;
  // Each dimension makes the element of the next slower one.
  Datatype slice = element;
  for (std::int64_t step = 0; step < rank; ++step) {
    const std::int64_t dimension = last_is_fastest ? rank - 1 - step : step;
    const std::int64_t size = numbers[1 + dimension], length = numbers[1 + rank + dimension],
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
