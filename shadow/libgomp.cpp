// How libgomp counts. For OpenMP: once for each construct, however many items find a mapping, and with one
// count for the members of a struct that were mapped together. For OpenACC: once for each item, and
// exit data takes back only what enter data has counted.
#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "shadow/counting.h"

namespace mapsan {
namespace {

using Mappings = absl::InlinedVector<Mapping*, 4>;

Mappings sharing_count(const MappingTable& table, Mapping& mapping) {
  if (!mapping.members.siblings || mapping.has_own_count) return {&mapping};
  Mappings found;
  for (Mapping* other : table.overlapping(*mapping.members.siblings)) {
    if (other->members.siblings == mapping.members.siblings) found.push_back(other);
  }
  return found;
}

// An empty section finds the mapping at its address. An array of no elements finds only one that
// begins before it.
Hit find(const MappingTable& table, const Item& item) {
  if (!item.range.empty()) return table.find(item.range, false);
  Mapping* mapping = table.find({item.range.begin, 1}, false).mapping;
  const bool found = mapping && (item.empty_section || mapping->host.begin < item.range.begin);
  return found ? Hit{mapping, true} : Hit{};
}

// What entering and leaving have in common.
class Pass {
 protected:
  Pass(const Environment& environment, MappingTable& table, Plan& plan)
      : environment_(environment), table_(table), plan_(plan) {}

  [[nodiscard]] bool openacc() const { return is_openacc(plan_.construct.site); }

  // Returns false if the count stays as it is.
  bool change_count(Mapping& mapping, std::uint32_t count) {
    const void* key = mapping.members.siblings && !mapping.has_own_count
                          ? mapping.members.siblings.get()
                          : static_cast<const void*>(&mapping);
    if (mapping.counts.infinite() || std::ranges::find(changed_, key) != changed_.end())
      return false;
    if (!openacc()) changed_.push_back(key);
    for (Mapping* each : sharing_count(table_, mapping)) each->counts.dynamic = count;
    return true;
  }

  void detach(const Item& item) {
    const Mapping* holder = table_.find({item.pointer.begin, 1}, false).mapping;
    if (holder && holder->still_attached) holder->still_attached->erase(item.pointer.begin);
  }

  // Of several mappings under one item, the shape of the runtime's tree decides which it finds.
  void doubt_choice(const Hit& hit, HostRange range) {
    if (!hit.mapping || hit.contained) return;
    const std::vector<Mapping*> all = table_.overlapping(range);
    const auto& siblings = hit.mapping->members.siblings;
    const auto same_count = [&](const Mapping* other) {
      return other == hit.mapping ||
             (siblings && !other->has_own_count && other->members.siblings == siblings);
    };
    if (std::ranges::all_of(all, same_count)) return;
    for (Mapping* each : all) each->doubt.add(Doubt::Reason::runtime_chose);
  }

  void record(Step step) {
    if (step.mapping) step.after = step.mapping->counts;
    plan_.steps.push_back(step);
  }

  const Environment& environment_;
  MappingTable& table_;
  Plan& plan_;

 private:
  absl::InlinedVector<const void*, 12> changed_;
};

class GompEnter : Pass {
 public:
  GompEnter(const Environment& environment, MappingTable& table, Plan& plan)
      : Pass(environment, table, plan) {}

  void run() {
    for (const Item& item : plan_.construct.items) {
      if (item.first_sibling) begin_struct(item);
      if (item.attach) {
        attach(item);
      } else if (item.maps() && environment_.unified_shared_memory) {
        record({.item = &item, .range = item.range, .action = Action::share});
      } else if (item.returns_address) {
        translate(item);
      } else if (item.maps()) {
        enter(item);
      }
      if (plan_.fatal() && !environment_.simulated) return;
    }
  }

 private:
  // The struct is looked up from its first byte, not from its first mapped member.
  void begin_struct(const Item& first) {
    HostRange span = first.range;
    const auto& items = plan_.construct.items;
    for (const Item& next : std::span(&first + 1, items.data() + items.size())) {
      if (!next.sibling || next.first_sibling) break;
      span = span.hull(next.range);
    }
    present_part_ = table_.find(HostRange::between(first.base, span.end()), false).mapping;
    siblings_ = std::make_shared<const HostRange>(span);
  }

  [[nodiscard]] bool may_be_partly_present(const Item& item) const {
    return item.implicit && !openacc();
  }

  // A kernel looks all of its items up before it creates anything. Only an implicit item can
  // survive meeting more than one mapping.
  [[nodiscard]] Hit prefer_older(const Hit& hit, const Item& item) const {
    if (!may_be_partly_present(item) || !hit.mapping || hit.contained) return hit;
    for (Mapping* mapping : table_.overlapping(item.range)) {
      if (!is_new(mapping)) return {mapping, false};
    }
    return hit;
  }

