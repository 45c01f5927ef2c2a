#include "plugins/cuda/tracing.h"

#ifdef MAPSAN_HAS_CUPTI

#include <cupti.h>
#include <dlfcn.h>

#include <algorithm>
#include <optional>

#include "plugins/cuda/cupti_files.h"
#include "plugins/cuda/driver.h"
#include "plugins/cuda/traced_calls.h"
#include "process/modules.h"

namespace mapsan::cuda {
namespace {

void on_call(void* observer, CUpti_CallbackDomain /*domain*/, CUpti_CallbackId id,
             const void* data) {
  if (driver_in_use) return;
  driver_in_use = true;
  for (const DriverEvent& event : events_of(id, *static_cast<const CUpti_CallbackData*>(data)))
    static_cast<DriverObserver*>(observer)->driver_did(event);
  driver_in_use = false;
}

constexpr const char* kHeld = "a profiler or debugger holds CUPTI";

// Returns what trace_driver does, or nothing if this CUPTI does not start.
std::optional<std::string> trace_with(void* library, DriverObserver& observer) {
  decltype(&cuptiSubscribe) subscribe = nullptr;
  decltype(&cuptiEnableCallback) enable = nullptr;
  decltype(&cuptiUnsubscribe) unsubscribe = nullptr;
  if (!bind(subscribe, library, "cuptiSubscribe") ||
      !bind(enable, library, "cuptiEnableCallback") ||
      !bind(unsubscribe, library, "cuptiUnsubscribe"))
    return {};
  CUpti_SubscriberHandle subscriber = nullptr;
  const CUptiResult result = subscribe(&subscriber, on_call, &observer);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) return kHeld;
  if (result != CUPTI_SUCCESS) return {};
  for (const TracedCall& each : traced_calls()) {
    if (enable(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, each.id) == CUPTI_SUCCESS ||
        each.is_recent())
      continue;
    unsubscribe(subscriber);
    return "CUPTI refuses to trace some of the driver's calls";
  }
  return "";
}

// As 1000 times the major version plus 10 times the minor one.
int driver_version() {
  const OwnCalls calls;
  int version = 0;
  driver.version(&version);
  return version;
}

}  // namespace

// A CUPTI works with a newer driver, but not with a driver of an older major version.
std::string trace_driver(DriverObserver& observer) {
  // It may yet subscribe, and may be another version, which cannot share a process with this one.
  if (find_library(Library::cupti)) return kHeld;
  const int version = driver_version();
  const std::string about_driver = "the driver is for CUDA " + std::to_string(version / 1000) +
                                   '.' + std::to_string(version % 1000 / 10);
  const int best = std::min(version / 1000, kNewestCupti);
  if (best < kOldestCupti) {
    return about_driver + ", which is too old for " + cupti_name(kOldestCupti) +
           ", the oldest CUPTI that mapsan can use";
  }
  std::string failed;
  for (int major = best; major >= kOldestCupti; --major) {
    for (const std::string& file : cupti_files(major)) {
      void* library = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
      if (!library) {
        dlerror();
        continue;
      }
      if (std::optional<std::string> outcome = trace_with(library, observer)) return *outcome;
      dlclose(library);
      if (failed.empty()) failed = file;
    }
  }
  return about_driver + " and needs " + cupti_name(best) +
         (failed.empty() ? ", which was not found"
                         : ", but " + failed + " does not start with it") +
         "; set CUDA_HOME to a toolkit of the driver's version, or put that file's folder on "
         "LD_LIBRARY_PATH";
}

}  // namespace mapsan::cuda

#else

std::string mapsan::cuda::trace_driver(DriverObserver& /*observer*/) {
  return "this mapsan was built without CUPTI's headers";
}

#endif
