#pragma once

#include <optional>

#include "shadow/causes.h"
#include "shadow/copy_pairs.h"
#include "shadow/source.h"
#include "shadow/word_states.h"

namespace mapsan {

// Fills device memory that nothing has written. It is a NaN, and no valid pointer.
constexpr std::uint32_t kPoison = 0xfff5a5a5;

// The byte of the repeated pattern that belongs at an address.
constexpr std::byte poison_at(std::uintptr_t address) {
  return static_cast<std::byte>(kPoison >> (8 * (address % sizeof kPoison)));
}

// What has made a word stale.
struct Store {
  // A return address. 0 if only the changed value has been seen.
  std::uintptr_t pc = 0;
  // The kernel or the transfer, if it was one and that is known.
  const Site* construct = nullptr;
  // For a call of MPI or of the operating system: a string literal.
  const char* routine = nullptr;
};

// Bytes that a load must not use, for one and the same cause.
struct BadBytes {
  AnyRange range;
  WordState state;
  Cause cause = 0;
  // Where the notes on the first byte are, which is where that byte is between kernels.
  AnyAddress home;
  CopyPair* pair = nullptr;
  // Of the first 16 bytes, those that happen to have the right value.
  unsigned harmless = 0;
};

// The one record of which side is current, for each word.
struct Words {
  Words(WordStates::Reserve reserve, WordState* in_one_array)
      : states(reserve, in_one_array),
        stores(*static_cast<Causes*>(reserve(sizeof(Causes)))),
        first_copies(*static_cast<Causes*>(reserve(sizeof(Causes)))) {}

  Cause number_of(const Store& store) {
    return stores.number_of({store.pc + 1, reinterpret_cast<std::uintptr_t>(store.construct),
                             reinterpret_cast<std::uintptr_t>(store.routine)});
  }
  [[nodiscard]] Store store_numbered(Cause number) const {
    const Causes::Key& key = stores.key_of(number);
    if (number == 0) return {};
    return {key[0] - 1, reinterpret_cast<const Site*>(key[1]),
            reinterpret_cast<const char*>(key[2])};
  }

  // For the first copy of bad bytes. `place` is the address of an instruction or of a transfer's site.
  Cause number_of(std::uintptr_t place, const BadBytes& source) {
    return first_copies.number_of({place, (std::uintptr_t{source.cause} << 8) | source.state.bits(),
                                   source.pair ? source.pair->item : 0});
  }
  [[nodiscard]] bool is_of_unset(Cause first_copy) const {
    return WordState::from(static_cast<std::uint8_t>(first_copies.key_of(first_copy)[1]))
        .is_unset();
  }

  // Whether it has copied host bytes of this pair that this store had made stale.
  [[nodiscard]] bool is_copy_from(Cause first_copy, const CopyPair& pair, Cause store) const {
    const Causes::Key& key = first_copies.key_of(first_copy);
    return key[1] == ((std::uintptr_t{store} << 8) | on_host(Value::stale).bits()) &&
           key[2] == pair.item;
  }

  // It may be that of a block which has been freed since.
  [[nodiscard]] bool is_device_address(AnyAddress address) const {
    return AnyRange{first_device_address, device_addresses_used}.contains(address) ||
           states.at(address).on_device();
  }

  // The program's bytes, which are not at their own address while their pages are closed. Where only some of
  // them are elsewhere, it is slow to read them.
  [[nodiscard]] const std::byte* values_at(AnyRange range) const {
    return place_of ? place_of(range) : static_cast<const std::byte*>(range.begin.pointer());
  }
  // A bit for each byte in which the two agree, for up to 16.
  [[nodiscard]] unsigned same_bytes(AnyRange one, AnyAddress other) const {
    const std::byte* first = values_at(one);
    const std::byte* second = values_at({other, one.size});
    unsigned same = 0;
    for (std::size_t index = 0; index < one.size; ++index)
      same |= unsigned{first[index] == second[index]} << index;
    return same;
  }
  // Notes the values that `source` has now as those of the bytes at `home`.
  void keep_values(AnyAddress home, AnyRange source);

  void after_fork_in_child() {
    neighbours_lock.unlock();
    states.after_fork_in_child();
    pairs.after_fork_in_child();
    stores.after_fork_in_child();
    first_copies.after_fork_in_child();
  }