  [[nodiscard]] bool is_new(const Mapping* mapping) const {
    return std::ranges::any_of(plan_.steps, [&](const Step& step) {
      return step.action == Action::create && step.mapping == mapping;
    });
  }

  // Members that are present must be as far from each other on the device as on the host.
  [[nodiscard]] bool lies_apart(const Mapping& member) const {
    return present_part_ && present_part_->certain() && member.certain() && present_part_->device &&
           member.device && present_part_->on_device(member.host.begin) != member.device &&
           !environment_.simulated;
  }

  void enter(const Item& item) {
    Step step{.item = &item, .range = item.range};
    const Hit hit = prefer_older(find(table_, item), item);
    // That is decided before the construct has created anything.
    if (item.if_present && (!hit.mapping || is_new(hit.mapping))) return;
    if (item.first_sibling && hit.mapping) present_part_ = hit.mapping;
    if (hit.mapping && !(item.sibling && lies_apart(*hit.mapping))) {
      retain(step, hit);
    } else if (item.present && !hit.mapping) {
      step.fatal = !item.range.empty() || !table_.has_empty_entry(item.range.begin);
    } else if (item.sibling && present_part_ && present_part_->certain() &&
               !environment_.simulated) {
      step.mapping = present_part_;
      step.before = present_part_->counts;
      step.action = Action::overlap;
      step.fatal = true;
    } else if (item.descriptor && (environment_.simulated ||
                                   (environment_.is_virtual && item.pointer == item.range))) {
      // What gfortran would leak of these is not the program's fault.
      return;
    } else if (!item.range.empty()) {
      create(step);
    } else if (plan_.construct.kind == ConstructKind::enter_data) {
      table_.note_empty(item.range.begin, !item.empty_section || environment_.simulated);
    }
    const Construct& construct = plan_.construct;
    if (openacc() && step.counted && construct.kind == ConstructKind::enter_data &&
        !construct.opens_region && !item.is_added)
      ++step.mapping->entered;
    record(step);
  }

  void retain(Step& step, const Hit& hit) {
    const Item& item = *step.item;
    Mapping& mapping = *hit.mapping;
    step.mapping = &mapping;
    step.before = mapping.counts;
    const bool covers = may_be_partly_present(item) && item.range.contains(mapping.host);
    const bool may_be_gone =
        !mapping.certain() ||
        (mapping.users > 0 && mapping.counts.total() <= mapping.pending_increments);
    step.fatal = !hit.contained && !covers && !may_be_gone;
    step.action = step.fatal ? Action::overlap : Action::retain;
    if (step.fatal && !environment_.simulated) return;
    if (covers) step.range = mapping.host;
    step.counted = change_count(mapping, mapping.counts.dynamic + 1);
    if (item.to && !item.range.empty() && !step.fatal)
      step.copy = item.always ? Copy::to_device : Copy::skipped_already_present;
  }

  void create(Step& step) {
    const Item& item = *step.item;
    auto mapping = std::make_unique<Mapping>();
    mapping->host = item.range;
    mapping->base = item.base;
    mapping->site = plan_.construct.site;
    mapping->name = item.name;
    mapping->item_number = static_cast<int>(item.argument) + 1;
    mapping->counts.dynamic = 1;
    mapping->descriptor = item.descriptor;
    mapping->is_prefix = item.is_prefix;
    mapping->is_by_allocation = item.is_added && plan_.construct.kind == ConstructKind::enter_data;
    // GCC 12 maps the pointer to a dummy argument on entry, and forgets it on exit.
    if (item.descriptor && !item.to && !item.sibling) mapping->origin = Origin::pointer;
    mapping->members = members_of(item, plan_.construct);
    if (item.sibling) mapping->members.siblings = siblings_;
    mapping->has_own_count = openacc();
    step.mapping = &table_.insert(std::move(mapping));
    step.action = Action::create;
    step.counted = true;
    change_count(*step.mapping, 1);
    if (item.to) step.copy = Copy::to_device;
  }

  // The address just past a mapping is translated too. Nothing is counted.
  void translate(const Item& item) {
    Step step{.item = &item, .range = item.range};
    step.mapping = table_.find({item.range.begin, 1}, false).mapping;
    if (!step.mapping) step.mapping = table_.find({item.range.begin - 1, 1}, false).mapping;
    if (step.mapping) {
      step.before = step.mapping->counts;
      step.action = Action::update;
    }
    step.fatal = !step.mapping && !item.if_present && !table_.has_empty_entry(item.range.begin);
    record(step);
  }

  void attach(const Item& item) {
    Mapping* holder = table_.find({item.pointer.begin, 1}, false).mapping;
    if (!holder) return;
    holder->attach(item.pointer);
    holder->counts_attachments |= item.counted_attach;
    if (openacc() && item.counted_attach) {
      if (!holder->still_attached)
        holder->still_attached = std::make_unique<absl::btree_set<HostAddress>>();
      holder->still_attached->insert(item.pointer.begin);
    }
    record({.item = &item,
            .mapping = holder,
            .range = item.pointer,
            .before = holder->counts,
            .action = Action::attach,
            .on_pointer = true});
  }

