#include "checks/map/waits.h"

#include <fmt/core.h>

#include <algorithm>

#include "checks/map/conflicts.h"
#include "checks/wording.h"

namespace mapsan {
namespace {

// One of the two constructs in a conflict.
struct Side {
  const Operation& operation;
  const StorageUse& use;
};

std::string_view noun(const StorageUse& use) {
  switch (use.kind) {
    case Use::kernel:
      return "kernel";
    case Use::update_to:
    case Use::update_from:
      return "update";
    default:
      return "construct";
  }
}

std::string nowait(const Site* site) { return in_language(site, "nowait", "async"); }

std::string taskwait(const Site* site) { return in_language(site, "taskwait", "a wait directive"); }

// As in "copies u[0:n] to the device".
std::string deed(const StorageUse& use, std::string_view what) {
  switch (use.kind) {
    case Use::map:
      return fmt::format("maps {}", what);
    case Use::unmap:
      return fmt::format("unmaps {}", what);
    case Use::update_to:
      return fmt::format("copies {} to the device", what);
    case Use::update_from:
      return fmt::format("copies {} to the host", what);
    case Use::kernel:
      break;
  }
  const bool writes = (use.changed && !use.changes_are_mixed && use.changed->any()) ||
                      (use.noted && use.noted->written.any());
  return fmt::format("{} {}", writes ? "changes" : "uses", what);
}

Finding about_use(const Side& side, Rule rule, Severity severity) {
  const Item& item = side.use.item;
  return {.rule = rule,
          .severity = severity,
          .variable = item.name ? item.name->expression : "",
          .item = {static_cast<int>(item.argument) + 1, side.use.range},
          .device = side.operation.device,
          .location = at(side.operation.site),
          .with_stack = false};
}

std::string wait_to_add(const Side& pending, const Side& other) {
  if (is_openacc(pending.operation.site)) {
    return other.operation.is_nowait && is_openacc(other.operation.site)
               ? "put both on the same queue, or give the second a wait clause for the first one's "
                 "queue"
               : "put a wait directive for its queue between the two";
  }
  const Name* name = pending.use.item.name;
  const std::string dependence =
      fmt::format("give both constructs depend(inout: {})",
                  is_variable(name) ? root_variable(name->expression) : "...");
  if (pending.operation.creator != other.operation.creator) {
    return "put taskwait after the nowait construct, in the same task, and make the other task "
           "wait for that one; a taskwait waits only for its own task's children";
  }
  if (other.operation.is_nowait) return dependence + ", or put taskwait between them";
  if (other.use.kind == Use::unmap)
    return "put taskwait before the target exit data, or before the end of the data region";
  return "put taskwait between the two constructs, or " + dependence;
}

Finding missing_wait(const Side& pending, const Side& other, const Conflict& conflict) {
  Finding finding = about_use(pending, Rule::missing_wait, conflict.severity);
  finding.message =
      fmt::format("nothing waits for this {} {}, which {}, before another construct {}",
                  nowait(pending.operation.site), noun(pending.use),
                  deed(pending.use, subject(pending.use.item)), deed(other.use, "it"));
  const std::string_view outcome =
      conflict.kind == Conflict::Kind::extents
          ? "; if both run at once, the two sections collide and the runtime aborts"
          : ", and may run first or at the same time";
  finding.related = {{"does not wait",
                      fmt::format("this {} {}{}", noun(other.use),
                                  deed(other.use, subject(other.use.item)), outcome),
                      at(other.operation.site)}};
  finding.fix = wait_to_add(pending, other);
  return finding;
}

Finding racing_copy(const Side& copier, const Side& writer) {
  Finding finding = about_use(copier, Rule::racing_copy, Severity::warning);
  finding.message = fmt::format(
      "this {}'s copy of {} to the {} can undo what another thread has written", noun(copier.use),
      subject(copier.use.item), copier.use.kind == Use::update_to ? "device" : "host");
  finding.related = {
      {"races with",
       fmt::format("in the other thread or task, this {} {}, and nothing orders the two",
                   noun(writer.use), deed(writer.use, subject(writer.use.item))),
       at(writer.operation.site)}};
  finding.fix =
      "let each thread copy only its own section, or map the array once around the parallel region";
  return finding;
}

std::optional<Conflict> conflict_of(const Side& earlier, const Side& later) {
  if (earlier.operation.device != later.operation.device)
    return conflict_on_host(earlier.use, later.use);
  return conflict_on_device(earlier.use, later.use);
}

// Where the kernel's code cannot be read, a scalar is taken for a counter.
bool may_be_atomic(Program& program, const Side& side) {
  return program.has_atomics(*side.operation.site).value_or(side.use.range.size <= kLongestScalar);
}

bool has_unknown_changes(const StorageUse& use) {
  return use.kind == Use::kernel && use.changes_are_mixed;
}

// Adds the finding, if there is one.
std::optional<Conflict> check_wait(Program& program, const Side& earlier, const Side& later,
                                   Order order, const ThreadHabits& habits, Results& results) {
  std::optional<Conflict> conflict = conflict_of(earlier, later);
  if (!conflict && (has_unknown_changes(earlier.use) || has_unknown_changes(later.use))) {
    results.unchecked.push_back(
        {"races of some kernels with nowait constructs",
         "another construct used the same array while the kernel ran, so it is not known which "
         "of them changed it"});
  }
  // Between threads, the counts of references are not known well enough.
  if (!conflict || (order == Order::unrelated && conflict->kind == Conflict::Kind::presence &&
                    !earlier.use.needs_presence() && !later.use.needs_presence()))
    return {};
  if (conflict->kind == Conflict::Kind::kernels) {
    const bool both_noted = earlier.use.noted && later.use.noted;
    if (!both_noted && may_be_atomic(program, earlier) && may_be_atomic(program, later)) return {};
    // Critical sections may keep the accesses apart.
    if (habits.synchronises) conflict->severity = Severity::warning;
  }
  const bool earlier_is_pending =
      not_awaited_of(earlier.operation, later.operation) == &earlier.operation;
  const Side& pending = earlier_is_pending ? earlier : later;
  if (order == Order::unrelated || pending.operation.may_be_announced)
    conflict->severity = Severity::warning;
  results.add(missing_wait(pending, earlier_is_pending ? later : earlier, *conflict));
  return conflict;
}

bool check_copies(const Side& one, const Side& other, Results& results) {
  const bool same_device = one.operation.device == other.operation.device;
  const bool first = can_undo(one.use, other.use, same_device);
  if (!first && !can_undo(other.use, one.use, same_device)) return false;
  results.add(first ? racing_copy(one, other) : racing_copy(other, one));
  return true;
}

}  // namespace

std::vector<Race> check_races(const Context& context, const Operation& operation,
                              std::span<const Race> known, const ThreadHabits& habits,
                              bool with_racing_copy, Results& results) {
  std::vector<Race> races;
  for (Operation& other : context.model.operations.begun()) {
    const Order order = &other == &operation ? Order::safe : order_of(other, operation);
    // Two that have run at the same time were certainly not kept apart.
    const bool may_be_apart =
        order == Order::unrelated && std::ranges::count(operation.overlapped, other.id) == 0;
    if (order == Order::safe ||
        (may_be_apart &&
         (habits.synchronises || (habits.asks_thread_number && operation.in_parallel_region &&
                                  other.thread == operation.thread))))
      continue;
    for (const StorageUse& own : operation.uses) {
      for (const StorageUse& others : other.uses) {
        const HostRange shared = own.range.intersection(others.range);
        const auto is_same = [&](const Race& race) {
          return race.storage.overlaps(shared) && race.decides_presence;
        };
        if (shared.empty() || std::ranges::any_of(known, is_same)) continue;
        // The runtime reuses the storage of tasks, and does not tell.
        if (may_be_apart && !context.program.object_at(shared.begin).known()) continue;
        const Side earlier{other, others};
        const Side later{operation, own};
        const HostRange storage = own.range.hull(others.range);
        if (!operation.is_nowait && !other.is_nowait) {
          if (with_racing_copy && check_copies(earlier, later, results))
            races.push_back({other.id, storage, false});
        } else if (const std::optional<Conflict> conflict =
                       check_wait(context.program, earlier, later, order, habits, results)) {
          races.push_back({other.id, storage,
                           conflict->severity == Severity::error &&
                               conflict->kind != Conflict::Kind::contents &&
                               conflict->kind != Conflict::Kind::kernels});
        }
      }
    }
  }
  return races;
}

void check_program_end(const Operation& operation, Results& results) {
  const auto only_releases = [](const StorageUse& use) {
    return use.kind == Use::unmap && !use.item.from;
  };
  const bool is_harmless =
      is_openacc(operation.site)
          ? std::ranges::none_of(operation.uses, &StorageUse::copies_to_host)
          : !operation.uses.empty() && std::ranges::all_of(operation.uses, only_releases);
  results.findings.push_back(
      {.rule = Rule::missing_wait,
       .severity = is_harmless ? Severity::warning : Severity::error,
       .message = fmt::format("nothing waits for this {} construct before the program ends",
                              nowait(operation.site)),
       .device = operation.device,
       .location = at(operation.site),
       .fix = in_language(
           operation.site,
           "put taskwait after it, before its results are used; if a task has created it, put the "
           "taskwait in that task or a taskgroup around it",
           "put a wait directive after it, before its results are used"),
       .with_stack = false});
}

Finding used_before_wait(const Site* construct, const Mapped& mapped, const std::string& what,
                         std::vector<std::uintptr_t> calls, Filled side) {
  const bool on_host = side == Filled::on_host;
  return {.rule = Rule::missing_wait,
          .severity = Severity::error,
          .message = fmt::format("{} without waiting for the {} construct that {}", what,
                                 nowait(construct),
                                 on_host ? "copies it back" : "writes it on the device"),
          .variable = mapped.name ? mapped.name->expression : "",
          .item = item_of(mapped),
          .device = mapped.device,
          .location = {.calls = calls},
          .related = {{"not waited for",
                       on_host ? fmt::format("this construct copies {} back", subject(mapped))
                               : fmt::format("this construct writes {}", subject(mapped)),
                       at(construct)}},
          .fix = fmt::format("put {} before this use", taskwait(construct)),
          .with_stack = calls.size() > 1,
          .stack_calls = std::move(calls)};
}

void check_host_write(const Operation& operation, const StorageUse& use,
                      const std::vector<std::uintptr_t>& calls, Results& results) {
  // A kernel may be sent more than it reads.
  const bool is_proven = use.kind != Use::kernel || use.copies_to_host();
  Finding finding = about_use({operation, use}, Rule::missing_wait,
                              is_proven ? Severity::error : Severity::warning);
  finding.message =
      fmt::format("the host changes {} without waiting for this {} {}, which copies it",
                  subject(use.item), nowait(operation.site), noun(use));
  if (!calls.empty())
    finding.related = {{"waited here", "the first wait comes only here", {.calls = calls}}};
  finding.fix =
      fmt::format("put {} before the host's change, or let the host work on another array",
                  taskwait(operation.site));
  results.add(std::move(finding));
}

bool check_pending_transfer(const Operation& operation, const StorageRelease& release,
                            Results& results) {
  bool found = false;
  for (const StorageUse& use : operation.uses) {
    // Mappers read their pointers only when the task runs, so they may name newer storage at an old address.
    if (!use.copies() || use.item.list != 0 || !release.range.overlaps(use.range)) continue;
    Finding finding = about_use({operation, use}, Rule::pending_transfer, Severity::error);
    finding.message = fmt::format("{} is gone before this {} construct has finished with it",
                                  subject(use.item), nowait(operation.site));
    finding.related = {died_here(release)};
    finding.fix = in_language(
        operation.site,
        "wait for the construct, with taskwait or a dependence, before its storage goes",
        "wait for its queue before its storage goes");
    results.add(std::move(finding));
    found = true;
  }
  return found;
}

}  // namespace mapsan
