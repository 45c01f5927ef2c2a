#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "plugins/plugin.h"
#include "process/modules.h"
#include "shadow/caps.h"

namespace mapsan {

// What the plugins of GPUs share: at level access, margins on their blocks.
class GpuPlugin : public Plugin {
 public:
  void after_fork_in_child() override { forked_ = true; }
  DeviceRange margin_of(DeviceAddress address) override;

  void start_padding() override { pads_blocks_ = true; }

  // On any thread: the runtime asked for `size` bytes, and has been given room for a canary too.
  void note_padded(std::uintptr_t block, std::size_t size);

 protected:
  // A forked child must not call the driver: it has none of the queues and threads, and a lock may
  // have been held.
  static bool is_forked() { return forked_; }
  [[nodiscard]] bool pads_blocks() const { return pads_blocks_; }

 private:
  static inline bool forked_ = false;
  std::atomic<bool> pads_blocks_ = false;
  std::map<std::uintptr_t, std::size_t> padded_;
};

// Sends the calls that offload runtimes make of a driver's function to `replacement`. Runtimes import
// such a function or keep its address in a table; in the second case they must have filled that.
void redirect_runtimes(bool (*is_runtime)(Library), const char* name, void* real,
                       void* replacement);

// Whether the range fits in the object, or nothing if more accessible memory may follow that.
std::optional<bool> fits(HostRange range, const Memory& object, bool more_may_follow);

}  // namespace mapsan
