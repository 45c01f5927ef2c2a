#include "engine/exact/watches.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "observe/pages/closed_pages.h"

namespace mapsan {
namespace {

// The runs of an array that no closed page guards, and whose loads matter.
std::vector<WordStates::Run> unguarded_runs(const Words& words, const Watches::Array& array) {
  std::vector<WordStates::Run> runs;
  for (AnyRange rest{array.place, array.home.size}; !rest.empty();) {
    const AnyRange part = pages::alike_in_guard(rest);
    rest = after(part, rest);
    if (pages::are_guarded({part.begin, 1})) continue;
    words.states.for_each_run({array.home.begin + (part.begin - array.place), part.size},
                              [&](AnyRange run, WordState state) {
                                if (state.load_matters()) runs.push_back({run, state});
                              });
  }
  return runs;
}

// On a byte that has a wrong value, in the first such number from `from` on, unless that is far away.
std::optional<Watch> watch_from(Words& words, const Watches::Array& array, WordStates::Run run,
                                AnyAddress from, bool takes_last_byte) {
  constexpr std::size_t kSearched = 256;
  constexpr std::size_t kOverRead = 64;
  CopyPairs::Cache cache;
  WordAccesses accesses(words, cache, 0);
  for (AnyRange rest = run.range.intersection({from, kSearched}); !rest.empty();) {
    const AnyRange piece = first_piece(rest, sizeof(double));
    rest = after(piece, rest);
    const std::optional<BadBytes> bad = accesses.first_bad(piece, run.state);
    if (!bad) continue;
    const unsigned wrong = ~bad->harmless & ((1U << bad->range.size) - 1);
    const AnyAddress byte =
        bad->range.begin + (takes_last_byte ? std::bit_width(wrong) - 1 : std::countr_zero(wrong));
    const AnyRange around{byte - kOverRead, 2 * kOverRead};
    return Watch{.address = (array.place + (byte - array.home.begin)).value(),
                 .by_kernel = array.by_kernel,
                 .in_libraries =
                     array.home.contains(around) && words.states.first_run(around).range == around,
                 .return_slot = array.frame ? array.frame->slot.value() : 0,
                 .return_address = array.frame ? array.frame->return_address : 0,
                 .bytes = {byte, 1},
                 .state = run.state,
                 .cause = bad->cause};
  }
  return {};
}

// The first byte and, of a longer pointee, two more, in case the kernel starts further in.
std::optional<Watch> watch_on(HostRange pointee, std::size_t rank) {
  if (rank > 2 || (rank > 0 && pointee.size < 64)) return {};
  const AnyAddress byte = any_side(pointee).begin + (rank * (pointee.size - 1) / 2);
  return Watch{.address = byte.value(), .by_kernel = true, .bytes = {byte, 1}};
}

}  // namespace

void Watches::review(Words& words, const Array& array) {
  const std::vector<WordStates::Run> all = unguarded_runs(words, array);
  std::vector<WordStates::Run> runs;
  for (const auto& [run, state] : all) {
    // No store gives unset bytes their value by chance.
    for (const AnyRange part :
         without(run, unwatched_.parts_in(state.is_unset() ? AnyRange() : run)))
      runs.push_back({part, state});
  }
  forget(array.home);
  if (!array.by_kernel) {
    for (const WordStates::Run& run : all) unwatched_.add(run.range);
  }
  if (runs.empty()) return;
  Entry entry{array, ++reviews_};
  const auto last_number = [](AnyRange run) {
    return std::max(run.begin, run.end() - 1 - ((run.end().value() - 1) % sizeof(double)));
  };
  std::size_t total = 0;
  for (const WordStates::Run& run : runs) total += run.range.size;
  static_assert(caps::kWatchedBytesOfArray == 4);
  for (std::size_t skipped : {std::size_t{0}, total - 1, total / 2, total / 4}) {
    const bool is_last = skipped == total - 1;
    const WordStates::Run* run = runs.data();
    for (; skipped >= run->range.size; ++run) skipped -= run->range.size;
    const std::optional<Watch> watch =
        watch_from(words, array, *run, last_number({run->range.begin, skipped + 1}), is_last);
    if (watch && std::ranges::count(entry.watches, *watch) == 0) entry.watches.push_back(*watch);
  }
  for (const Watch& watch : entry.watches) unwatched_.remove(watch.bytes);
  arrays_[array.home.begin] = std::move(entry);
  has_changed_ = true;
}

void Watches::forget(AnyRange storage) {
  unwatched_.remove(storage);
  auto next = arrays_.upper_bound(storage.begin);
  if (next != arrays_.begin() && std::prev(next)->second.array.home.overlaps(storage)) --next;
  std::vector<Entry> remains;
  for (; next != arrays_.end() && next->first < storage.end(); next = arrays_.erase(next)) {
    has_changed_ = true;
    const Entry& old = next->second;
    for (const AnyRange part : without(old.array.home, std::vector{storage})) {
      Entry& rest = remains.emplace_back(old.array, old.serial);
      rest.array.home = part;
      rest.array.place = old.array.place + (part.begin - old.array.home.begin);
      std::ranges::copy_if(old.watches, std::back_inserter(rest.watches),
                           [&](const Watch& each) { return part.contains(each.bytes); });
    }
  }
  for (Entry& rest : remains) arrays_[rest.array.home.begin] = std::move(rest);
}

bool Watches::has_outdated(const Words& words, const CopyPair& pair) const {
  return std::ranges::any_of(placed_, [&](const Watch& each) {
    return each.state.is_stale() && pair.range(each.by_kernel).contains(each.bytes) &&
           words.same_bytes(each.bytes, pair.other_side(each.bytes, each.by_kernel).begin) != 0;
  });
}

void Watches::watch_pointees(std::vector<HostRange> pointees) {
  if (pointees == pointees_) return;
  pointees_ = std::move(pointees);
  has_changed_ = true;
}

void Watches::note_kernels(bool any_runs) {
  must_wake_ = !placed_.empty();
  if (std::exchange(kernel_runs_, any_runs) == any_runs) return;
  // Which side comes first matters only if both want watchpoints.
  const auto is_kernels = [](const auto& each) { return each.second.array.by_kernel; };
  has_changed_ |=
      !arrays_.empty() && (!pointees_.empty() || std::ranges::any_of(arrays_, is_kernels));
}

void Watches::end(Words& words, const WatchHit& hit) {
  end_one(words, hit);
  for (const Watch& other : std::vector(placed_)) {
    if (hit.may_have_reached(other)) end_one(words, {other, {}, true});
  }
}

void Watches::end_one(Words& words, const WatchHit& hit) {
  has_changed_ = true;
  std::erase(placed_, hit.watch);
  std::erase_if(pointees_,
                [&](HostRange each) { return any_side(each).contains(hit.watch.bytes); });
  const auto after_it = arrays_.upper_bound(hit.watch.bytes.begin);
  if (after_it == arrays_.begin()) return;
  Entry& entry = std::prev(after_it)->second;
  auto* const ended = std::ranges::find(entry.watches, hit.watch);
  if (ended == entry.watches.end()) return;
  entry.watches.erase(ended);
  if (!hit.may_have_stored) return;
  CopyPairs::Cache cache;
  WordAccesses accesses(words, cache, 0);
  for (const auto& [run, state] : unguarded_runs(words, entry.array)) {
    for (const AnyRange part : without(run, watched_in(run))) {
      for (AnyRange rest = part; !rest.empty();) {
        const AnyRange piece = first_piece(rest, WordStates::kWord);
        rest = after(piece, rest);
        // A comparison finds the others.
        if (accesses.is_unchanged(piece, state)) accesses.doubt(piece);
      }
    }
  }
  drop_unplaced(entry);
}

void Watches::drop_unplaced(Entry& entry) {
  const auto all = entry.watches;
  entry.watches.clear();
  for (const Watch& each : all) {
    if (std::ranges::count(placed_, each) > 0) {
      entry.watches.push_back(each);
    } else if (!each.by_kernel) {
      unwatched_.add(each.bytes);
    }
  }
}

std::vector<AnyRange> Watches::watched_in(AnyRange range) const {
  std::vector<AnyRange> watched;
  for (const Watch& watch : placed_) {
    if (watch.state.load_matters() && range.contains(watch.bytes)) watched.push_back(watch.bytes);
  }
  return watched;
}

std::vector<Watch> Watches::in_order() const {
  std::vector<const Entry*> entries;
  entries.reserve(arrays_.size());
  for (const auto& [begin, entry] : arrays_) entries.push_back(&entry);
  std::ranges::sort(entries, std::greater(), [](const Entry* each) {
    return std::pair(each->array.is_urgent, each->serial);
  });
  std::vector<Watch> watches;
  for (const bool by_kernel : {kernel_runs_, !kernel_runs_}) {
    for (std::size_t rank = 0; rank < caps::kWatchedBytesOfArray; ++rank) {
      for (const Entry* each : entries) {
        if (each->array.by_kernel == by_kernel && rank < each->watches.size())
          watches.push_back(each->watches[rank]);
      }
      for (const HostRange pointee : pointees_) {
        if (const std::optional<Watch> watch = by_kernel ? watch_on(pointee, rank) : std::nullopt)
          watches.push_back(*watch);
      }
    }
  }
  return watches;
}

void Watches::place(Watchpoints& watchpoints, Results& results) {
  if (std::exchange(must_wake_, false)) watchpoints.wake(kernel_runs_);
  if (!std::exchange(has_changed_, false)) return;
  placed_ = in_order();
  placed_.resize(std::min(placed_.size(), caps::kWatchpoints));
  const bool has_arrays = !arrays_.empty() || !unwatched_.empty();
  for (auto& [begin, entry] : arrays_) {
    if (!kernel_runs_ && !entry.array.by_kernel) drop_unplaced(entry);
  }
  std::erase_if(arrays_, [](const auto& each) { return each.second.watches.empty(); });
  const bool is_wanted = !placed_.empty();
  if (refusal_ == 0) refusal_ = watchpoints.set(placed_);
  if (refusal_ != 0 && !std::exchange(placed_, {}).empty()) watchpoints.set({});
  const std::string what =
      "on the stack, in small or declare target variables and at the ends of others";
  if (refusal_ != 0 && is_wanted) {
    const std::string why = std::string("the system refuses hardware watchpoints: ") +
                            std::strerror(refusal_) +
                            "; a program rebuilt with mapsan flags needs none";
    results.unchecked.push_back(
        !has_arrays ? Unchecked{"whether kernels follow the host pointers that they get", why}
                    : missed_part_of_run("reads of stale data " + what, why));
  } else if (has_arrays) {
    results.unchecked.push_back({"some reads of stale data " + what,
                                 "mapsan watches " + caps::number(caps::kWatchpoints) +
                                     " of those bytes at a time, unless the program is rebuilt"});
  }
}

}  // namespace mapsan
