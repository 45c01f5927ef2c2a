#include "checks/map/fortran.h"

#include <fmt/core.h>

#include "checks/wording.h"

namespace mapsan {

// A kernel gets every pointer that it mentions, also in a branch that is never taken.
Finding undefined_pointer(const Plan& plan, const Item& item) {
  const bool is_kernel = plan.construct.kind == ConstructKind::kernel;
  Finding finding = about(plan, item, Rule::section_out_of_bounds,
                          is_kernel ? Severity::warning : Severity::error);
  const std::string name = subject(item);
  finding.message = fmt::format(
      "the pointer {} is undefined here, so this maps whatever its descriptor happens to hold",
      name);
  finding.fix = is_kernel ? fmt::format("associate or nullify {} before this kernel", name)
                          : fmt::format(
                                "move this directive after the statement in which {} is "
                                "associated or allocated",
                                name);
  return finding;
}

Finding reversed_bounds(const Plan& plan, const Item& item) {
  Finding finding = about(plan, item, Rule::section_out_of_bounds, Severity::error);
  finding.message =
      fmt::format("GCC passes a size of {} bytes for an empty section of {}, which fails on a GPU",
                  static_cast<std::int64_t>(item.range.size), subject(item));
  finding.fix =
      fmt::format("this is the compiler's fault; write {}(first:max(last, first - 1)) to avoid it",
                  is_variable(item.name) ? subject(item) : "a");
  return finding;
}

void explain_absence(const Context& context, HostRange storage, const std::string& name,
                     Finding& finding) {
  if (const std::optional<std::uintptr_t> call = context.program.call_that_copied(storage.begin)) {
    finding.message += "; it is a temporary copy that the compiler has made of the argument";
    finding.related.push_back(
        {"copied here", "the compiler has made the temporary for this call", {.calls = {*call}}});
    finding.fix = fmt::format(
        "if the array in that call is contiguous, the copy is the compiler's fault: declare it "
        "contiguous in the caller too, or declare {} with assumed shape and without contiguous. If "
        "it is an expression or a strided section, let a kernel store it in an array, and pass "
        "that",
        name);
    return;
  }
  for (const auto& [descriptor, site] : context.model.named_before_association) {
    std::uintptr_t data = 0;
    if (!context.memory_reader.read_host(descriptor, std::as_writable_bytes(std::span(&data, 1))) ||
        data != storage.begin.value())
      continue;
    finding.related.push_back({"mapped too early",
                               "this mapped nothing, since it was not yet associated or allocated",
                               at(site)});
    finding.fix = "move that directive after the statement that associates or allocates the array";
    if (is_openacc(site))
      finding.fix +=
          "; if it is a procedure's declare directive, this is the compiler's fault, so put enter "
          "data create after the allocate";
  }
}

}  // namespace mapsan
