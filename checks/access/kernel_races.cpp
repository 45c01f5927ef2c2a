#include "checks/access/kernel_races.h"

#include <fmt/core.h>

#include <algorithm>

#include "checks/wording.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

using Guard = Clash::Guard;
using Kind = Relation::Kind;

bool is_guarded(const Clash::Use& use) {
  return use.guard == Guard::atomic || use.guard == Guard::lock;
}

// A store that does not depend on the old value has met another store.
bool overwrites(const Clash* clash) {
  return clash->later.is_store && clash->earlier.is_store && clash->update.empty() &&
         !is_guarded(clash->later) && !is_guarded(clash->earlier);
}

bool updates(const Clash* clash) { return !clash->update.empty() && clash->earlier.is_store; }

// A load without a guard often only spares the guarded update, where that would change nothing.
bool only_peeks(const Clash& clash) {
  const auto& [load, store] = clash.later.is_store ? std::pair(clash.earlier, clash.later)
                                                   : std::pair(clash.later, clash.earlier);
  return !load.is_store && !is_guarded(load) && is_guarded(store);
}

bool is_proven(const Clash* clash) {
  return !clash->may_be_ordered() && !clash->change_is_assumed && !only_peeks(*clash);
}

class RaceWording {
 public:
  RaceWording(const Context& context, const Construct& kernel, const RacingVariable& variable)
      : context_(context),
        kernel_(kernel),
        variable_(variable),
        shown_(**std::ranges::min_element(variable.clashes, {}, rank)) {
    const Name* mapped = variable.mapped ? variable.mapped->name : nullptr;
    const auto named = std::ranges::find_if(
        variable.clashes, [](const Clash* each) { return !each->variable.empty(); });
    if (is_variable(mapped)) {
      name_ = without_trailing_subscripts(mapped->expression);
    } else if (named != variable.clashes.end()) {
      name_ = (*named)->variable;
    } else if (mapped) {
      name_ = mapped->expression;
    }
    subject_ = name_.empty() ? "a variable" : name_;
    item_ = name_.empty() || name_.starts_with('<') ? "..." : name_;
  }

  [[nodiscard]] Finding finding() const {
    // The threads decide which of the two has come first, and must not decide the place of the finding.
    const bool later_leads =
        shown_.later.is_store || shown_.earlier.pc == 0 || !shown_.earlier.is_store;
    const auto& [first, second] = later_leads ? std::pair(shown_.later, shown_.earlier)
                                              : std::pair(shown_.earlier, shown_.later);
    const std::vector<std::uintptr_t> calls(shown_.calls.begin(),
                                            std::ranges::find(shown_.calls, 0));
    const auto place_of = [&](const Clash::Use& use) {
      if (use.pc == shown_.later.pc) return Location{.calls = calls};
      return use.pc == 0 && use.line == 0
                 ? Location()
                 : Location{.line = use.line, .calls = {use.pc != 0 ? use.pc : shown_.later.pc}};
    };
    Finding made{.rule = Rule::kernel_race,
                 .severity = is_proven(&shown_) && !is_flag() ? Severity::error : Severity::warning,
                 .message = message(),
                 .variable = name_,
                 .item = variable_.mapped ? item_of(*variable_.mapped) : ListItem(),
                 .device = kernel_.device,
                 .location = place_of(first),
                 .fix = fix(),
                 .stack_calls = calls};
    made.related.push_back({"other access",
                            fmt::format("another {} {} {} here", party(),
                                        second.is_store ? "stores to" : "reads", subject_),
                            place_of(second)});
    if (shown_.relation.other_loop != 0)
      made.related.push_back({"earlier loop",
                              "nothing waits for the end of this loop or block",
                              {.calls = {shown_.relation.other_loop}}});
    made.related.push_back(
        {"parallel here",
         is_in_loop() ? "the iterations of this loop may run at the same time"
                      : fmt::format("the {}s of this construct may run at the same time", party()),
         {.calls = {shown_.relation.construct}}});
    made.related.push_back({"kernel", "in this kernel", at(kernel_.site), true});
    return made;
  }

 private:
  // The clash that says most comes first, whichever threads have run.
  static auto rank(const Clash* clash)
      -> std::tuple<bool, bool, bool, Kind, std::uintptr_t, std::uintptr_t> {
    const auto [low, high] = std::minmax(clash->earlier.pc, clash->later.pc);
    return {!is_proven(clash),
            !overwrites(clash),
            !(clash->earlier.is_store && clash->later.is_store),
            clash->relation.kind,
            low,
            high};
  }

