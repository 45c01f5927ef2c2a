// The words for a verdict on an access.
#include <fmt/core.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <utility>

#include "checks/access/checks.h"
#include "checks/access/judge.h"
#include "checks/data/checks.h"
#include "checks/elements.h"
#include "checks/map/waits.h"
#include "checks/stale_host.h"
#include "checks/wording.h"

namespace mapsan {
namespace {

constexpr const char* kCopyOf = "a copy of ";

std::vector<std::uintptr_t> calls_of(const Access& access) {
  return {access.calls.begin(), std::ranges::find(access.calls, 0)};
}

Related launched_here(const Site* kernel) {
  return {"launched here", "the kernel was launched here", at(kernel)};
}

// As in "the kernel computes with a[3]" and "MPI_Send sends a[0:8]".
std::string deed(const Access& access, std::string_view what, bool says_if_computes = false) {
  using enum Access::Operation;
  if (access.use == Buffer::Use::sent) return fmt::format("{} sends {}", access.routine, what);
  if (!access.routine.empty()) return fmt::format("{} writes {} to a file", access.routine, what);
  return fmt::format("the {} {} {}", access.by_kernel ? "kernel" : "host",
                     access.operation == store                         ? "writes"
                     : access.operation == copy                        ? "copies"
                     : access.operation == compute && says_if_computes ? "computes with"
                                                                       : "reads",
                     what);
}

// The access may be reported later, so the host's stack must come from the observer.
void place_at(const Access& access, Finding& finding) {
  finding.location = {.calls = calls_of(access)};
  finding.with_stack = access.by_kernel || finding.location.calls.size() > 1;
  if (!access.by_kernel) finding.stack_calls = finding.location.calls;
}

// The findings for one access to an array or a block that mapsan knows.
class Wording {
 public:
  Wording(const Context& context, const Access& access, const WordFacts& facts,
          const Mapped& mapped)
      : context_(context), access_(access), facts_(facts), mapped_(mapped) {}

  [[nodiscard]] Finding out_of_bounds() const {
    Finding finding = begin();
    if (facts_.unmapped) {
      finding.message = deed(access_, what()) + ", after it was unmapped";
      finding.related.push_back({"unmapped here", "it was unmapped here", at(facts_.unmapped)});
      finding.fix = "unmap it after the last kernel that uses it, or attach its pointer again";
    } else if (mapped_.is_block) {
      finding.message = fmt::format("{}, outside its block of {}", deed(access_, what()),
                                    bytes(mapped_.storage.size));
      finding.fix = "allocate all that the kernel touches, or correct the index";
    } else {
      finding.message =
          fmt::format("{}, outside the mapped {}", deed(access_, what()), subject(mapped_));
      finding.fix = "map all that the kernel touches, or correct the index" + length_on_host();
      if (const std::string colon = add_colon(mapped_.name);
          !colon.empty() && facts_.range.begin < mapped_.storage.begin)
        finding.fix = colon;
      if (const std::optional<StructMember> member =
              mapped_.spans_members ? context_.program.member_at(mapped_, facts_.range.begin)
                                    : std::nullopt) {
        finding.message = deed(access_, member->path) + ", a member that is not mapped";
        finding.rename(member->path);
        finding.fix = map_member(*member, mapped_.site);
        if (member->is_pointer)
          finding.fix += fmt::format(
              "; if that is there already, name {} itself too, which GCC 12 needs", member->path);
      }
      if (mapped_.is_prefix) {
        finding.fix = fmt::format(
            "this is the compiler's fault: GCC maps only the components that the clauses name; put "
            "data copy({}) around the kernel, or rebuild with `mapsan flags`",
            is_variable(mapped_.name) ? subject(mapped_) : "the whole variable");
      }
    }
    return finding;
  }

  [[nodiscard]] Finding freed() const {
    Finding finding = begin();
    finding.message = deed(access_, what()) + ", after that block was freed";
    if (facts_.memory.freed)
      finding.related.push_back({"freed here", "it was freed here", at(facts_.memory.freed)});
    finding.fix = "free it after the last kernel that uses it, or give the kernel the new block";
    return finding;
  }

