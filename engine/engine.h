#pragma once

#include <memory>

#include "engine/event.h"
#include "engine/runtime.h"
#include "options/options.h"
#include "plugins/loader.h"
#include "process/symbols/symbols.h"
#include "reporters/sink.h"

namespace mapsan {

// What the engine works with. A test can replace each part, and needs no preloading and no runtime.
struct EngineParts {
  const Options& options;
  Runtime& runtime;
  Symbols& symbols;
  PluginLoader& plugins;
  Sink& sink;
};

struct EngineState;

// The one way through mapsan: each event is applied to the model, the checks read the result, and
// what they find goes to the sink. Thread-safe.
class Engine {
 public:
  explicit Engine(const EngineParts& parts);
  ~Engine();
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  void dispatch(const Event& event);
  // These three are safe in a signal handler.
  // False only of storage whose use cannot matter.
  [[nodiscard]] bool may_concern(HostRange range, bool is_only_read = false) const;
  [[nodiscard]] bool has_trapped_accesses() const;
  [[nodiscard]] bool runs_kernels() const;

 private:
  std::unique_ptr<EngineState> state_;
};

}  // namespace mapsan
