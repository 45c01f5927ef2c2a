// The entry points that GCC calls for OpenACC's directives.
#include "interpose/openacc/directives.h"

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "interpose/hook.h"
#include "interpose/next.h"
#include "interpose/openacc/devices.h"
#include "interpose/openacc/queues.h"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ACC_ITEMS std::size_t count, void **addresses, std::size_t *sizes, std::uint16_t *kinds
#define ACC_CALL(of_kind, forward_with)                                                       \
  Call {                                                                                      \
    .kind = of_kind, .pc = MAPSAN_CALLER, .caller_stack = HostAddress(__builtin_dwarf_cfa()), \
    .device = place, .arguments = {count, addresses, sizes, kinds}, .forward = forward_with   \
  }
// NOLINTEND(bugprone-macro-parentheses)

// NOLINTBEGIN(modernize-avoid-variadic-functions): the compiler calls them so.
namespace mapsan::openacc {

using gomp::Call;
using gomp::Kind;

MAPSAN_HOOK void GOACC_parallel_keyed(int place, gomp::Kernel kernel, ACC_ITEMS, ...);
MAPSAN_HOOK void GOACC_data_start(int place, ACC_ITEMS);
MAPSAN_HOOK void GOACC_enter_data(int place, ACC_ITEMS, int queue, int waits, ...);
MAPSAN_HOOK void GOACC_exit_data(int place, ACC_ITEMS, int queue, int waits, ...);
MAPSAN_HOOK void GOACC_enter_exit_data(int place, ACC_ITEMS, int queue, int waits, ...);
MAPSAN_HOOK void GOACC_update(int place, ACC_ITEMS, int queue, int waits, ...);

namespace {

// The tag for the numbers of gangs, workers and vector lanes, and those numbers. A zero ends the list.
using Dimensions = std::array<unsigned, 4>;

// The argument is the complement of some flags. From GCC 14 on, one stands for a self clause that is true.
int place_of(const Call& call) {
  return call.device < gomp::kOnCurrentDevice ? gomp::kOnHost : gomp::kOnCurrentDevice;
}

void forward_kernel(const Call& call) {
  const auto& [count, addresses, sizes, kinds] = call.arguments;
  const Dimensions& given = *reinterpret_cast<const Dimensions*>(call.launch);
  MAPSAN_NEXT(GOACC_parallel_keyed)(place_of(call), call.kernel, count, addresses, sizes, kinds,
                                    given[0], given[1], given[2], given[3], 0U);
}

void forward_region(const Call& call) {
  const auto& [count, addresses, sizes, kinds] = call.arguments;
  MAPSAN_NEXT(GOACC_data_start)(place_of(call), count, addresses, sizes, kinds);
}

// A tag has its meaning in the highest four bits, and a number in the lowest sixteen.
void read_launch(std::va_list& arguments, Dimensions& dimensions, Queueing& queueing) {
  constexpr unsigned kDimensions = 1;
  constexpr unsigned kAsync = 2;
  constexpr unsigned kNumber = 0xffff;
  // NOLINTBEGIN(clang-analyzer-security.VAList): the hook has started it.
  while (const auto tag = va_arg(arguments, unsigned)) {
    const unsigned number = tag & kNumber;
    if (tag >> 28 == kDimensions) {
      dimensions[0] = tag;
      for (int given = 1; given <= std::popcount(number & 7U); ++given)
        dimensions.at(given) = va_arg(arguments, unsigned);
    } else if (tag >> 28 == kAsync) {
      queueing.queue = number == kNumber ? va_arg(arguments, int) : static_cast<int>(number);
    } else {
      queueing.read_waits(static_cast<int>(number), arguments);
    }
  }
  // NOLINTEND(clang-analyzer-security.VAList)
}

// gfortran passes deviceptr as an array and a pointer to it. As libgomp does, this keeps only the pointer. The
// kinds, and often the sizes, are static, so a later call finds them changed.
void reduce_device_arrays(const gomp::MapArguments& given) {
  const auto kind_at = [&](std::size_t index) { return static_cast<Kind>(given.kinds[index]); };
  for (std::size_t index = 0; index < given.count; ++index) {
    if (kind_at(index) != Kind::device_pointer) continue;
    const std::size_t next = index + 1;
    const bool has_pointer =
        next < given.count && given.sizes[next] == 0 && given.addresses[next] &&
        (kind_at(next) == Kind::pointer || kind_at(next) == Kind::device_pointer) &&
        given.addresses[index] == *static_cast<void**>(given.addresses[next]);
    if (!has_pointer && given.sizes[index] == sizeof(void*)) continue;
    given.addresses[index] = nullptr;
    if (!has_pointer) continue;
    given.sizes[index++] = 0;
    given.kinds[next] = static_cast<std::uint16_t>((given.kinds[next] & 0xff00U) |
                                                   static_cast<unsigned>(Kind::device_pointer));
    given.sizes[next] = sizeof(void*);
  }
}

bool leaves(Kind kind) {
  constexpr std::array kLeaving = {Kind::from,    Kind::forced_from, Kind::release,
                                   Kind::deletes, Kind::detach,      Kind::forced_detach};
  return std::ranges::count(kLeaving, kind) > 0;
}

// Up to GCC 11 the two directives have one entry point.
ConstructKind enter_or_exit(std::span<const std::uint16_t> kinds) {
  const auto is_leaving = [](std::uint16_t kind) { return leaves(static_cast<Kind>(kind)); };
  return std::ranges::any_of(kinds, is_leaving) ? ConstructKind::exit_data
                                                : ConstructKind::enter_data;
}

}  // namespace

void forward_data(const Call& call) {
  const auto& [count, addresses, sizes, kinds] = call.arguments;
  static const bool kHasOneEntry = !MAPSAN_NEXT(GOACC_enter_data);
  const auto real = call.kind == ConstructKind::update       ? MAPSAN_NEXT(GOACC_update)
                    : kHasOneEntry                           ? MAPSAN_NEXT(GOACC_enter_exit_data)
                    : call.kind == ConstructKind::enter_data ? MAPSAN_NEXT(GOACC_enter_data)
                                                             : MAPSAN_NEXT(GOACC_exit_data);
  // libgomp calls the routines for an update, and those calls are not the program's.
  const HookScope scope;
  real(place_of(call), count, addresses, sizes, kinds, gomp::kNoQueue, 0);
}

void GOACC_parallel_keyed(int place, gomp::Kernel kernel, ACC_ITEMS, ...) {
  Dimensions dimensions{};
  Queueing queueing;
  std::va_list arguments;
  va_start(arguments, kinds);
  read_launch(arguments, dimensions, queueing);
  va_end(arguments);
  Call call = ACC_CALL(ConstructKind::kernel, forward_kernel);
  call.device = place_of(call);
  call.kernel = kernel;
  call.launch = reinterpret_cast<void**>(&dimensions);
  reduce_device_arrays(call.arguments);
  submit(call, queueing);
}

void GOACC_data_start(int place, ACC_ITEMS) {
  openacc::begin_region(ACC_CALL(ConstructKind::enter_data, forward_region));
}

MAPSAN_HOOK void GOACC_data_end() { gomp::end_region(MAPSAN_NEXT(GOACC_data_end)); }

#define DATA_HOOK(name, of_kind)                                           \
  MAPSAN_HOOK void name(int place, ACC_ITEMS, int queue, int waits, ...) { \
    Queueing queueing{.queue = queue};                                     \
    std::va_list arguments;                                                \
    va_start(arguments, waits);                                            \
    queueing.read_waits(waits, arguments);                                 \
    va_end(arguments);                                                     \
    submit(ACC_CALL(of_kind, forward_data), queueing);                     \
  }

DATA_HOOK(GOACC_enter_data, ConstructKind::enter_data)
DATA_HOOK(GOACC_exit_data, ConstructKind::exit_data)
DATA_HOOK(GOACC_enter_exit_data, enter_or_exit({kinds, count}))
DATA_HOOK(GOACC_update, ConstructKind::update)

// In C, at the start and at the end of a function. As libgomp does, this takes the items one by one.
MAPSAN_HOOK void GOACC_declare(int place, ACC_ITEMS) {
  if (!runtime_for_call()) return MAPSAN_NEXT(GOACC_declare)(place, count, addresses, sizes, kinds);
  Call call = ACC_CALL(ConstructKind::enter_data, forward_data);
  for (std::size_t index = 0; index < count; ++index) {
    const auto kind = static_cast<Kind>(kinds[index]);
    call.arguments = {1, addresses + index, sizes + index, kinds + index};
    if (kind == Kind::present) {
      call.kind = ConstructKind::enter_data;
      call.forward = forward_region;
      openacc::begin_region(call);
      GOACC_data_end();
    } else if (kind != Kind::pointer && kind != Kind::descriptor && kind != Kind::device_pointer) {
      call.kind = enter_or_exit({kinds + index, 1});
      call.forward = forward_data;
      submit(call);
    }
  }
}

}  // namespace mapsan::openacc
// NOLINTEND(modernize-avoid-variadic-functions)