  WordStates states;
  CopyPairs pairs;
  Causes& stores;
  // The accesses and transfers that have copied a word which must not be used.
  Causes& first_copies;
  // Held while a part of a word gets a state with a cause.
  SpinLock neighbours_lock;
  // Device blocks get their addresses from here upwards.
  AnyAddress first_device_address;
  std::atomic<std::size_t> device_addresses_used = 0;
  // The heap block that has an address in it, or an empty range. Safe in a signal handler.
  AnyRange (*block_holding)(AnyAddress address) = [](AnyAddress) { return AnyRange(); };
  std::byte* (*place_of)(AnyRange range) = nullptr;
  // Set if stores to equal words go unseen. Their values are then kept, at the host's address, so that a comparison
  // shows which side has stored.
  bool keeps_equal_values = false;
};

// How the loads and stores of one thread change the record. It reads the values where the program has them,
// and allocates nothing. Each function takes a run: bytes that have one state.
class WordAccesses {
 public:
  // `hint` is for the cache.
  WordAccesses(Words& words, CopyPairs::Cache& cache, std::uintptr_t hint)
      : words_(words), states_(words.states), cache_(cache), hint_(hint) {}

  // Before a store by the side whose bytes these are.
  void store(AnyRange run, WordState state, Cause cause);
  // Before a load. It passes over bytes whose two sides hold the same value, and over those that something
  // unseen has written, and takes note of both.
  std::optional<BadBytes> first_bad(AnyRange run, WordState state);
  // The beginning of any range, as far as it is all fine or all bad for the same reason. It changes nothing.
  AnyRange with_one_reason(AnyRange range);
  // A kernel that stores a device address in a pointer attaches it by hand, and the host's own value stays
  // right. This makes such pointers in any range of the host's current again.
  void keep_hosts_pointers(AnyRange range);
  // A library that has written the same array next to the bytes may have written them too, with the values
  // that they had. Returns whether that is so, and then no longer holds them to be bad.
  bool excuse(const BadBytes& bad);
  // After `store`, for stale host bytes that get their own old `values` back from a copy, as an array section
  // does after a call. Returns whether that is so, and then makes the device's values the newer ones again.
  bool put_back(AnyRange range, Cause first_copy, const std::byte* values, unsigned harmless);
  // After `store`, for bytes that get `values` from bad ones.
  void carry(AnyRange range, WordState copy, Cause first_copy, const std::byte* values,
             unsigned harmless);

  // Something may have stored the old values again in the stale words of the range, so it is no longer known
  // which side is newer. Returns whether there were any.
  bool doubt(AnyRange range);

  // Whether bytes whose loads matter still have the values that they had when that began.
  bool is_unchanged(AnyRange run, WordState state);
  // The other side of `run` has a newer value.
  void make_stale(AnyRange run, AnyAddress home, Cause cause);

  CopyPairs::Found pair_at(AnyAddress address, bool on_device) {
    return words_.pairs.find(address, on_device, cache_, hint_);
  }
  template <typename Visit>
  void for_each_pair(CopyPairs::Found found, bool on_device, const Visit& visit) {
    for (std::size_t skipped = 1; found.pair; ++skipped) {
      visit(*found.pair);
      if (!found.has_more) break;
      found = words_.pairs.find(found.range.begin, on_device, skipped);
    }
  }

 private:
  AnyRange home_of(AnyRange part, bool on_device);
  // Other bytes of the same words keep the causes that they need.
  void set_with_cause(AnyRange bytes, AnyAddress home, WordState state, Cause cause);
  // For the word in which `bytes` begin or end. `home` is that of the edge.
  void keep_causes_of_neighbours(AnyAddress edge, AnyRange bytes, AnyAddress home, WordState state,
                                 Cause cause);
  // The bytes of `within` around these that have the same state, with no others between.
  [[nodiscard]] AnyRange stretch_of(const BadBytes& bad, AnyRange within) const;
  // The bits of the bytes that have the right value, or nothing if all have.
  std::optional<unsigned> harmless_bytes(AnyRange piece, WordState state);

  Words& words_;
  WordStates& states_;
  CopyPairs::Cache& cache_;
  std::uintptr_t hint_;
};

// The beginning of a range, up to the next multiple of `unit`.
inline AnyRange first_piece(AnyRange range, std::size_t unit) {
  return {range.begin, std::min(range.size, unit - (range.begin.value() % unit))};
}

inline AnyRange after(AnyRange piece, AnyRange range) {
  return AnyRange::between(piece.end(), range.end());
}

// The beginning of a range, as far as both it and the same bytes from `other` on stay in one page.
inline AnyRange first_in_pages(AnyRange range, AnyAddress other) {
  constexpr std::size_t kPage = 4096;
  return {range.begin, first_piece({other, first_piece(range, kPage).size}, kPage).size};
}

// What unset bytes hold from this address on, to the end of its page.
const std::byte* poison_from(AnyAddress first);

}  // namespace mapsan
