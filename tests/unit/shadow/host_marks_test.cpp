#include "shadow/host_marks.h"

#include <gtest/gtest.h>

#include <array>
#include <random>
#include <vector>

#include "observe/rebuilt/address_space.h"
#include "shadow/stale_device_words.h"

namespace mapsan {
namespace {

// The record only notes addresses, so nothing need lie there. A chunk of it ends at this one.
constexpr HostAddress kEndOfChunk(std::uintptr_t{3} << 24);

// An array's marks, and beside them what they should be.
struct MarkedArray {
  MarkedArray(WordStates& states, HostRange storage)
      : marks(states, storage), expected(storage.size) {}

  void mark_anew(const std::vector<HostRange>& ranges, Value of_marks) {
    ByteMarks bytes(marks.storage());
    expected.assign(expected.size(), false);
    for (const HostRange range : ranges) {
      bytes.mark(range);
      expect(range, true);
    }
    marks.clear_all();
    marks.mark(bytes, value = of_marks);
  }
  void expect(HostRange range, bool is_marked) {
    range = range.intersection(marks.storage());
    for (HostAddress at = range.begin; at < range.end(); at = at + 1)
      expected[at - marks.storage().begin] = is_marked;
  }
  [[nodiscard]] std::vector<HostAddress> expected_in(HostRange range) const {
    std::vector<HostAddress> bytes;
    range = range.intersection(marks.storage());
    for (HostAddress at = range.begin; at < range.end(); at = at + 1) {
      if (expected[at - marks.storage().begin]) bytes.push_back(at);
    }
    return bytes;
  }

  HostMarks marks;
  std::vector<bool> expected;
  Value value = Value::stale;
};

TEST(HostMarks, AreExactForEachByteOfArraysThatShareWords) {
  WordStates states(rebuilt::reserve, nullptr);
  std::array arrays{MarkedArray(states, {kEndOfChunk - 9003, 4001}),
                    MarkedArray(states, {kEndOfChunk - 5002, 1}),
                    MarkedArray(states, {kEndOfChunk - 5001, 14000})};
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 6000; ++round) {
    MarkedArray& array = arrays[random() % arrays.size()];
    const HostRange storage = array.marks.storage();
    const auto some_range = [&] {
      const std::array places{std::size_t{0}, storage.size, random() % storage.size};
      return HostRange{storage.begin + places[random() % 3] - (random() % 8),
                       random() % (random() % 8 == 0 ? 9000 : 12)};
    };
    const HostRange range = some_range();
    const std::vector<HostAddress> bytes = array.expected_in(range);
    ASSERT_EQ(array.marks.first_in(range),
              bytes.empty() ? std::nullopt : std::optional(bytes.front()));
    ASSERT_EQ(array.marks.last_in(range),
              bytes.empty() ? std::nullopt : std::optional(bytes.back()));
    if (!bytes.empty()) {
      ASSERT_EQ(array.marks.state_at(bytes.back()), on_host(array.value));
    }
    if (round % 5 == 0) {
      array.mark_anew({some_range(), some_range(), some_range()},
                      round % 2 == 0 ? Value::stale : Value::not_awaited);
    } else if (round % 5 == 1) {
      array.marks.change(Value::stale, Value::dropped);
      if (array.value == Value::stale) array.value = Value::dropped;
    } else if (round % 5 == 2) {
      ASSERT_EQ(array.marks.clear(range), !bytes.empty());
      array.expect(range, false);
    }
  }
}

TEST(StaleDeviceWords, AreCountedFromTheStartOfTheCopy) {
  using namespace stale_device_words;
  WordStates states(rebuilt::reserve, nullptr);
  const DeviceRange copy{DeviceAddress(kEndOfChunk.value() + 1), 12};
  const DeviceRange first{copy.begin, 4};
  const DeviceRange second{first.end(), 4};
  mark(states, first, {first.begin + 3, 1});
  mark(states, second, {});
  EXPECT_EQ(words_in(states, copy), std::vector{first.hull(second)});
  EXPECT_EQ(bytes_in(states, copy), (std::vector{DeviceRange{first.begin + 3, 1}}));
  EXPECT_FALSE(is_stale(states, first, {first.begin, 3}));
  EXPECT_TRUE(is_stale(states, first, {first.begin + 2, 2}));
  EXPECT_TRUE(is_stale(states, second, second));
  end(states, first, Value::current);
  EXPECT_EQ(words_in(states, copy), std::vector{second});
  end(states, copy, Value::unsure);
  EXPECT_EQ(maybe_written_in(states, copy), std::vector{first.hull(second)});
}

}  // namespace
}  // namespace mapsan
