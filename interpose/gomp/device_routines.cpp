// The other routines that take or give a device's number, and that libgomp would answer as if there were no device.
#include <fmt/core.h>

#include <cstring>
#include <string>
#include <vector>

#include "interpose/gomp/runtime.h"
#include "interpose/hook.h"
#include "interpose/next.h"
#include "shadow/caps.h"

namespace mapsan::gomp {
namespace {

bool is_virtual(int device) { return device >= 0 && device < GompRuntime::virtual_device_count(); }

// libgomp has another number for the host.
int for_libgomp(int device) {
  const bool is_host = device > 0 && device == GompRuntime::virtual_device_count();
  return is_host ? GompRuntime::get()->number_for_runtime(device) : device;
}

const char* uid_of(int device) {
  static const auto& uids = *[] {
    const HookScope scope;
    auto* made = new std::vector<std::string>;
    for (std::size_t each = 0; each < caps::kMostDevices; ++each)
      made->push_back(fmt::format("mapsan-virtual-{}", each));
    return made;
  }();
  return uids.at(device).c_str();
}

}  // namespace

// Under OMP_TARGET_OFFLOAD=mandatory, a libgomp without devices has no default one.
MAPSAN_HOOK int omp_get_default_device() {
  const auto real = MAPSAN_NEXT(omp_get_default_device);
  const int device = real ? real() : 0;
  return device == kInvalidDevice && is_virtual(0) ? 0 : device;
}
MAPSAN_HOOK int omp_get_default_device_() { return omp_get_default_device(); }

// As on libgomp's own devices, the data stay.
MAPSAN_HOOK int omp_pause_resource(int kind, int device) {
  const auto real = MAPSAN_NEXT(omp_pause_resource);
  if (is_virtual(device)) return 0;
  return real ? real(kind, for_libgomp(device)) : -1;
}

// libomp's form for Fortran takes its arguments in another way, so they are passed on as they are.
MAPSAN_HOOK int omp_pause_resource_(const std::int32_t* kind, const std::int32_t* device) {
  if (is_virtual(0)) return omp_pause_resource(*kind, *device);
  const auto real = MAPSAN_NEXT(omp_pause_resource_);
  return real ? real(kind, device) : -1;
}

MAPSAN_HOOK const char* omp_get_uid_from_device(int device) {
  const auto real = MAPSAN_NEXT(omp_get_uid_from_device);
  if (is_virtual(device)) return uid_of(device);
  return real ? real(for_libgomp(device)) : nullptr;
}

MAPSAN_HOOK int omp_get_device_from_uid(const char* uid) {
  for (int device = 0; uid && is_virtual(device); ++device) {
    if (std::strcmp(uid, uid_of(device)) == 0) return device;
  }
  const auto real = MAPSAN_NEXT(omp_get_device_from_uid);
  return real ? real(uid) : kInvalidDevice;
}

// gfortran's form gives a pointer to the text.
MAPSAN_HOOK void omp_get_uid_from_device_(const char** uid, std::size_t* length,
                                          std::int32_t device) {
  *uid = omp_get_uid_from_device(device);
  *length = *uid ? std::strlen(*uid) : 0;
}

}  // namespace mapsan::gomp