  [[nodiscard]] Finding device_memory() const {
    Finding finding = begin();
    finding.message = fmt::format("{} in the memory of device {}, which a GPU does not allow",
                                  deed(access_, what()), mapped_.device);
    if (!mapped_.is_block && facts_.memory.made) {
      finding.related.push_back({"address given here", "the program got its device address here",
                                 at(facts_.memory.made)});
    }
    finding.fix = mapped_.is_block
                      ? fmt::format("copy it with {}, or do this in a kernel",
                                    in_language(mapped_.site, "omp_target_memcpy",
                                                "acc_memcpy_from_device or acc_memcpy_to_device"))
                      : fmt::format(
                            "use the host's address here, with {}; the device address is only for "
                            "kernels and for libraries that expect one",
                            access_.operation == Access::Operation::store
                                ? update_device(mapped_) + " afterwards"
                                : update_host(mapped_) + " before it");
    return finding;
  }

  [[nodiscard]] Finding unset() const {
    Finding finding = begin();
    finding.message = deed(access_, what(), true) + ", which nothing has written on the device";
    finding.fix = fix_for_unset();
    add_skipped_copy(finding);
    if (facts_.fetched_unset) {
      finding.related.push_back({"copied here", "this copied the unset values over the host's",
                                 at(facts_.fetched_unset)});
      finding.fix = "to send the host's values, write " +
                    in_language(facts_.fetched_unset, "to in place of from there",
                                "device in place of self there");
    } else if (facts_.host_has_stored) {
      add_store(finding);
      finding.fix = update_after_store();
    } else if (!mapped_.is_block && !facts_.skipped_to && !mapped_.is_association && mapped_.name &&
               mapped_.name->fortran) {
      finding.fix +=
          "; if the host has not set these elements either, set them in a kernel, or leave them "
          "out of the loop";
    }
    advise_on_component(finding);
    const std::optional<StructMember> member =
        context_.program.member_at(mapped_, facts_.range.begin);
    if (member && mapped_.spans_members && !facts_.host_has_stored && !facts_.fetched_unset) {
      finding.rename(member->path);
      finding.fix = map_member(*member, mapped_.site);
    }
    return finding;
  }

  [[nodiscard]] Finding stale() const {
    if (access_.state.on_device()) return stale_on_device();
    Finding finding =
        about_stale_host_data(mapped_, facts_.missing.value_or(MissingCopy()), facts_.range.begin,
                              access_.routine.empty() ? "the read" : "this call");
    if (!facts_.local_name.is_same) {
      finding.fix =
          with_local_name(update_host(mapped_.site), update_host(mapped_),
                          access_.routine.empty() ? "before the read" : "before this call");
    }
    if (const std::optional<MissingCopy>& missing = facts_.missing;
        missing && missing->skip && can_add_always(*missing->skip))
      finding.fix = add_always(*missing->skip, "from");
    place_at(access_, finding);
    finding.message =
        fmt::format("{}, which device {} has since changed", deed(access_, what()), mapped_.device);
    if (is_mpi(access_.routine) && access_.use == Buffer::Use::sent &&
        !(facts_.missing && facts_.missing->unmapped))
      finding.fix += device_address_for("this call");
    return finding;
  }

  [[nodiscard]] Finding not_awaited() const {
    return used_before_wait(facts_.not_awaited, mapped_, deed(access_, what()), calls_of(access_));
  }

  // The rest are for the source of `first`, and `use` is the access to the copy.

  [[nodiscard]] Finding use_of_copy(const FirstCopy& first, const Access& use,
                                    const WordFacts& at_use) const {
    // A transfer between the two sides of an array leaves each element what it is.
    const bool is_same_array = !mapped_.is_block && mapped_.storage.contains(at_use.range.begin);
    const std::string named = is_same_array
                                  ? elements(context_.program, mapped_, range_of(use, at_use))
                                  : kCopyOf + what();
    Finding finding;
    switch (first.how) {
      case Copied::by_program:
        finding = access_.state.is_unset() ? unset() : stale();
        finding.with_stack = !access_.by_kernel && finding.with_stack;
        finding.related.push_back(
            {"used here", deed(use, "the copy here", true), {.calls = calls_of(use)}});
        return finding;
      case Copied::over_device_write:
      case Copied::over_host_write:
        return overwritten(first, deed(use, "the older value here"), use);
      case Copied::left_in_pool:
        finding = Wording(context_, use, at_use, mapped_).begin();
        finding.message =
            deed(use, named, true) + ", which holds what an earlier array has left in the pool";
        finding.fix = fmt::format("put {} after it is associated, or let a kernel fill it",
                                  update_device(mapped_));
        return finding;
      default:
        return access_.state.is_unset() ? unset_transferred(first, use, at_use, named)
                                        : stale_transferred(use, named);
    }
  }

