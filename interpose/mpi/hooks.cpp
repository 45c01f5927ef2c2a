// A hook for each name of each routine in the table. The libraries for Fortran call these C routines,
// Open MPI's by their PMPI names.
#include <utility>

#include "interpose/mpi/call.h"
#include "interpose/redirects.h"
#include "interpose/session.h"

namespace mapsan {
namespace mpi {
namespace {

// MPI_Name and PMPI_Name, and both with _c. A profiler defines the first and calls the second.
constexpr std::size_t kProfiled = 1, kLarge = 2, kNames = 4;
constexpr std::size_t kHooks = kRoutines.size() * kNames;

constinit std::array<std::atomic<void*>, kHooks> real{};

bool is_followed(const Call& call) {
  // A profiler's own call of the routine must not count again.
  if (inside_hook || inside_transfer) return false;
  if (const Session* session = Session::running()) return session->options.level != Level::map;
  // Until the process offloads, only what outlasts its call can matter.
  return call.routine.action > Action::unpack || call.has('q') || call.has('h') || call.has('f');
}

[[gnu::noinline]] int intercept(std::size_t number, const Word* arguments, std::uintptr_t pc) {
  Call call{kRoutines[number / kNames], (number & kLarge) != 0, real[number], pc};
  std::copy_n(arguments, call.routine.parameters.view().size(), call.arguments.begin());
  return is_followed(call) ? carry_out(call) : call.forward();
}

// It has exactly the routine's parameters: the stack beyond them is the program's data.
template <std::size_t kNumber, typename... Words>
int hook(Words... words) {
  const Word arguments[] = {words..., 0};
  return intercept(kNumber, arguments, MAPSAN_CALLER);
}

template <std::size_t>
using WordAt = Word;

template <std::size_t kNumber, std::size_t... kPositions>
void* hook_address(std::index_sequence<kPositions...> /*positions*/) {
  return reinterpret_cast<void*>(hook<kNumber, WordAt<kPositions>...>);
}

template <std::size_t... kNumbers>
void* hook_numbered(std::size_t number, std::index_sequence<kNumbers...> /*all*/) {
  void* const hooks[] = {hook_address<kNumbers>(
      std::make_index_sequence<kRoutines[kNumbers / kNames].parameters.view().size()>())...};
  return hooks[number];
}

}  // namespace
}  // namespace mpi

Redirect mpi_redirect(std::string_view name) {
  using namespace mpi;
  const bool profiled = name.starts_with("PMPI"), large = name.ends_with("_c");
  if (profiled) name.remove_prefix(1);
  // Open MPI 4 has the persistent collectives under that name only.
  const bool is_extension = name.starts_with("MPIX_") && name.ends_with("_init");
  if (!name.starts_with("MPI_") && !is_extension) return {};
  if (large) name.remove_suffix(2);
  const auto without_prefix = [](std::string_view whole) { return whole.substr(whole.find('_')); };
  const auto* routine = std::ranges::find(kRoutines, without_prefix(name), [&](const auto& each) {
    return without_prefix(each.name.view());
  });
  if (routine == kRoutines.end()) return {};
  const std::size_t number =
      (routine - kRoutines.begin()) * kNames + (profiled ? kProfiled : 0) + (large ? kLarge : 0);
  return {hook_numbered(number, std::make_index_sequence<kHooks>()), &real[number],
          [](const LoadedModule& importer, void*) { return recognise(importer); }};
}

}  // namespace mapsan
