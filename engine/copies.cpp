#include "engine/copies.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "checks/access/checks.h"
#include "checks/advice/needless.h"
#include "checks/elements.h"
#include "engine/dispatch.h"
#include "shadow/caps.h"

namespace mapsan::copies {
namespace {

using Clock = std::chrono::steady_clock;
using Bytes = std::span<const std::byte>;

// Reads either side of a mapping piece by piece. The runtime is about to use the same bytes, so unless pages
// may be closed they are read in place.
class Pieces {
 public:
  Pieces(Dispatch& dispatch, const Mapping& mapping, HostRange range)
      : dispatch_(dispatch),
        mapping_(mapping),
        range_(range.intersection(mapping.storage())),
        in_place_(!pages::are_in_use()) {}

  // Returns false if some piece could not be read. The side that is not wanted is empty.
  template <typename Visit>
  bool each(bool wants_host, bool wants_device, const Visit& visit) {
    const bool is_here = dispatch_.state.devices.is_in_process(mapping_.device_number);
    if (wants_device && !mapping_.device) return false;
    if (wants_device && !is_here) {
      dispatch_.bytes.want(mapping_, range_);
      dispatch_.fetch();
    }
    for (const HostRange whole : Comparer::pieces(mapping_, range_)) {
      const HostRange piece = whole.intersection(range_);
      Bytes host = wants_host
                       ? Bytes(static_cast<const std::byte*>(piece.begin.pointer()), piece.size)
                       : Bytes();
      Bytes device =
          wants_device
              ? Bytes(static_cast<const std::byte*>(mapping_.on_device(piece.begin).pointer()),
                      piece.size)
              : Bytes();
      if (wants_host && !in_place_) {
        host_.resize(piece.size);
        if (!dispatch_.bytes.read_host(piece.begin, host_)) return false;
        host = host_;
      }
      if (wants_device && (!in_place_ || !is_here || mapping_.origin != Origin::clause)) {
        device_.resize(piece.size);
        if (!dispatch_.bytes.read_device(mapping_, piece.begin, device_)) return false;
        device = device_;
      }
      visit(piece, host, device);
    }
    return true;
  }

  std::optional<std::uint64_t> hash(bool of_host) {
    std::uint64_t hash = 0;
    const bool read = each(of_host, !of_host, [&](HostRange /*piece*/, Bytes host, Bytes device) {
      hash = hashed(hash, of_host ? host : device);
    });
    return read ? std::optional(hash) : std::nullopt;
  }

  static std::uint64_t hashed(std::uint64_t before, Bytes bytes) {
    const std::array both{before, XXH3_64bits(bytes.data(), bytes.size())};
    return XXH3_64bits(both.data(), sizeof both);
  }

 private:
  Dispatch& dispatch_;
  const Mapping& mapping_;
  HostRange range_;
  bool in_place_;
  std::vector<std::byte> host_;
  std::vector<std::byte> device_;
};

// Adds the blocks in which the two sides differ, without their equal ends.
void add_differences(HostRange piece, Bytes host, Bytes device, std::vector<HostRange>& runs) {
  constexpr std::size_t kBlock = 512;
  for (std::size_t offset = 0; offset < piece.size; offset += kBlock) {
    const std::size_t size = std::min(kBlock, piece.size - offset);
    if (std::memcmp(&host[offset], &device[offset], size) == 0) continue;
    const Bytes one = host.subspan(offset, size);
    const Bytes other = device.subspan(offset, size);
    const auto before = std::ranges::mismatch(one, other).in1 - one.begin();
    const auto after = std::mismatch(one.rbegin(), one.rend(), other.rbegin()).first - one.rbegin();
    const HostRange run =
        HostRange::between(piece.begin + offset + before, piece.begin + offset + size - after);
    if (runs.empty() || run.begin - runs.back().end() >= kBlock) runs.push_back(run);
    runs.back() = runs.back().hull(run);
  }
}

bool sees_all_accesses(const Dispatch& dispatch, const ConstructRun& run) {
  return dispatch.state.exact.is_on() && run.is_rebuilt && run.runs_here;
}

class Judge {
 public:
  Judge(Dispatch& dispatch, ConstructRun& run)
      : dispatch_(dispatch), run_(run), ledger_(dispatch.model.ledger) {}