 private:
  static HostRange range_of(const Access& access, const WordFacts& facts) {
    const bool is_one_element = access.routine.empty() && access.size <= kLongestScalar;
    return {facts.range.begin, is_one_element || access.state.is_unset() ? 1 : facts.range.size};
  }
  [[nodiscard]] std::string what() const {
    if (const std::optional<Layout>& part = facts_.component)
      return part->is_pointer ? "the descriptor of " + part->variable
                              : part->elements(range_of(access_, facts_));
    return elements(context_.program, mapped_, range_of(access_, facts_));
  }

  // Located at the instruction, with the constructs that bear on it as notes.
  [[nodiscard]] Finding begin() const {
    Finding finding{.variable = mapped_.name ? mapped_.name->expression : "",
                    .item = item_of(mapped_),
                    .device = mapped_.device};
    place_at(access_, finding);
    if (access_.kernel && access_.kernel != mapped_.site)
      finding.related.push_back(launched_here(access_.kernel));
    if (mapped_.site) finding.related.push_back(mapped_here(mapped_));
    return finding;
  }

  [[nodiscard]] std::string fix_for_unset() const {
    if (mapped_.is_block) {
      return fmt::format("fill it first, in a kernel or with {}",
                         in_language(mapped_.site, "omp_target_memcpy", "acc_memcpy_to_device"));
    }
    if (facts_.skipped_to && can_add_always(*facts_.skipped_to))
      return add_always(*facts_.skipped_to, "to");
    // An allocator's directive runs before the host has any values to send.
    if (facts_.host_has_stored_others == true || (mapped_.name && mapped_.name->is_owner))
      return fmt::format("put {} after the host has filled it, and before the kernel",
                         update_device(mapped_));
    if ((facts_.skipped_to && !facts_.host_has_stored_others) || mapped_.is_association ||
        mapped_.is_by_allocation)
      return fmt::format("put {} before the kernel", update_device(mapped_));
    return in_language(mapped_.site ? mapped_.site : access_.kernel,
                       "write to in place of alloc, or tofrom in place of from, or update it; "
                       "alloc and from copy nothing to the device",
                       "use copyin in place of create, or copy in place of copyout, or update "
                       "device; create and copyout copy nothing to the device");
  }

  // Says how long the host's array is, if the access is within it.
  [[nodiscard]] std::string length_on_host() const {
    const Memory whole = context_.memory_at(mapped_.storage.begin.value());
    const bool is_one_array = whole.kind == Memory::Kind::heap || !whole.name.empty();
    if (!is_one_array || whole.range.begin != mapped_.base ||
        !whole.range.contains(facts_.range.begin))
      return "";
    const std::size_t element = element_size(context_.program, mapped_);
    return "; on the host it has " +
           (element > 0 ? counted(whole.range.size / element, "element") : bytes(whole.range.size));
  }

  // `unnamed` and `named` are the directive without a list item, and with the one that was mapped.
  [[nodiscard]] std::string with_local_name(const std::string& unnamed, const std::string& named,
                                            std::string_view where) const {
    const LocalName& local = facts_.local_name;
    if (local.is_same) return fmt::format("put {} {}", named, where);
    const std::string_view variable = without_trailing_subscripts(mapped_.name->expression);
    // Other callers may pass that procedure arrays that are absent.
    const std::string_view condition =
        is_openacc(mapped_.site) && mapped_.name->fortran ? " if_present" : "";
    if (local.item.empty())
      return fmt::format("put {}{} {}, with the name {}that {} has there", named, condition, where,
                         named.ends_with("])") ? "and the length " : "", variable);
    return fmt::format("put {}{} {}; that is what {} is called there{}",
                       boost::algorithm::replace_first_copy(unnamed, "...", local.item), condition,
                       where, variable,
                       local.item.ends_with(']') ? ", with its length in this run" : "");
  }

  // An allocator keeps its containers present, so that only such a clause copies them.
  [[nodiscard]] bool can_add_always(const Skip& skip) const {
    return mapped_.name && mapped_.name->is_owner && is_variable(skip.name) &&
           !is_openacc(skip.site) && !skip.both_ways;
  }
  [[nodiscard]] std::string add_always(const Skip& skip, std::string_view direction) const {
    return fmt::format(
        "write map(always, {}: {}) on the directive that has copied nothing, since {} is always "
        "present",
        direction, list_item(*skip.name), subject(mapped_));
  }

