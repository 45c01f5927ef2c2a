#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "compiler/parallelism.h"

// The code that both plugins put before the calls of parallelism.h, so that a plain loop over the device's memory
// makes hardly any. A change here is a change of the interface in interface.h.
//
// Each word has two records of eight bytes: of its last change, and of a load. A record has the stamp of the iteration
// in its upper half, and the place of the instruction in its lower half. observe/iterations/ has the whole story.
namespace mapsan::rebuilt {

constexpr std::size_t kRecordsOfWord = 16;
// From the records of a word at a multiple of eight bytes to those of the next word.
constexpr std::uint64_t kToOddRecords = std::uint64_t{1} << 43;
constexpr std::size_t kRecentStores = 1024;

// Each thread has one. With zeros in it, every test leads to the call.
struct QuickTests {
  // The device's memory, as a number of pairs of words.
  std::uintptr_t first;
  std::uintptr_t pairs_for_loads;
  std::uintptr_t pairs_for_stores;
  void* records;
  // The stamp and the low end of the address of some of the thread's last stores, by their pair's number.
  std::uint64_t* recent_stores;
  // The stamp of the iteration. It may be raised up to `last` while the outer indices stay the same.
  std::uint64_t now;
  std::uint64_t last;
  std::array<std::uintptr_t, kIndicesTold> indices;
  // All lower stamps are of what has finished.
  std::uint64_t floor;
  // Those from here up to `now` are of other iterations of the loop, and `several` stands for any number of them.
  std::uint64_t siblings_first;
  std::uint64_t several;
};

enum class Operator : std::uint8_t {
  add,
  subtract,
  with_bits,
  only_bits,
  shift_left,
  shift_right,
  rotate_right
};
enum class Test : std::uint8_t { equal, differs, below, not_below };

// `Code` makes the compiler's instructions, on numbers of 64 bits. It begins before the access, and has the labels
// `call` and `done`.
template <typename Code>
class QuickCode {
 public:
  using Value = Code::Value;

  QuickCode(Code& code, Value tests) : code_(code), tests_(tests) {}

  // `place` is the address of four bytes, which the call fills with the lower half of the instruction's records.
  void load(Value address, std::size_t size, Value place) {
    Value records = records_of(address, size, offsetof(QuickTests, pairs_for_loads)).second;
    Value floor = field(offsetof(QuickTests, floor));
    pass_if_unchanged(records, floor);
    Value load = code_.load(records, kLoad + kStamp, 4);
    Value several = field(offsetof(QuickTests, several));
    code_.go_if(Test::equal, load, several, code_.done);
    Value now = field(offsetof(QuickTests, now));
    const auto not_first = code_.label();
    code_.go_if(Test::not_below, load, floor, not_first);
    code_.store(records, kLoad, record(now, known_place(place)), 8);
    code_.go(code_.done);

    code_.begin(not_first);
    code_.go_if(Test::equal, load, now, code_.done);
    code_.go_if(Test::not_below, load, now, code_.call);
    code_.go_if(Test::below, load, field(offsetof(QuickTests, siblings_first)), code_.call);
    code_.store(records, kLoad, record(several, known_place(place)), 8);
    code_.go(code_.done);
  }

  // A store of the value that is there counts as a load. Another thread must not see the record before the value.
  void store(Value address, std::size_t size, Value value, Value place) {
    const auto [pair, records] = records_of(address, size, offsetof(QuickTests, pairs_for_stores));
    Value floor = field(offsetof(QuickTests, floor));
    Value now = field(offsetof(QuickTests, now));
    const auto alone = code_.label();
    pass_if_unchanged(records, floor);
    Value load = code_.load(records, kLoad + kStamp, 4);
    code_.go_if(Test::below, load, floor, alone);
    code_.go_if(Test::differs, load, now, code_.call);
    code_.go(alone);

    code_.begin(alone);
    Value made = record(now, known_place(place));
    Value slot = with(Operator::shift_left, with(Operator::only_bits, pair, kRecentStores - 1), 3);
    code_.store(code_.compute(Operator::add, field(offsetof(QuickTests, recent_stores)), slot), 0,
                record(now, with(Operator::only_bits, address, UINT32_MAX)), 8);
    const auto unchanged = code_.label();
    code_.go_if(Test::equal, code_.load(address, 0, size), value, unchanged);
    code_.store(address, 0, value, size);
    code_.store(records, 0, made, 8);
    code_.go(code_.done);

    code_.begin(unchanged);
    code_.store(records, kLoad, made, 8);
    code_.go(code_.done);
  }

  void iteration(std::span<const Value> indices) {
    Value now = field(offsetof(QuickTests, now));
    code_.go_if(Test::not_below, now, field(offsetof(QuickTests, last)), code_.call);
    for (std::size_t index = 0; index < indices.size(); ++index)
      code_.go_if(Test::differs, indices[index], field(offsetof(QuickTests, indices) + (8 * index)),
                  code_.call);
    code_.store(tests_, offsetof(QuickTests, now), with(Operator::add, now, 1), 8);
    code_.go(code_.done);
  }

 private:
  static constexpr std::size_t kStamp = 4;
  static constexpr std::size_t kLoad = 8;

  Value field(std::size_t offset) { return code_.load(tests_, offset, 8); }
  Value with(Operator operation, Value value, std::uint64_t number) {
    return code_.compute(operation, value, code_.number(number));
  }
  Value record(Value stamp, Value lower_half) {
    return code_.compute(Operator::with_bits, with(Operator::shift_left, stamp, 32), lower_half);
  }

  // After the iteration's own change, its further accesses can add nothing.
  void pass_if_unchanged(Value records, Value floor) {
    const auto unchanged = code_.label();
    Value change = code_.load(records, kStamp, 4);
    code_.go_if(Test::below, change, floor, unchanged, true);
    code_.go_if(Test::differs, change, field(offsetof(QuickTests, now)), code_.call);
    code_.go(code_.done);
    code_.begin(unchanged);
  }

  Value known_place(Value place) {
    Value known = code_.load(place, 0, 4);
    code_.go_if(Test::equal, known, code_.number(0), code_.call);
    return known;
  }

  // Also gives the number of the pair. The rotation makes that too large if eight bytes are not aligned.
  std::pair<Value, Value> records_of(Value address, std::size_t size, std::size_t pairs) {
    Value pair =
        with(size == 8 ? Operator::rotate_right : Operator::shift_right,
             code_.compute(Operator::subtract, address, field(offsetof(QuickTests, first))), 3);
    code_.go_if(Test::not_below, pair, field(pairs), code_.call);
    Value records =
        code_.compute(Operator::add, field(offsetof(QuickTests, records)),
                      with(Operator::shift_left, pair, std::countr_zero(kRecordsOfWord)));
    if (size == 8) return {pair, records};
    Value odd = with(Operator::shift_left, with(Operator::only_bits, address, 4),
                     std::countr_zero(kToOddRecords / 4));
    return {pair, code_.compute(Operator::add, records, odd)};
  }

  Code& code_;
  Value tests_;
};

}  // namespace mapsan::rebuilt
