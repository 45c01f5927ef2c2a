// The tasks of a program, and its waits for them.
#include "engine/tasks.h"

#include <algorithm>
#include <set>

#include "engine/handlers.h"
#include "engine/lifetimes.h"
#include "engine/not_awaited.h"
#include "engine/races.h"
#include "process/heap.h"
#include "shadow/caps.h"

namespace mapsan {
namespace {

using Stage = Operation::Stage;

void say_order_is_unseen(Dispatch& dispatch, std::string_view how) {
  dispatch.results.unchecked.push_back(
      {"missing-wait for some nowait constructs", std::string(how)});
}

void wait_for_idle_device(Dispatch& dispatch) {
  const Operations& operations = dispatch.model.operations;
  const auto is_under_way = [](const Operation& each) {
    return each.is_nowait && each.runs_by_itself && each.stage != Stage::finished &&
           each.runs_on != std::this_thread::get_id();
  };
  if (!dispatch.state.tasks.has_unfinished_nowait()) return;
  races::wait_until(dispatch, caps::kWaitForIdleDevice, [&] {
    return std::ranges::none_of(operations.waiting(), is_under_way) &&
           std::ranges::none_of(operations.begun(), is_under_way);
  });
}

// A task that has waited for a construct may use its results. With only one thread, the task's parent
// cannot count on that task having run, and still has to wait for itself.
void learn_of_end(Dispatch& dispatch, Operation& operation, const event::TaskWaited& event) {
  operation.may_be_announced |= event.has_company && !event.task.is_target();
  if (operation.was_awaited || event.task.is_target()) return;
  not_awaited::check_frames(dispatch, operation);
  not_awaited::unguard(dispatch, operation, !event.before_start);
  operation.was_awaited = event.has_company || !event.before_start;
  if (!operation.was_awaited && operation.ran_at_once)
    dispatch.state.tasks.allow_use_of_results(operation.id, event.task);
}

void end_nowait_task(Dispatch& dispatch, Task& task) {
  EngineState& state = dispatch.state;
  Operations& operations = dispatch.model.operations;
  Operation* operation = operations.find(task.operation);
  if (!operation) return;
  if (operation->stage == Stage::created) {
    // It has run on the host, and has used no device.
    operation->order_is_known = false;
    operations.begin(*operation, task);
  }
  operations.finish(*operation, task);
  state.tasks.nowait_finished();
  if (state.tasks.has_unfinished_nowait()) return;
  heap::announcements_left = 0;
  state.lifetimes.report_deferred(dispatch);
}

void end_host_task(Dispatch& dispatch, const Task& task, HostAddress top) {
  const bool has_made_tasks = task.has_children();
  const Operations& operations = dispatch.model.operations;
  if (has_made_tasks) {
    operations.for_each([&](Operation& each) {
      if (each.creator == &task) not_awaited::check_frames(dispatch, each);
    });
  }
  // The task's local variables lay below the frame that has ended it.
  if (const std::optional<HostRange> stack = dispatch.state.process.stacks.stack_holding(top))
    dispatch.model.operations.forget_storage(HostRange::between(stack->begin, top));
  dispatch.state.tasks.end_uses_of_results(task, [&](OperationId used) {
    Operation* operation = operations.find(used);
    // Its children have waited too, and may run at any time.
    if (operation && !operation->was_awaited && !has_made_tasks)
      not_awaited::guard(dispatch, *operation);
  });
}

}  // namespace

void handle(EngineState& state, const event::NowaitCreated& event) {
  absl::InlinedVector<Frame, 4> frames(4);
  frames.resize(state.symbols.frames(event.caller_stack, {frames.data(), frames.size()}));
  Dispatch::run(state, [&](Dispatch& dispatch) {
    state.tasks.nowait_created();
    heap::announcements_left = caps::kFreedHostBlocks;
    Operation& operation = state.model.operations.create_nowait(event.parent, event.task);
    operation.site = event.site;
    operation.frames = std::move(frames);
    operation.releases_before = state.model.releases.count();
    operation.order_is_known = event.unknown_order.empty();
    operation.runs_by_itself = event.runs_by_itself && !event.task.is_held_by_host();
    operation.is_examined = state.options.level != Level::map || state.options.exhaustive ||
                            state.races.examines_run_of(event.site);
    if (!operation.order_is_known) say_order_is_unseen(dispatch, event.unknown_order);
    if (!operation.is_examined) {
      dispatch.results.unchecked.push_back(
          {"what the later runs of some nowait kernels change, and so some of their races",
           "at level map, mapsan looks at the first " + caps::number(caps::kExaminedRuns) +
               " runs of each directive; the other levels look at all"});
    }
    if (event.construct) {
      operation.device = event.construct->device;
      std::vector<HostRange>& expected = operation.expected.emplace();
      for (const Item& item : event.construct->items) {
        if (event.construct->kind != ConstructKind::kernel) expected.push_back(item.range);
      }
    }
    *event.is_examined =
        operation.is_examined && !event.task.is_held_by_host() && state.races.may_wait(event.site);
  });
}

void handle(EngineState& state, const event::NowaitSubmitted& event) {
  if (!state.exact.is_on()) return;
  Dispatch::run(state, [&](Dispatch& dispatch) {
    Operation* operation = nullptr;
    const bool has_run = races::wait_until(dispatch, caps::kWaitForNowaitConstruct, [&] {
      operation = state.model.operations.find(event.operation);
      return !operation || operation->stage == Stage::finished ||
             (operation->stage == Stage::created && !operation->runs_by_itself);
    });
    if (!has_run) state.races.give_up_waiting(event.site);
    if (!operation || operation->stage != Stage::finished || operation->was_awaited) return;
    operation->ran_at_once = true;
    not_awaited::guard(dispatch, *operation);
  });
}

void handle(EngineState& state, const event::TaskWaited& event) {
  Dispatch::run(state, [&](Dispatch& dispatch) {
    if (state.exact.is_on()) state.exact.observer()->start_afresh();
    Operations& operations = state.model.operations;
    for (Operation* learnt : operations.wait(event.task, event.point))
      learn_of_end(dispatch, *learnt, event);
    if (!event.has_company) operations.retire(event.task);
  });
}

void handle(EngineState& state, const event::WaitPointsReached& event) {
  Dispatch::run(state, [&](Dispatch& /*dispatch*/) {
    for (WaitPoint* point : event.points) state.model.operations.reach(event.task, *point);
  });
}

void handle(EngineState& state, const event::TaskEnds& event) {
  Dispatch::run(state, [&](Dispatch& dispatch) {
    if (event.task.operation != 0) return end_nowait_task(dispatch, event.task);
    end_host_task(dispatch, event.task, event.stack_top);
  });
}

void handle(EngineState& state, const event::OrderUnseen& event) {
  Dispatch::run(state, [&](Dispatch& dispatch) {
    bool any = false;
    state.model.operations.for_each([&](Operation& each) {
      any |= std::exchange(each.order_is_known, false) && each.is_nowait && !each.was_awaited;
      not_awaited::unguard(dispatch, each, false);
    });
    if (any) say_order_is_unseen(dispatch, event.how);
  });
}

void handle(EngineState& state, const event::ThreadHabitsKnown& event) {
  Dispatch::run(state,
                [&](Dispatch& /*dispatch*/) { state.races.set_thread_habits(event.habits); });
}

// A construct that runs while the runtime shuts down would crash the program, or find no device.
void handle(EngineState& state, const event::ExitBegins& /*event*/) {
  Dispatch::run(state, [&](Dispatch& dispatch) { wait_for_idle_device(dispatch); });
}

void handle(EngineState& state, const event::WaitsAreOver& event) {
  Dispatch::run(state, [&](Dispatch& dispatch) {
    std::set<const Site*> reported;
    const Operations& operations = state.model.operations;
    operations.for_each([&](Operation& each) {
      if (!reported.contains(each.site) && each.thread == std::this_thread::get_id())
        not_awaited::check_frames(dispatch, each);
      if (each.is_reported) reported.insert(each.site);
    });
    operations.for_each([&](Operation& each) {
      // A thread that is still running might have waited for it later.
      if (!each.is_nowait || each.was_awaited || !each.order_is_known ||
          (event.has_company && !has_created(event.task.past, each.id) &&
           each.thread != std::this_thread::get_id()))
        return;
      if (reported.insert(each.site).second) check_program_end(each, dispatch.results);
      each.order_is_known = false;
      not_awaited::unguard(dispatch, each, false);
    });
    state.tasks.end_waits();
  });
}

}  // namespace mapsan