  [[nodiscard]] std::string update_after_store() const {
    if (facts_.skipped_to && can_add_always(*facts_.skipped_to) && !facts_.device_has_changes)
      return add_always(*facts_.skipped_to, "to");
    const Site* site = access_.kernel ? access_.kernel : mapped_.site;
    std::string fix =
        with_local_name(update_device(site), update_device(mapped_, site),
                        facts_.received        ? "before the kernel, once those values have arrived"
                        : facts_.store.pc != 0 ? "after that store and before the kernel"
                                               : "before the kernel");
    if (facts_.store.pc != 0 && !facts_.received)
      fix += "; if the host sets more of it later, the update belongs after that";
    if (facts_.received && is_mpi(facts_.received->routine))
      fix += device_address_for("the receive");
    if (facts_.skipped_to && facts_.skipped_to->is_unstructured) {
      fix += fmt::format(
          "; {} copies only what is absent, so write the update in place of that "
          "directive, unless an exit data belongs to it",
          in_language(facts_.skipped_to->site, "map(to)", "copyin"));
    }
    return fix;
  }

  static bool is_mpi(std::string_view routine) { return routine.starts_with("MPI"); }

  [[nodiscard]] std::string device_address_for(std::string_view call) const {
    const std::string_view variable = !facts_.local_name.is_same
                                          ? std::string_view(facts_.local_name.item)
                                      : is_variable(mapped_.name) ? mapped_.name->expression
                                                                  : std::string_view();
    return fmt::format(
        "; MPI gets the host's address here, so if your MPI can use device memory, put {} inside "
        "{}({}) instead",
        call, in_language(mapped_.site, "target data use_device_addr", "host_data use_device"),
        variable.empty() ? "..." : without_trailing_subscripts(variable));
  }

  // An update of the whole object would send the host's pointers.
  void advise_on_component(Finding& finding) const {
    const std::optional<Layout>& part = facts_.component;
    if (!part) return;
    const Site* site = access_.kernel;
    if (!part->is_pointer) {
      if (access_.state.is_stale() || facts_.host_has_stored)
        finding.fix = fmt::format(
            "put {} after the host sets it, and before the kernel",
            boost::algorithm::replace_first_copy(update_device(site), "...", part->variable));
      return;
    }
    finding.fix =
        fmt::format(
            fmt::runtime(
                !is_openacc(site) ? "put target enter data map(to: {})"
                : facts_.array_is_present
                    ? "put enter data attach({})"
                    : "put enter data copyin({}), or create if the host has no values for it,"),
            part->variable) +
        " after it is allocated or associated";
    if (root_variable(part->variable) != root_variable(subject(mapped_)))
      finding.fix += fmt::format(", where it is a part of {}", subject(mapped_));
  }

  void add_skipped_copy(Finding& finding) const {
    if (!facts_.skipped_to) return;
    finding.related.push_back({"skipped here", "this copied nothing, since it was already present",
                               at(facts_.skipped_to->site)});
  }

  void add_store(Finding& finding) const {
    const Store& store = facts_.store;
    if (facts_.received) {
      finding.related.push_back(
          {"received here",
           fmt::format("{} stored the host's newer values here", facts_.received->routine),
           {.calls = facts_.received->calls}});
    } else if (store.pc != 0) {
      finding.related.push_back(stored_here(store.pc, !access_.state.on_device()));
    } else if (store.construct && access_.state.on_device()) {
      finding.related.push_back(
          {"copied here", "the host got another device's values here", at(store.construct)});
    }
  }

  [[nodiscard]] Finding stale_on_device() const {
    Finding finding = begin();
    finding.message = deed(access_, what()) + ", which the host has since changed";
    add_skipped_copy(finding);
    add_store(finding);
    finding.fix = update_after_store();
    if (facts_.device_has_changes)
      finding.fix +=
          "; send only what the host has changed, since the device's other values are newer";
    advise_on_component(finding);
    return finding;
  }