  template <typename Test>
  [[nodiscard]] const Clash* find(const Test& test) const {
    const auto found = std::ranges::find_if(variable_.clashes, test);
    return found == variable_.clashes.end() ? nullptr : *found;
  }

  [[nodiscard]] bool is_in_loop() const {
    return shown_.relation.kind == Kind::other_iteration || shown_.relation.is_in_loop;
  }
  // The other access is another thread's, which may have been in the same loop or not.
  [[nodiscard]] bool is_in_some_loop() const {
    return shown_.relation.kind == Kind::other_thread && shown_.relation.is_in_loop;
  }
  [[nodiscard]] bool is_between_iterations() const {
    return shown_.relation.kind == Kind::other_iteration ||
           (is_in_some_loop() &&
            (!variable_.has_loops_in_a_row || shown_.earlier.pc == shown_.later.pc));
  }

  [[nodiscard]] std::string party() const {
    if (is_between_iterations()) return "iteration";
    return is_openacc(kernel_.site) ? "gang" : shown_.relation.is_among_teams ? "team" : "thread";
  }

  [[nodiscard]] std::string message() const {
    const std::string parties =
        is_between_iterations() ? "iterations of a parallel loop" : party() + "s of a kernel";
    const std::string what =
        shown_.earlier.is_store && shown_.later.is_store
            ? fmt::format("two {} {} {}", parties,
                          find(overwrites) ? "store different values in" : "change", subject_)
            : fmt::format("of two {}, one reads {} and the other changes it", parties, subject_);
    if (shown_.shares_lock)
      return what + ", and their lock or critical construct does not hold between teams";
    return what + (shown_.may_be_ordered() ? ", and no directive orders the two"
                                           : ", and nothing orders the two");
  }

  [[nodiscard]] bool is_one_element() const {
    return std::ranges::all_of(
               variable_.clashes,
               [](const Clash* each) { return each->bytes.size <= sizeof(double); }) &&
           (!variable_.mapped || variable_.mapped->storage.size <= kLongestScalar);
  }

  // A scalar that has been changed only once, and that others look at, perhaps just to stop early.
  [[nodiscard]] bool is_flag() const {
    return is_between_iterations() && is_one_element() && !find([](const Clash* each) {
             return each->bytes.empty() || (each->earlier.is_store && each->later.is_store) ||
                    (!each->update.empty() && each->update != "?");
           });
  }

  [[nodiscard]] bool is_pointer() const {
    if (!variable_.mapped) return false;
    const Name* name = variable_.mapped->name;
    if (!is_variable(name) || name->fortran) return false;
    const std::optional<Shape> shape = context_.program.shape_of(*kernel_.site, *name);
    return shape ? shape->indexed && !shape->is_array
                 : context_.program.object_at(variable_.mapped->storage.begin).kind ==
                       Memory::Kind::heap;
  }

  // How many loops could stay collapsed, or 0.
  [[nodiscard]] int shallower_collapse() const {
    int depth = 0;
    for (const Clash* each : variable_.clashes) {
      const int shared = each->relation.shared_indices;
      if (shared == 0) return 0;
      if (shared > 0) depth = depth == 0 ? shared : std::min(depth, shared);
    }
    return depth;
  }

  [[nodiscard]] std::string fix_of_update(std::string_view operation) const {
    const std::string atomic =
        fmt::format("put an atomic directive before each update of {}", subject_);
    if (operation == "?") {
      const std::string with_capture = atomic + ", with capture where its value is used";
      return is_one_element() ? with_capture +
                                    "; or, if it only combines the iterations' results, add it to "
                                    "a reduction clause"
                              : with_capture;
    }
    const std::string reduction =
        fmt::format("add reduction({}: {}) to the loop", operation, item_);
    return is_one_element() ? fmt::format("{}, or {}", reduction, atomic) : atomic;
  }

  [[nodiscard]] std::string fix_of_overwrite() const {
    const std::string own = is_pointer()
                                ? fmt::format(
                                      "make it private by declaring an array for it inside the "
                                      "loop, since private({}) would copy only the pointer",
                                      item_)
                                : fmt::format("add private({}) to the loop", item_);
    return fmt::format(
        "if each {0} uses {1} only for itself, {2}; if it is a result, let each {0} store to an "
        "element of its own",
        party(), subject_, own);
  }