  // A copy between two sides that both exist.
  void compare(const Step& step, const Account& account) {
    const Mapping& mapping = *step.mapping;
    const bool sends = step.copy == Copy::to_device;
    // The record of words does not follow a kernel's stores to what that kernel copies back.
    const bool may_be_written =
        run_.kernel_ended && !(run_.has_seen_uses && ledger_.known_hash(mapping));
    std::vector<HostRange> differing;
    std::uint64_t hash = 0;
    const bool read = Pieces(dispatch_, mapping, step.range)
                          .each(true, true, [&](HostRange piece, Bytes host, Bytes device) {
                            add_differences(piece, host, device, differing);
                            hash = Pieces::hashed(hash, sends ? host : device);
                          });
    const bool is_whole = read && step.range.contains(mapping.storage());
    ledger_.note_hash(mapping, is_whole ? std::optional(hash) : std::nullopt);
    if (!sends) ledger_.note_fetched(mapping, account, read && differing.empty());
    if (!read) return;
    const bool is_repeated = ledger_.note_contents(mapping.device_number, hash);
    const std::size_t size = step.range.intersection(mapping.storage()).size;
    const std::size_t spare = differing.empty() ? size : bytes_to_spare(size, differing);
    if (spare == 0) return brings_news(step, account, is_repeated);
    // This copy is needless only as long as an earlier one has brought the host its values.
    stop_awaiting_read(dispatch_, step.range, true);
    if (differing.empty()) {
      if (!may_be_written && has_no_store(mapping, step.range))
        charges.push_back({account, Figure::proven, size});
      return charges.push_back({account, Figure::already_there, size});
    }
    dispatch_.state.sink.charge({account, Figure::mostly_there, spare}, [&] {
      return describe_sections(dispatch_.facts, Mapped(mapping), differing);
    });
  }

  // The first copy to a new device copy.
  void fill(const Step& step, const Account& account) {
    const Mapping& mapping = *step.mapping;
    const std::optional<std::uint64_t> hash = Pieces(dispatch_, mapping, step.range).hash(true);
    const bool is_whole = step.range.contains(mapping.storage());
    ledger_.note_hash(mapping, is_whole ? hash : std::nullopt);
    if (!hash) return;
    const bool is_repeated = ledger_.note_contents(mapping.device_number, *hash);
    if (!is_whole || hash != ledger_.left_on_device(mapping))
      return brings_news(step, account, is_repeated);
    stop_awaiting_read(dispatch_, step.range, true);
    charges.push_back({account, Figure::unmapped_too_early, mapping.storage().size});
  }

  void remove(const Mapping& mapping, bool can_compare) {
    std::optional<std::uint64_t> hash = ledger_.known_hash(mapping);
    // Only storage that was sent once is likely to be sent again.
    if (!hash && can_compare && ledger_.was_filled(mapping))
      hash = Pieces(dispatch_, mapping, mapping.storage()).hash(false);
    ledger_.note_left(mapping, hash);
    ledger_.note_removed(mapping, charges);
  }

  Charges charges;

 private:
  // Otherwise a store may have written the same values by chance.
  [[nodiscard]] bool has_no_store(const Mapping& mapping, HostRange range) const {
    bool is_equal = sees_all_accesses(dispatch_, run_) && mapping.origin == Origin::clause;
    if (!is_equal) return false;
    dispatch_.model.words->states.for_each_run(
        any_side(range.intersection(mapping.storage())),
        [&](AnyRange /*run*/, WordState state) { is_equal &= state.value() == Value::equal; });
    return is_equal;
  }

  void brings_news(const Step& step, const Account& account, bool is_repeated) {
    const Mapping& mapping = *step.mapping;
    const HostRange range = step.range.intersection(mapping.storage());
    if (is_repeated) charges.push_back({account, Figure::repeated, range.size});
    if (step.copy == Copy::to_host)
      return run_.fetched.push_back({account, Mapped(mapping), range});
    // Any kernel may use a declare-target variable.
    if (mapping.origin == Origin::clause) ledger_.note_sent(account, mapping, range, charges);
    stop_awaiting_read(dispatch_, range, true);
  }