  [[nodiscard]] Finding overwritten(const FirstCopy& first, std::string used,
                                    const Access& use) const {
    const bool on_device = first.how == Copied::over_device_write;
    Finding finding = Wording(context_, Access(), facts_, mapped_).begin();
    finding.location = at(first.transfer);
    finding.message =
        on_device
            ? fmt::format(
                  "this overwrites {}, which the device has changed, with the host's older value",
                  what())
            : fmt::format("the copy back of {} overwrites {}, which only the host has changed",
                          subject(mapped_), what());
    add_store(finding);
    finding.related.push_back({"used here", std::move(used), {.calls = calls_of(use)}});
    finding.fix =
        on_device
            ? fmt::format("send only what the host has changed, or put {} before the host's change",
                          update_host(mapped_, first.transfer))
            : fmt::format("put {} after the host's store, or do not copy this back",
                          update_device(mapped_, first.transfer));
    if (on_device && facts_.sends_no_change)
      finding.fix =
          "the host has changed nothing that this sends; " + reverse_update(first.transfer);
    return finding;
  }

  [[nodiscard]] Finding stale_transferred(const Access& use, const std::string& named) const {
    Finding finding = stale();
    place_at(use, finding);
    const bool on_device = access_.state.on_device();
    const std::string hosts = named.starts_with(kCopyOf)
                                  ? fmt::format("{}the host's {}", kCopyOf, what())
                                  : "the host's " + named;
    finding.message = fmt::format(
        "{}, which {} has since changed",
        use.by_kernel && !on_device ? "the kernel is sent, and reads, " + hosts : deed(use, named),
        on_device ? "the host" : fmt::format("device {}", mapped_.device));
    if (use.kernel && use.kernel != mapped_.site)
      finding.related.insert(finding.related.begin(), launched_here(use.kernel));
    return finding;
  }

  [[nodiscard]] Finding unset_transferred(const FirstCopy& first, const Access& use,
                                          const WordFacts& at_use, const std::string& named) const {
    Finding finding = Wording(context_, use, at_use, mapped_).begin();
    finding.message =
        deed(use, named, true) +
        (use.routine.empty() ? ", which a copy back has filled with unset device memory"
                             : ", which nothing had written on the device when it was copied back");
    if (first.transfer != mapped_.site)
      finding.related.push_back({"copied here", "it was copied back here", at(first.transfer)});
    finding.fix = mapped_.is_block || mapped_.is_association ? fix_for_unset()
                                                             : copy_in_first(first.transfer);
    if (const std::optional<UnsetLoad>& load = context_.model.unset_load) {
      finding.related.push_back(
          {"loaded here",
           fmt::format("a kernel may have computed it here from {}, which nothing had written on "
                       "the device",
                       elements(context_.program, load->mapped, {load->address, 1})),
           {.calls = {load->access.calls.front()}}});
      finding.fix += fmt::format(
          "; if it comes from {}, {}", subject(load->mapped),
          in_language(load->access.kernel, "map that to or tofrom", "use copyin or copy for that"));
    }
    return finding;
  }

