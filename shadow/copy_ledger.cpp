#include "shadow/copy_ledger.h"

#include <algorithm>

#include "shadow/caps.h"
#include "shadow/clause.h"

namespace mapsan {

Account account_of(const Plan& plan, const Step& step, Direction direction) {
  const Item& item = *step.item;
  // The item that spans a struct's members has no name of its own.
  const Name* name = item.heads_struct && !item.name ? (&item)[1].name : item.name;
  const Construct& construct = plan.construct;
  // LLVM ends a data region with the same call as it makes for exit data, but only the former has `to`.
  const Clause clause{
      .is_openacc = is_openacc(construct.site),
      .is_update = step.phase == Phase::update,
      .is_exit_data = construct.kind == ConstructKind::exit_data && !construct.holds && !item.to,
      .always = item.always,
      .to = item.to,
      .from = item.from};
  return {construct.site, name, item.argument, direction, name_of(clause)};
}

CopyLedger::Storage CopyLedger::storage_of(const Mapping& mapping) {
  return {mapping.device_number, mapping.storage().begin.value(), mapping.storage().size};
}

template <typename Table>
void CopyLedger::make_room(Table& table) {
  if (table.size() < caps::kRememberedCopies) return;
  table.clear();
  has_forgotten = true;
}

void CopyLedger::note_mapped(const Plan& plan, const Step& step, Charges& charges) {
  const Mapping& mapping = *step.mapping;
  const Account account = account_of(plan, step, Direction::allocation);
  const std::size_t size = mapping.storage().size;
  charges.push_back({account, Figure::count, 1});
  charges.push_back({account, Figure::bytes, size});
  make_room(mapped_before_);
  Open& open = open_[&mapping] = {};
  if (mapped_before_.try_emplace(storage_of(mapping)).second) {
    open.allocation = {account, mapping.storage(), reaching_kernels_, unseen_kernels_};
  } else {
    charges.push_back({account, Figure::mapped_again, size});
  }
}

void CopyLedger::charge_unused(const Sent& sent, Charges& charges) const {
  if (sent.reaching_kernels != reaching_kernels_) return;
  charges.push_back(
      {sent.account, sent.was_passed_over ? Figure::never_read : Figure::unused, sent.range.size});
  if (sent.unseen_kernels == unseen_kernels_)
    charges.push_back({sent.account, Figure::proven, sent.range.size});
}

void CopyLedger::close(const Open& open, Charges& charges) const {
  if (open.allocation) charge_unused(*open.allocation, charges);
  for (const Sent& sent : open.sent) charge_unused(sent, charges);
}

void CopyLedger::note_removed(const Mapping& mapping, Charges& charges) {
  const auto found = open_.find(&mapping);
  if (found == open_.end()) return;
  if (!mapping.address_given) close(found->second, charges);
  open_.erase(found);
}

void CopyLedger::note_sent(const Account& account, const Mapping& mapping, HostRange range,
                           Charges& charges) {
  if (mapping.address_given || open_[&mapping].is_reachable) return;
  std::vector<Sent>& sent = open_[&mapping].sent;
  std::erase_if(sent, [&](const Sent& earlier) {
    const bool is_overwritten = range.contains(earlier.range);
    if (is_overwritten) charge_unused(earlier, charges);
    return is_overwritten || earlier.reaching_kernels != reaching_kernels_;
  });
  if (sent.size() < caps::kUnusedCopiesOfMapping)
    sent.push_back({account, range, reaching_kernels_, unseen_kernels_});
}

void CopyLedger::note_fetched(const Mapping& mapping, const Account& account,
                              bool changes_nothing) {
  const auto found = open_.find(&mapping);
  if (found == open_.end()) return;
  if (!changes_nothing) found->second.allocation.reset();
  std::erase_if(found->second.sent, [&](const Sent& each) {
    return !changes_nothing || each.account.clause != account.clause ||
           each.account.argument != account.argument;
  });
}

void CopyLedger::note_used(const Mapping& mapping) {
  if (const auto found = open_.find(&mapping); found != open_.end()) found->second.note_used();
}

void CopyLedger::note_reachable(const Mapping& mapping) {
  open_[&mapping].is_reachable = true;
  note_used(mapping);
}

bool CopyLedger::note_given(const Mapping& mapping, const Site* kernel) {
  std::vector<const Site*>& kernels = open_[&mapping].given_to;
  return std::ranges::count(kernels, kernel) == 0 && (kernels.push_back(kernel), true);
}

bool CopyLedger::awaits_use(const Mapping& mapping) const {
  const auto found = open_.find(&mapping);
  return found != open_.end() &&
         (found->second.allocation || !found->second.sent.empty() || found->second.hash);
}

void CopyLedger::note_uses(const Mapping& mapping, const KernelUses* uses, bool is_named,
                           Charges& charges) {
  Open& open = open_[&mapping];
  if (is_named || uses) open.allocation.reset();
  if (uses && (uses->written.any() || uses->updated.any())) open.hash.reset();
  for (Sent& sent : open.sent) sent.was_passed_over |= is_named || uses;
  std::erase_if(open.sent, [&](const Sent& sent) {
    if (!uses) return false;
    if (uses->read.any_in(sent.range) || uses->updated.any_in(sent.range)) return true;
    const bool is_overwritten = uses->written.covers(sent.range);
    if (is_overwritten) charge_unused(sent, charges);
    return is_overwritten;
  });
}

bool CopyLedger::awaits_read(const Mapping& mapping) const {
  const auto found = open_.find(&mapping);
  return found != open_.end() && found->second.sent.size() == 1 &&
         found->second.sent.front().range.contains(mapping.storage()) &&
         found->second.sent.front().reaching_kernels == reaching_kernels_;
}

void CopyLedger::note_kernel(const Mapping& mapping, Reads reads, Charges& charges) {
  if (reads == Reads::some_or_unknown || !awaits_read(mapping)) return note_used(mapping);
  Open& open = open_[&mapping];
  Sent sent = open.sent.front();
  sent.was_passed_over = true;
  open.note_used();
  if (reads == Reads::none) return open.sent.push_back(sent);
  charge_unused(sent, charges);
}

std::optional<std::uint64_t> CopyLedger::left_on_device(const Mapping& mapping) const {
  const auto found = mapped_before_.find(storage_of(mapping));
  return found == mapped_before_.end() ? std::nullopt : found->second;
}

void CopyLedger::note_left(const Mapping& mapping, std::optional<std::uint64_t> hash) {
  mapped_before_[storage_of(mapping)] = hash;
}

std::optional<std::uint64_t> CopyLedger::known_hash(const Mapping& mapping) const {
  const auto found = open_.find(&mapping);
  if (found == open_.end() || found->second.hashed_at != reaching_kernels_ ||
      mapping.address_given || found->second.is_reachable)
    return {};
  return found->second.hash;
}

void CopyLedger::note_hash(const Mapping& mapping, std::optional<std::uint64_t> hash) {
  Open& open = open_[&mapping];
  open.hash = hash;
  open.was_filled = true;
  open.hashed_at = reaching_kernels_;
}

bool CopyLedger::was_filled(const Mapping& mapping) const {
  const auto found = open_.find(&mapping);
  return found != open_.end() && found->second.was_filled;
}

bool CopyLedger::note_contents(int device, std::uint64_t hash) {
  make_room(contents_);
  return !contents_.emplace(device, hash).second;
}

void CopyLedger::close(Charges& charges) {
  for (const auto& [mapping, open] : std::exchange(open_, {})) close(open, charges);
}

}  // namespace mapsan
