// The virtual devices pass for NVIDIA's, since that is what most programs ask for.
#include "interpose/openacc/devices.h"

#include <unistd.h>

#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <cstdlib>
#include <string_view>

#include "interpose/hook.h"
#include "interpose/next.h"
#include "interpose/openacc/queues.h"

namespace mapsan::openacc {

using gomp::DeviceType;
using gomp::GompRuntime;

MAPSAN_HOOK DeviceType acc_get_device_type();
MAPSAN_HOOK int acc_get_device_num(DeviceType type);
MAPSAN_HOOK void acc_set_device_num(int number, DeviceType type);

namespace {

// What the program has chosen, where libgomp has no device and so cannot be told.
struct Choice {
  bool is_host = false;
  int number = 0;
};

Choice choice_in_environment() {
  const char* type = std::getenv("ACC_DEVICE_TYPE");
  const char* number = std::getenv("ACC_DEVICE_NUM");
  Choice made{.is_host = type && boost::iequals(type, "host", std::locale::classic())};
  const std::string_view digits = number ? number : "";
  std::from_chars(digits.begin(), digits.end(), made.number);
  return made;
}

Choice& choice() {
  static const Choice kAtStart = choice_in_environment();
  [[gnu::tls_model("initial-exec")]] static thread_local std::optional<Choice> own;
  return own ? *own : own.emplace(kAtStart);
}

bool means_virtual(DeviceType type) {
  if (type == DeviceType::current) return !choice().is_host;
  return type == DeviceType::any || type == DeviceType::not_host || type == DeviceType::nvidia;
}

bool is_virtual(int number, DeviceType type) {
  if (type == DeviceType::current) number = choice().number;
  return means_virtual(type) && number >= 0 && number < GompRuntime::virtual_device_count();
}

// Returns false if libgomp must be told.
bool choose(DeviceType type, std::optional<int> number) {
  if (GompRuntime::virtual_device_count() == 0) return false;
  if (type != DeviceType::none) choice().is_host = type == DeviceType::host;
  if (number && !choice().is_host) choice().number = std::max(*number, 0);
  return true;
}

// An old libgomp would start it by calling acc_init, whose hook takes that for the program's choice of a virtual device.
void start_host_device() {
  static constinit std::atomic<bool> has_started = false;
  if (has_started.load(std::memory_order_acquire)) return;
  const HookScope scope;
  MAPSAN_NEXT(acc_set_device_num)(0, DeviceType::host);
  has_started = true;
}

// For the directives, in which -1 stands for no number.
bool choose_by_clauses(int number, DeviceType type) {
  return choose(type, number < 0 ? std::nullopt : std::optional(number));
}

template <typename Real>
void shut_down(const Real& real) {
  GompRuntime* runtime = runtime_for_call();
  if (runtime) wait(*runtime, {.waits_for_all = true});
  if (runtime && runtime->virtual_devices()) return;
  if (!runtime || runtime->simulated()) return real();
  // libgomp drops every mapping.
  const HookScope scope;
  runtime->session().emit(event::RuntimeStopping{});
  real();
  runtime->session().emit(event::RuntimeStopped{});
}

}  // namespace

GompRuntime* runtime_for_call() {
  GompRuntime* runtime = inside_hook || kernel_device != kNoKernel ? nullptr : GompRuntime::get();
  if (runtime && runtime->virtual_devices()) start_host_device();
  return runtime;
}

// A question about a null pointer does nothing else.
void start_device() { MAPSAN_NEXT(acc_deviceptr)(nullptr); }

int current_device(GompRuntime& runtime) {
  if (runtime.simulated()) return 0;
  if (runtime.virtual_devices()) {
    const auto [is_host, number] = choice();
    // In OpenACC the number after the last device's does not mean the host.
    return is_host ? runtime.host_device() : number + (number == runtime.host_device() ? 1 : 0);
  }
  const HookScope scope;
  start_device();
  const DeviceType type = MAPSAN_NEXT(acc_get_device_type)();
  return runtime.number_of(type, MAPSAN_NEXT(acc_get_device_num)(type));
}

MAPSAN_HOOK int acc_get_num_devices(DeviceType type) {
  const int count = GompRuntime::virtual_device_count();
  return count > 0 && means_virtual(type) ? count : MAPSAN_NEXT(acc_get_num_devices)(type);
}

DeviceType acc_get_device_type() {
  if (GompRuntime::virtual_device_count() == 0) return MAPSAN_NEXT(acc_get_device_type)();
  return choice().is_host ? DeviceType::host : DeviceType::nvidia;
}

int acc_get_device_num(DeviceType type) {
  if (GompRuntime::virtual_device_count() == 0) return MAPSAN_NEXT(acc_get_device_num)(type);
  return means_virtual(type) ? choice().number : 0;
}

MAPSAN_HOOK void acc_set_device_type(DeviceType type) {
  if (!choose(type, {})) MAPSAN_NEXT(acc_set_device_type)(type);
}

void acc_set_device_num(int number, DeviceType type) {
  if (!choose(type, number)) MAPSAN_NEXT(acc_set_device_num)(number, type);
}

MAPSAN_HOOK void acc_init(DeviceType type) {
  if (!choose(type, {})) MAPSAN_NEXT(acc_init)(type);
}

MAPSAN_HOOK void acc_shutdown(DeviceType type) {
  shut_down([&] { MAPSAN_NEXT(acc_shutdown)(type); });
}

// GCC has the directives init, set and shutdown from version 17 on.

MAPSAN_HOOK void GOACC_init(int number, DeviceType type) {
  if (!choose_by_clauses(number, type)) MAPSAN_NEXT(GOACC_init)(number, type);
}

MAPSAN_HOOK void GOACC_set_device(int number, DeviceType type) {
  if (!choose_by_clauses(number, type)) MAPSAN_NEXT(GOACC_set_device)(number, type);
}

MAPSAN_HOOK void GOACC_shutdown(int number, DeviceType type) {
  shut_down([&] { MAPSAN_NEXT(GOACC_shutdown)(number, type); });
}

MAPSAN_HOOK int acc_on_device(DeviceType type) {
  if (kernel_device == kNoKernel) return MAPSAN_NEXT(acc_on_device)(type);
  return type == DeviceType::not_host || type == DeviceType::nvidia ? 1 : 0;
}

// A virtual device has as much memory as the host that it runs on.
MAPSAN_HOOK std::size_t acc_get_property(int number, DeviceType type, int property) {
  constexpr int kMemory = 1;
  constexpr int kFreeMemory = 2;
  if (!is_virtual(number, type)) return MAPSAN_NEXT(acc_get_property)(number, type, property);
  if (property != kMemory && property != kFreeMemory) return 0;
  const auto all = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const int device = type == DeviceType::current ? choice().number : number;
  VirtualDevices& devices = *GompRuntime::get()->virtual_devices();
  const HookScope scope;
  return property == kMemory ? all : all - std::min(all, devices.bytes_in_use(device));
}

MAPSAN_HOOK const char* acc_get_property_string(int number, DeviceType type, int property) {
  constexpr int kName = 0x10001;
  constexpr std::array kTexts = {"mapsan virtual device", "mapsan", "none"};
  if (!is_virtual(number, type))
    return MAPSAN_NEXT(acc_get_property_string)(number, type, property);
  const auto index = static_cast<std::size_t>(property - kName);
  return index < kTexts.size() ? kTexts.at(index) : nullptr;
}

}  // namespace mapsan::openacc