  const Context& context_;
  const Access& access_;
  const WordFacts& facts_;
  const Mapped& mapped_;
};

// `suspicion` is the warning or note about the pointer.
Finding followed_pointer(Finding suspicion, const Access& access, const Memory& memory) {
  if (!suspicion.location.calls.empty()) {
    suspicion.related.insert(suspicion.related.begin(),
                             {"launched here", suspicion.message, suspicion.location});
  }
  const bool is_named = access.kernel && access.kernel->is_fortran && !memory.name.empty() &&
                        suspicion.variable == memory.name;
  suspicion.message = is_named
                          ? deed(access, "the host's " + suspicion.variable)
                          : deed(access, "host memory") + " through a pointer that nothing maps";
  suspicion.location = {.calls = calls_of(access)};
  return suspicion;
}

Finding word_for(Rule rule, const Wording& wording) {
  switch (rule) {
    case Rule::device_out_of_bounds:
      return wording.out_of_bounds();
    case Rule::use_after_free:
      return wording.freed();
    case Rule::address_mixup:
      return wording.device_memory();
    case Rule::missing_wait:
      return wording.not_awaited();
    case Rule::uninitialized_read:
      return wording.unset();
    default:
      return wording.stale();
  }
}

}  // namespace

// A scalar is left out, since the load of a value that an inlined function returns may be placed in its caller.
bool is_of_other_variable(Program& program, const WordFacts& facts, const Frame& frame,
                          const Access& access) {
  return facts.mapped && facts.mapped->name && facts.mapped->storage.size > kLongestScalar &&
         program.has_left_scope(frame, *facts.mapped->name, calls_of(access));
}

void check_access(const Context& context, const Access& access, const WordFacts& facts,
                  const Finding* pointer, Results& results) {
  const std::optional<Verdict> verdict = judge(access, facts);
  if (!verdict) return;
  const FirstCopy* first = access.state.on_device() == access.by_kernel || !access.routine.empty()
                               ? facts.first_copy.get()
                               : nullptr;
  const WordFacts& source = first ? first->facts : facts;
  // A block that mapsan no longer remembers has neither a name nor a size.
  const Mapped mapped = source.mapped.value_or(Mapped(nullptr, nullptr, source.range, kNoDevice));
  Finding finding;
  if (verdict->rule == Rule::unmapped_pointer) {
    if (!pointer) return;
    finding = followed_pointer(*pointer, access, facts.memory);
  } else if (first) {
    finding = Wording(context, first->access, source, mapped).use_of_copy(*first, access, facts);
  } else {
    finding = word_for(verdict->rule, Wording(context, access, facts, mapped));
  }
  finding.rule = verdict->rule;
  finding.severity = verdict->severity;
  const bool is_at_copy = first && first->how == Copied::by_program;
  if (!first || (first->how != Copied::over_device_write && first->how != Copied::over_host_write))
    mark_kernel(finding, is_at_copy ? first->access.kernel : access.kernel);
  if (const std::optional<Skip>& single = source.single_element) {
    finding.related.push_back(
        {"copied here",
         fmt::format("this copied only the one element {}", list_item(*single->name)),
         at(single->site)});
    finding.fix = fmt::format("if all elements are meant there, {}; otherwise {}",
                              add_colon(single->name), finding.fix);
  }
  if (finding.fix.find(")%") != std::string::npos)
    finding.fix += "; do that for each element, with the subscripts that your code has there";
  if (mapped.swapped_with && is_variable(mapped.name) && source.local_name.is_same &&
      (verdict->rule != Rule::uninitialized_read || source.host_has_stored)) {
    finding.fix += fmt::format(
        "; it was mapped as {}, but is also called {}, so write the name that it has at that point",
        without_trailing_subscripts(mapped.name->expression),
        without_trailing_subscripts(mapped.swapped_with->expression));
  }
  access.by_kernel ? results.add(std::move(finding))
                   : results.findings.push_back(std::move(finding));
  const HostRange range{source.range.begin, access.routine.empty() ? 1 : source.range.size};
  if (source.skipped_to &&
      (verdict->rule == Rule::stale_device_read || verdict->rule == Rule::uninitialized_read))
    results.findings.push_back(note_on_skipped_copy_to(mapped, *source.skipped_to, range));
  if (source.missing && source.missing->skip && verdict->rule == Rule::stale_host_read &&
      !access.by_kernel)
    results.findings.push_back(note_on_skipped_copy_back(mapped, *source.missing->skip, range));
}

void note_unused_copy(const Context& context, const FirstCopy& first, Results& results) {
  // Unset bytes are copied whenever a container grows, and a transfer has a note of its own.
  if (first.how != Copied::by_program || first.access.state.is_unset() || !first.facts.mapped ||
      first.facts.place != WordFacts::Place::inside)
    return;
  Finding finding = Wording(context, first.access, first.facts, *first.facts.mapped).stale();
  finding.rule = first.access.by_kernel ? Rule::stale_device_read : Rule::stale_host_read;
  finding.severity = Severity::note;
  finding.message += "; nothing was seen to use the copy, so this matters only if a library does";
  finding.with_stack = false;
  results.findings.push_back(std::move(finding));
}

void check_unset_result(const Context& context, const Mapping& mapping, const Site* site,
                        HostAddress unset, Results& results) {
  if (!context.model.unset_load) return;
  const UnsetLoad& load = *context.model.unset_load;
  Access access = load.access;
  access.operation = Access::Operation::compute;
  access.state = on_device(Value::unset);
  Results found;
  check_access(context, access, {.mapped = load.mapped, .range = {load.address, 1}}, nullptr,
               found);
  for (Finding& finding : found.findings) {
    finding.with_stack = false;
    finding.related.push_back({"copied here",
                               fmt::format("the result is a NaN in {}, which is copied back here",
                                           elements(context.program, Mapped(mapping), {unset, 1})),
                               at(site)});
    results.add(std::move(finding));
  }
}

}  // namespace mapsan
