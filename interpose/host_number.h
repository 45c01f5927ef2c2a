#pragma once

#include <atomic>

#include "interpose/session.h"

// With no device, the host's number is 0, as that of the first device would be.
namespace mapsan {

// The program has called omp_get_initial_device.
inline constinit std::atomic<bool> has_asked_for_host = false;

// For the device clause of a construct. If it may mean either, mapsan no longer knows what device 0 holds.
inline bool may_mean_host(std::int64_t device) {
  if (device != 0 || !has_asked_for_host) return false;
  Session& session = *Session::running();
  session.leave_unchecked(
      {"constructs with device(0), and whether storage is present",
       "there is no device, and the program has been told that the host's number is 0"});
  session.emit(event::MappingsUnseen{});
  return true;
}

}  // namespace mapsan
