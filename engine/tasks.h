#pragma once

#include <utility>
#include <vector>

#include "shadow/operations.h"
#include "shadow/tasks.h"

namespace mapsan {

// What the handlers of tasks and waits remember, apart from the order that the model keeps.
class TaskState {
 public:
  void nowait_created() {
    has_nowait_ = true;
    ++unfinished_;
  }
  void nowait_finished() { --unfinished_; }
  // Whether the program has ever created a nowait construct.
  [[nodiscard]] bool has_nowait() const { return has_nowait_; }
  [[nodiscard]] bool has_unfinished_nowait() const { return unfinished_ > 0; }

  // The program is ending, and can no longer wait for anything.
  void end_waits() { waits_are_over_ = true; }
  [[nodiscard]] bool waits_are_over() const { return waits_are_over_; }

  // The results of an operation are not guarded while a task runs that has waited for the operation.
  void allow_use_of_results(OperationId operation, const Task& task) {
    allowed_uses_.emplace_back(operation, &task);
  }
  // For a task that ends: calls `visit` with each operation whose results the task was allowed to use.
  template <typename Visit>
  void end_uses_of_results(const Task& task, const Visit& visit) {
    std::erase_if(allowed_uses_, [&](const auto& use) {
      if (use.second != &task) return false;
      visit(use.first);
      return true;
    });
  }

  void after_fork_in_child() { unfinished_ = 0; }

 private:
  int unfinished_ = 0;
  bool has_nowait_ = false;
  bool waits_are_over_ = false;
  std::vector<std::pair<OperationId, const Task*>> allowed_uses_;
};

}  // namespace mapsan