  Dispatch& dispatch_;
  ConstructRun& run_;
  CopyLedger& ledger_;
};

// The two sides of a struct with pointers differ by design.
bool holds_plain_data(const Plan& plan, const Mapping& mapping) {
  return !mapping.descriptor && !mapping.attachments && !mapping.doubt.about_contents() &&
         !mapping.storage_released() && !plan.shares(mapping) &&
         !(mapping.lifetime && mapping.lifetime->device_freed);
}

// The program did not write them, and cannot leave them out.
bool is_compilers_own(const Step& step) { return step.on_pointer || step.item->descriptor; }

AnyRange device_copy_of(const Mapping& mapping) {
  const HostRange storage = mapping.storage();
  return {AnyAddress(mapping.on_device(storage.begin).value()), storage.size};
}

bool is_all_stored_to(const Words& words, AnyRange copy) {
  bool all = true;
  words.states.for_each_run(
      copy, [&](AnyRange /*run*/, WordState state) { all &= state.value() == Value::current; });
  return all;
}

// A deep copy by hand stores the device address of one mapping in another.
void find_stored_addresses(Dispatch& dispatch, const Plan& kernel) {
  CopyLedger& ledger = dispatch.model.ledger;
  std::vector<const Mapping*> given;
  for (const Mapping* each : kernel.mappings()) {
    if (each->device && ledger.note_given(*each, kernel.construct.site)) given.push_back(each);
  }
  if (given.empty()) return;
  std::vector<Mapping*> holders = dispatch.model.reachable_by(kernel, {});
  std::erase_if(holders, [&](const Mapping* each) {
    return each->name && each->name->layout && each->name->layout->holds_numbers;
  });
  find_pointer_on_device(dispatch.context, holders, [&](std::uintptr_t value) {
    for (const Mapping* each : given) {
      if (value - each->device.value() < each->host.size) ledger.note_reachable(*each);
    }
    return false;
  });
}

void tell(Dispatch& dispatch, const Charges& charges) {
  for (const Charge& charge : charges) dispatch.state.sink.charge(charge, {});
  if (!std::exchange(dispatch.model.ledger.has_forgotten, false)) return;
  dispatch.results.unchecked.push_back(
      {"whether some copies and mappings repeat earlier ones",
       "mapsan remembers " + caps::number(caps::kRememberedCopies) + " of each at a time"});
}

}  // namespace

void begin(Dispatch& dispatch, ConstructRun& run, bool can_compare) {
  const Plan& plan = run.plan;
  CopyLedger& ledger = dispatch.model.ledger;
  can_compare &=
      (dispatch.state.contents.are_compared() || dispatch.state.exact.is_on()) && !plan.fatal();
  Judge judge(dispatch, run);
  for (const Step& step : plan.latest()) {
    if (!step.mapping) continue;
    const Mapping& mapping = *step.mapping;
    dispatch.state.copies.note_mapping(mapping);
    if (step.action == Action::create && !is_compilers_own(step))
      ledger.note_mapped(plan, step, judge.charges);
    if (step.item->returns_address) ledger.note_used(mapping);
    if (!step.copies() || step.on_pointer) continue;
    if (is_compilers_own(step)) {
      ledger.note_hash(mapping, {});
      stop_awaiting_read(dispatch, step.range, true);
      continue;
    }
    const Account account =
        account_of(plan, step, step.copy == Copy::to_device ? Direction::to : Direction::from);
    judge.charges.push_back({account, Figure::count, 1});
    judge.charges.push_back({account, Figure::bytes, step.range.size});
    run.copies.emplace_back(account, step.range.size);
    if (!can_compare || !holds_plain_data(plan, mapping)) {
      if (step.copy == Copy::to_host) ledger.note_fetched(mapping, account, false);
      ledger.note_hash(mapping, {});
      stop_awaiting_read(dispatch, step.range, true);
    } else if (plan.steps_on(&mapping).front().action == Action::create &&
               step.phase == Phase::enter) {
      judge.fill(step, account);
    } else {
      judge.compare(step, account);
    }
  }
  for (const Step& step : plan.latest()) {
    if (step.action == Action::remove)
      judge.remove(*step.mapping, can_compare && holds_plain_data(plan, *step.mapping));
  }
  tell(dispatch, judge.charges);
}

// The runtime makes all copies of a construct in one call, so their time is shared out by size.
void end(EngineState& state, ConstructRun& run) {
  if (run.copies.empty()) return;
  const std::chrono::duration<double, std::nano> taken = Clock::now() - run.copies_began;
  double total = 0;
  for (const auto& [account, size] : run.copies) total += static_cast<double>(size);
  for (const auto& [account, size] : std::exchange(run.copies, {})) {
    const double share = static_cast<double>(size) / std::max(total, 1.0);
    state.sink.charge(
        {account, Figure::nanoseconds, static_cast<std::uint64_t>(taken.count() * share)}, {});
  }
}

void kernel_starts(Dispatch& dispatch, ConstructRun& run) {
  if (!pages::are_in_use() || !run.runs_here) return;
  for (const Mapping* mapping : run.plan.mappings()) {
    if (!mapping->device || !dispatch.model.ledger.awaits_read(*mapping) ||
        run.plan.shares(*mapping) || !pages::are_guarded(device_copy_of(*mapping)))
      continue;
    pages::await_read(device_copy_of(*mapping));
    run.awaiting_read.push_back(mapping);
  }
}

void kernel_ends(Dispatch& dispatch, const ConstructRun& run) {
  using enum CopyLedger::Reads;
  CopyLedger& ledger = dispatch.model.ledger;
  Charges charges;
  if (run.has_seen_uses) {
    for (const auto& [mapping, uses] : run.awaited_uses)
      ledger.note_uses(*mapping, uses.get(), !run.plan.steps_on(mapping).empty(), charges);
    return tell(dispatch, charges);
  }
  ledger.note_unseen_kernel();
  if (dispatch.state.copies.globals_have_pointers() ||
      dispatch.model.may_reach_unnamed_mappings(run.plan))
    ledger.note_all_used();
  if (run.runs_here) find_stored_addresses(dispatch, run.plan);
  for (const Mapping* mapping : run.plan.mappings()) {
    const bool is_unread = std::ranges::count(run.awaiting_read, mapping) > 0 &&
                           pages::end_awaiting_read(device_copy_of(*mapping));
    const bool is_overwritten =
        is_unread && is_all_stored_to(*dispatch.model.words, device_copy_of(*mapping));
    ledger.note_kernel(*mapping,
                       is_overwritten ? none_before_overwriting
                       : is_unread    ? none
                                      : some_or_unknown,
                       charges);
  }
  tell(dispatch, charges);
}

void construct_ends(Dispatch& dispatch, const ConstructRun& run) {
  if (!pages::are_in_use() || run.plan.construct.is_nowait) return;
  for (const Fetched& each : run.fetched) {
    stop_awaiting_read(dispatch, each.range, false);
    pages::allow(any_side(each.range));
    if (!pages::are_guarded(any_side(each.range))) continue;
    pages::await_read(any_side(each.range));
    dispatch.state.copies.unread.insert_or_assign(each.range.begin, each);
  }
}

void stop_awaiting_read(Dispatch& dispatch, HostRange range, bool is_used) {
  std::map<HostAddress, Fetched>& unread = dispatch.state.copies.unread;
  auto next = unread.upper_bound(range.begin);
  if (next != unread.begin() && std::prev(next)->second.range.overlaps(range)) --next;
  for (; next != unread.end() && next->first < range.end(); next = unread.erase(next)) {
    const Fetched& copy = next->second;
    if (pages::end_awaiting_read(any_side(copy.range)) && !is_used && range.contains(copy.range))
      dispatch.state.sink.charge({copy.account, Figure::never_read, copy.range.size}, {});
  }
}

void routine_ends(EngineState& state, const ApiCall& call, std::chrono::nanoseconds taken) {
  const int host = state.tallies.host_device();
  if (call.routine != Routine::copy || call.result != 0 ||
      (call.target.device == host) == (call.source.device == host))
    return;
  const Account account{.site = call.site,
                        .direction = call.target.device == host ? Direction::from : Direction::to,
                        .clause = call.name};
  state.sink.charge({account, Figure::count, 1}, {});
  state.sink.charge({account, Figure::bytes, call.target.size}, {});
  state.sink.charge({account, Figure::nanoseconds, static_cast<std::uint64_t>(taken.count())}, {});
}

void program_ends(Dispatch& dispatch) {
  Charges charges;
  dispatch.model.ledger.close(charges);
  tell(dispatch, charges);
  stop_awaiting_read(dispatch, {HostAddress(), PTRDIFF_MAX}, false);
}

}  // namespace mapsan::copies
