#include "engine/engine.h"

#include <cassert>

#include "engine/handlers.h"

namespace mapsan {

Engine::Engine(const EngineParts& parts) : state_(std::make_unique<EngineState>(parts)) {
  state_->process.stacks.add_own();
  if (parts.options.unified_memory) state_->model.shadow.require_unified_shared_memory();
}

Engine::~Engine() = default;

void Engine::dispatch(const Event& event) {
  assert(!lock_named(LockName::model).held_from_here_on());
  std::visit([&](const auto& each) { handle(*state_, each); }, event);
}

bool Engine::may_concern(HostRange range, bool is_only_read) const {
  const ExactCheck& exact = state_->exact;
  return (exact.is_on() && exact.observer()->may_matter(any_side(range), is_only_read)) ||
         state_->mapped_pages.may_overlap(range);
}

bool Engine::runs_kernels() const { return state_->kernels.any(); }

bool Engine::has_trapped_accesses() const { return state_->exact.has_queued_accesses(); }

}  // namespace mapsan