  [[nodiscard]] std::string fix_of_iterations() const {
    const Clash* update = find(updates);
    const int depth = is_one_element() ? 0 : shallower_collapse();
    const std::string shallower =
        fmt::format("{}, so that the inner iterations that use the same element of {} run in order",
                    depth == 1 ? "remove the collapse clause, which gives collapse(1)"
                               : fmt::format("use collapse({})", depth),
                    subject_);
    // The iterations at the ends of two rows may well store the same values in a work array.
    if (find(overwrites)) return fix_of_overwrite() + (depth > 0 ? "; or " + shallower : "");
    if (depth > 0) return shallower + (update ? "; or " + fix_of_update(update->update) : "");
    if (update) return fix_of_update(update->update);
    if (is_one_element())
      return fmt::format(
          "if the iterations combine their results in {}, add it to a reduction clause of the "
          "loop; otherwise make each access to it atomic, or run the loop in order",
          subject_);
    return fmt::format(
        "store the new values in a second array, or run the loop in order, {}",
        in_language(kernel_.site, "on one thread or with an ordered construct", "with seq"));
  }

  [[nodiscard]] std::string fix() const {
    const Clash* update = find(updates);
    const std::string_view operation = update && update->update != "?" ? update->update : "";
    if (find([](const Clash* each) { return each->stores_reduced; })) {
      return fmt::format(
          "name {} in a reduction clause of the teams construct, or of the outer parallel "
          "construct, too{}",
          subject_, operation.empty() ? "" : fmt::format(": reduction({}: {})", operation, item_));
    }
    if (shown_.shares_lock)
      return fix_of_update(update ? update->update : "?") + ", or use num_teams(1)";
    if (is_guarded(shown_.earlier) || is_guarded(shown_.later))
      return fmt::format(
          "make every access to {} atomic, its reads too{}", subject_,
          in_language(kernel_.site,
                      ", or within one team put them all under the same lock or critical name",
                      ""));
    if (is_between_iterations()) return fix_of_iterations();
    const bool is_of_teams = shown_.relation.is_among_teams;
    const std::string separate =
        is_of_teams
            ? fmt::format("put them in separate kernels, since {}s cannot wait for each other",
                          party())
            : "put a barrier between them, or remove the nowait clause";
    if (shown_.relation.kind == Kind::other_loop)
      return "the later access must wait for the earlier loop: " + separate;
    if (is_in_some_loop())
      return fmt::format("if the two accesses are in different loops, {}; otherwise {}", separate,
                         fix_of_iterations());
    const std::string once =
        is_of_teams ? in_language(kernel_.site, "add distribute to its loop, or use one team",
                                  "move it into a gang loop, or into a kernel of its own")
                    : "put it in a single construct or a worksharing loop";
    return fmt::format(
        "every {0} runs this code. If it is meant to run once, {1}; if each {0} needs its own {2}, "
        "add private({3}); if one access must follow the other, {4}{5}",
        party(), once, name_.empty() ? "copy" : subject_, item_, separate,
        operation.empty()
            ? ""
            : fmt::format("; for a combined result, add reduction({}: {})", operation, item_));
  }

  const Context& context_;
  const Construct& kernel_;
  const RacingVariable& variable_;
  const Clash& shown_;
  std::string name_;
  // For a sentence, and for a clause.
  std::string subject_;
  std::string item_;
};

}  // namespace

void check_race(const Context& context, const Construct& kernel, const RacingVariable& variable,
                Results& results) {
  results.add(RaceWording(context, kernel, variable).finding());
}

void note_unchecked_races(const KernelRaces& run, Results& results) {
  if (!run.is_checked) {
    results.unchecked.push_back({"races within kernels, and lost-scalar-write",
                                 "these kernels were not built with mapsan's plugin for their "
                                 "compiler; `mapsan flags` says what that needs"});
  }
  if (run.has_unchecked_parts) {
    results.unchecked.push_back({"races in the tasks, scans and doacross loops of kernels",
                                 "mapsan does not follow their dependences"});
  }
  if (run.has_simd_loops) {
    results.unchecked.push_back({"races between the iterations of simd loops in kernels",
                                 "mapsan compares only the threads and teams that run them"});
  }
  if (run.has_run_alone) {
    results.unchecked.push_back(
        {"races between the threads or teams of kernels that use their numbers",
         "only threads and teams that really run can be compared there, and there was one; set "
         "OMP_NUM_THREADS and OMP_NUM_TEAMS to 2 or more"});
  }
  if (run.has_unchecked_threads) {
    results.unchecked.push_back(
        cap_reached("races of some threads of kernels",
                    "they are in nested parallel regions, or are more than " +
                        caps::number(caps::kThreadsOfKernel)));
  }
  if (run.has_too_many_iterations) {
    results.unchecked.push_back(cap_reached(
        "races late in some kernels",
        "they have more than " + caps::number(caps::kIterationsOfKernel) + " iterations"));
  }
}

}  // namespace mapsan
