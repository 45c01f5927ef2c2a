#include "interpose/gomp/descriptor.h"

#include <algorithm>
#include <span>

#include "observe/pages/closed_pages.h"
#include "process/heap.h"

namespace mapsan::gomp {
namespace {

static_assert(offsetof(Descriptor, dimensions) == Descriptor::kHead);

constexpr std::uint8_t kInteger = 1;
constexpr std::uint8_t kComplex = 4;
constexpr std::uint8_t kLastType = 16;

std::size_t unsigned_of(std::int64_t value) { return static_cast<std::size_t>(value); }

}  // namespace

// The numbers of an undefined pointer may be anything, so the arithmetic is unsigned.
std::int64_t Descriptor::Dimension::extent() const {
  return upper < lower ? 0 : static_cast<std::int64_t>(unsigned_of(upper) - unsigned_of(lower) + 1);
}

std::optional<Descriptor> Descriptor::in(HostRange room) {
  Descriptor found{};
  pages::move_bytes(AnyAddress(&found),
                    any_side(HostRange{room.begin, std::min(room.size, sizeof found)}));
  const bool is_set = found.version == 0 && found.rank > 0 && found.rank <= kMostDimensions &&
                      found.type > 0 && found.type <= kLastType && found.size() <= room.size;
  return is_set ? std::optional(found) : std::nullopt;
}

std::optional<HostRange> Descriptor::storage() const {
  std::size_t last = 0;
  for (const Dimension& each : std::span(dimensions).first(rank)) {
    if (each.extent() == 0) return HostRange{HostAddress(data), 0};
    if (each.stride < 0 && each.extent() > 1) return {};
    last += unsigned_of(each.stride) * unsigned_of(each.extent() - 1);
  }
  // A pointer to a component of an array has a longer span. That of an allocatable array may be unset.
  const HostAddress first(data);
  const std::optional<heap::Block> block = heap::block_holding(first);
  const bool spreads = unsigned_of(span) > element &&
                       (!block || last <= (block->range.end() - first) / unsigned_of(span));
  return HostRange{first, (last * (spreads ? unsigned_of(span) : element)) + element};
}

HostRange Descriptor::mapped_by_gcc() const {
  const Dimension& last = dimensions.at(rank - 1);
  return {HostAddress(data), unsigned_of(last.stride) * unsigned_of(last.extent()) * element};
}

Layout Descriptor::layout() const {
  Layout made{.storage = storage().value_or(HostRange()),
              .element = element,
              .fortran = true,
              .holds_numbers = type >= kInteger && type <= kComplex};
  std::size_t elements = 1;
  for (const Dimension& each : std::span(dimensions).first(rank)) {
    made.dimensions.push_back({each.lower, each.extent()});
    elements *= unsigned_of(each.extent());
  }
  if (elements * element != made.storage.size) made.element = 0;
  return made;
}

}  // namespace mapsan::gomp
