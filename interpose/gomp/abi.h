#pragma once

#include <cstddef>
#include <cstdint>

#include "plugins/gomp_arguments.h"

// What GCC passes to libgomp, from GCC 11 to 17.
namespace mapsan::gomp {

constexpr unsigned kCopiesTo = 0x01;
constexpr unsigned kCopiesFrom = 0x02;

// OpenACC adds this for finalize, for an update without if_present, and to the scalars of `kernels`.
constexpr unsigned kForced = 0x80;

constexpr unsigned kNowait = 1;
constexpr unsigned kExitData = 2;

constexpr int kDefaultDevice = -1;
constexpr int kHostDevice = -2;
// From this GCC on, libgomp's routines know the host by the number after the last device's, and not by that.
constexpr int kFirstToNumberHost = 11;
// From GCC 13 on.
constexpr int kInvalidDevice = -4;
// device(omp_default_device), from GCC 16 on.
constexpr int kNamedDefaultDevice = -5;

using LaunchKernel = void (*)(int device, void (*kernel)(void*), std::size_t count,
                              void** addresses, std::size_t* sizes, std::uint16_t* kinds,
                              unsigned flags, void** depend, void** launch);

struct Variable {
  static constexpr std::size_t kLinkBit = ~(~std::size_t{0} >> 1);

  const void* address;
  std::size_t size;
};

// What an image is registered with.
struct Table {
  void* const* kernels_begin;
  void* const* kernels_end;
  const Variable* variables_begin;
  const Variable* variables_end;
};

// From this version of the registration on, the image's data begin with its requirements.
constexpr unsigned kFirstWithRequirements = 2U << 16;
// unified_shared_memory or self_maps.
constexpr std::uintptr_t kRequiresSharedMemory = 0x20 | 0x400;
// Says that the program has a target construct, and is no requirement of a device.
constexpr std::uintptr_t kUsesTarget = 0x200;
// From this GCC on, libgomp maps nothing for a program that requires shared memory, although its
// plugins do not say that their devices share it.
constexpr int kFirstToShareOnRequest = 15;

// Up to this GCC, a section of a struct's pointer comes with a map of that pointer.
constexpr int kLastToMapBasePointers = 11;

// From this GCC on, one that cannot offload replaces omp_get_num_devices by 0.
constexpr int kFirstToCompileAnswersIn = 16;

// What libgomp's own plugins say of their devices.
constexpr unsigned kSharesMemory = 1;
constexpr unsigned kRunsHostCode = 2;
constexpr unsigned kSupportsOpenMp = 4;

// The first argument of OpenACC's entry points.
constexpr int kOnCurrentDevice = -1;
constexpr int kOnHost = -2;

// In place of the number of a queue.
constexpr int kDefaultQueue = -1;
constexpr int kNoQueue = -2;

// acc_device_t. A plugin gives its own type by the same numbers.
enum class DeviceType : std::int32_t {  // NOLINT(performance-enum-size): it is passed as an int.
  current = -1,
  none = 0,
  any = 1,
  host = 2,
  not_host = 4,
  nvidia = 5,
};

}  // namespace mapsan::gomp
