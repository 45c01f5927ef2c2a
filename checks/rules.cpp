#include "checks/rules.h"

#include <algorithm>

namespace mapsan {
namespace {

// clang-format off
constexpr std::array kRules = {
Rule{"map-extension", Level::map, "error",
"An item overlaps a mapping without fitting inside it, or maps more of a struct.",
R"(A mapping cannot grow. On entry the runtime aborts; on exit or update it silently
ignores the item. Likewise, while some data members of a struct are present, no
others may be mapped: they would live in separate device blocks. Pointer and
descriptor members mapped one by one are ordinary deep copy, and exempt.)",
R"(#pragma omp target enter data map(to: grid[0:100])
#pragma omp target map(tofrom: grid[0:200]))",
R"(#pragma omp target enter data map(to: grid[0:200])
#pragma omp target map(tofrom: grid[0:100]))"},

Rule{"parent-mapped-twice", Level::map, "error",
"One construct or mapper counts the same storage twice, and a copy back is lost.",
R"(Data returns only for the item that drops the last reference. When two items of
one construct name the same storage, the other item's `from` copies nothing.)",
R"(double *in = a, *out = a;
#pragma omp target map(to: in[0:n]) map(tofrom: out[0:n]))",
R"(double *in = a, *out = a;
#pragma omp target map(tofrom: in[0:n], out[0:n]))"},

Rule{"padding-overlap", Level::map, "warning",
"An item or query reaches only another mapping's alignment padding.",
R"(LLVM 14 to 16 extend a partly mapped struct downward to a multiple of 8 bytes.
What lies in that padding passes for present but was never copied, and what
collides with it aborts the program. Later versions do not behave so.)",
R"(struct { int id, row; double weight; } c;
#pragma omp target enter data map(to: c.row, c.weight)
#pragma omp target update to(c.id))",
R"(struct { int id, row; double weight; } c;
#pragma omp target enter data map(to: c.id, c.row, c.weight)
#pragma omp target update to(c.id))"},

Rule{"not-present", Level::map, "error, warning",
"An item needs storage that is not mapped.",
R"(With the `present` modifier the runtime aborts: an error. An update, or a `from`
on exit, silently does nothing: a warning. Releasing absent data is legal.)",
R"(#pragma omp target exit data map(release: a[0:n])
#pragma omp target update from(a[0:n]))",
R"(#pragma omp target update from(a[0:n])
#pragma omp target exit data map(release: a[0:n]))"},

Rule{"unified-memory", Level::map, "warning",
"The runtime breaks its side of `requires unified_shared_memory`.",
R"(The program is right, but the runtime changes a shared pointer in use_device_ptr
(LLVM 14 to 19 make it null), hands out host storage from omp_target_alloc, or
keeps a `close` copy that the program has released.)",
R"(#pragma omp requires unified_shared_memory
#pragma omp target data use_device_ptr(p)
solve(p);)",
R"(#pragma omp requires unified_shared_memory
solve(p);)"},

Rule{"host-fallback", Level::map, "warning",
"A kernel meant for a device ran on the host.",
R"(With no usable device the runtime runs kernels on the host and ignores every map
clause, so a wrong one goes unnoticed. Choosing the host with `if` or `device`
while devices exist is not reported.)",
R"(OMP_TARGET_OFFLOAD=disabled mapsan ./app)",
R"(OMP_TARGET_OFFLOAD=mandatory mapsan ./app)"},

Rule{"leak", Level::map, "note",
"Mappings or device allocations are left at exit.",
R"(Harmless in itself, but often the trace of a missing exit, whose copy back never
happened. Leaks are grouped by the place that made them. Declare-target variables,
associations and the runtime's own leftovers are not leaks.)",
R"(#pragma omp target enter data map(to: a[0:n])
return 0;)",
R"(#pragma omp target enter data map(to: a[0:n])
#pragma omp target exit data map(release: a[0:n])
return 0;)"},
};
// clang-format on

}  // namespace

std::span<const Rule> all_rules() { return kRules; }

const Rule* find_rule(std::string_view name) {
  const auto* found = std::ranges::find(kRules, name, &Rule::name);
  return found == kRules.end() ? nullptr : found;
}

}  // namespace mapsan
