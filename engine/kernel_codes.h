#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <optional>

#include "plugins/loader.h"
#include "shadow/source.h"

namespace mapsan {

// What mapsan has read in the machine code of kernels.
class KernelCodes {
 public:
  // `code` is one that this process's processor could run.
  void note(const Site* kernel, const void* code) {
    if (code) known_.try_emplace(kernel, Known{code});
  }

  // Whether it has atomic operations or critical sections. Nothing if its code cannot be read.
  std::optional<bool> has_atomics(const Site& kernel, PluginLoader& plugins) {
    const auto found = known_.find(&kernel);
    if (found == known_.end()) return {};
    Known& known = found->second;
    Plugin* reader = known.code ? plugins.cpu_plugin() : nullptr;
    const std::optional<KernelCode> code =
        reader ? reader->read_kernel(std::exchange(known.code, nullptr),
                                     [](std::uintptr_t) { return Support::is_none; })
               : std::nullopt;
    if (code) known.has_atomics = code->has_atomics;
    return known.has_atomics;
  }

 private:
  struct Known {
    // Null once it has been read.
    const void* code;
    std::optional<bool> has_atomics;
  };

  boost::unordered_flat_map<const Site*, Known> known_;
};

}  // namespace mapsan