  Mapping* present_part_ = nullptr;
  std::shared_ptr<const HostRange> siblings_;
};

class GompExit : Pass {
 public:
  GompExit(const Environment& environment, MappingTable& table, Plan& plan)
      : Pass(environment, table, plan) {}

  void look_up_items() {
    for (const Item& item : plan_.construct.items) {
      if (item.detaches) detach(item);
      if (!item.maps()) continue;
      const Hit hit = find(table_, item);
      if (hit.mapping && openacc()) {
        exit_data(item, hit);
        if (plan_.fatal() && !environment_.simulated) return;
      } else if (hit.mapping) {
        doubt_choice(hit, item.range);
        const bool whole = item.from && hit.mapping->counts_attachments;
        release(item, *hit.mapping, whole ? hit.mapping->host : item.range);
      } else if (environment_.unified_shared_memory) {
        record({.item = &item, .range = item.range, .phase = Phase::exit, .action = Action::share});
      } else {
        const bool wants_copy = item.from && !item.range.empty();
        record({.item = &item,
                .range = item.range,
                .phase = Phase::exit,
                .copy = wants_copy ? Copy::skipped_not_found : Copy::not_asked});
      }
    }
    remove_released();
  }

  // A mapping that was deleted inside the region is not released, nor is its successor.
  void give_back(std::span<const Hold> holds) {
    for (const Item& item : plan_.construct.items) {
      if (item.counted_attach) detach(item);
    }
    for (const Hold& hold : holds) {
      Mapping* mapping = table_.starting_at(hold.begin);
      const Item& item = plan_.construct.items[hold.item];
      if (mapping && mapping->serial == hold.serial)
        release(item, *mapping,
                item.range.empty() ? item.range : item.range.intersection(mapping->host));
    }
    remove_released();
  }

 private:
  // OpenACC's. A mapping goes at once, so that the next item finds it absent.
  void exit_data(const Item& item, const Hit& hit) {
    Mapping& mapping = *hit.mapping;
    if (!hit.contained && !item.descriptor) {
      return record({.item = &item,
                     .mapping = &mapping,
                     .range = item.range,
                     .before = mapping.counts,
                     .phase = Phase::exit,
                     .action = Action::overlap,
                     .fatal = mapping.certain()});
    }
    const std::uint32_t taken = item.deletes ? mapping.entered : std::min(mapping.entered, 1U);
    mapping.entered -= taken;
    release(item, mapping, item.range, taken);
    remove_released();
  }

  void release(const Item& item, Mapping& mapping, HostRange range) {
    release(item, mapping, range, item.deletes ? mapping.counts.dynamic : 1);
  }

  void release(const Item& item, Mapping& mapping, HostRange range, std::uint32_t references) {
    Step step{.item = &item,
              .mapping = &mapping,
              .range = range,
              .before = mapping.counts,
              .phase = Phase::exit,
              .action = Action::release};
    const std::uint32_t count = mapping.counts.dynamic;
    // OpenMP has taken a reference that this region was counting on.
    if (openacc() && count == 0) return;
    step.counted = (references > 0 || !openacc()) &&
                   change_count(mapping, count - std::min(count, references));
    const bool last = mapping.counts.dynamic == 0;
    if (item.from && !range.empty())
      step.copy = last || item.always ? Copy::to_host : Copy::skipped_still_referenced;
    if (last && step.counted) released_.emplace_back(&item, &mapping);
    record(step);
  }

  void remove_released() {
    for (const auto& [item, released] : std::exchange(released_, {})) {
      for (Mapping* mapping : sharing_count(table_, *released)) {
        table_.remove(*mapping);
        record({.item = item,
                .mapping = mapping,
                .range = mapping->host,
                .phase = Phase::exit,
                .action = Action::remove});
      }
    }
  }

  absl::InlinedVector<std::pair<const Item*, Mapping*>, 12> released_;
};

}  // namespace

std::vector<Hold> holds_of(const Plan& plan) {
  std::vector<Hold> holds;
  for (const Step& step : plan.steps) {
    if (step.action != Action::create && step.action != Action::retain &&
        step.action != Action::overlap)
      continue;
    holds.push_back({static_cast<std::size_t>(step.item - plan.construct.items.data()),
                     step.mapping->host.begin, step.mapping->serial});
  }
  return holds;
}

void gomp_enter(const Environment& environment, MappingTable& table, Plan& plan) {
  GompEnter(environment, table, plan).run();
}

void gomp_exit(const Environment& environment, MappingTable& table, Plan& plan) {
  GompExit exit(environment, table, plan);
  if (plan.construct.holds) {
    exit.give_back(*plan.construct.holds);
  } else if (plan.construct.kind == ConstructKind::kernel) {
    exit.give_back(holds_of(plan));
  } else {
    exit.look_up_items();
  }
}

}  // namespace mapsan
