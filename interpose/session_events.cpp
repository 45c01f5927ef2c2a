// The other events: routines, deallocations, tasks and threads.
#include "interpose/heap/tracking.h"
#include "interpose/session.h"
#include "reporters/trace.h"

namespace mapsan {
namespace {

bool changes_tables(const ApiCall& call) {
  return call.routine == Routine::associate || call.routine == Routine::disassociate;
}

}  // namespace

std::uint64_t Session::begin(const ApiCall& call) {
  count(Tally::Of::api_calls);
  meet_device(call.target.device);
  if (call.routine == Routine::copy) meet_device(call.source.device);
  std::uint64_t ticket = 0;
  judge([&](const Context& context, Verdict& verdict) {
    ticket = changes_finished_;
    if (changes_tables(call)) ++changes_begun_;
    check_call(context, call, verdict);
    if (call.routine == Routine::free) {
      // Blocks that the host can use can be mapped.
      const Memory block = context.memory_at(call.target.address);
      if (block.known() && !block.on_device() && verdict.findings.empty()) {
        lifetimes_.released({block.range, call.name, {call.site->pc}}, false, unfinished_tasks_ > 0,
                            verdict);
      }
    }
    contents_.call(call, verdict);
    model_.apply_call(call);
  });
  return ticket;
}

void Session::finish(const ApiCall& call, std::uint64_t ticket) {
  if (options_.trace == "") publisher_.trace(format_trace(call, publisher_.where(call.site)));
  judge([&](const Context& context, Verdict& verdict) {
    check_query_of_padding(context, call, verdict);
    check_answer(context, call, changes_begun_ == ticket, verdict);
    if (context.unified()) check_allocation_is_separate(context, call, verdict);
    model_.apply_result(call);
    if (changes_tables(call)) ++changes_finished_;
    if (call.routine == Routine::associate && call.result == 0) {
      lifetimes_.follow_association(call.target.device, HostAddress(call.target.address));
    }
    // The CPU device's blocks come from malloc, so the program could give one to free.
    if (call.routine == Routine::allocate && call.result != 0 && sees_heap_) {
      heap::blocks.watch(HostAddress(call.result));
    }
  });
}

void Session::answer_differs(const ApiCall& call) {
  count(Tally::Of::api_calls);
  judge([&](const Context& context, Verdict& /*verdict*/) {
    const HostAddress address(call.target.address);
    const bool asks =
        call.routine == Routine::is_present || call.routine == Routine::mapped_pointer;
    if (asks && context.shadow.holder(call.target.device, address)) return;
    const Memory object = context.memory_at(address.value());
    const bool whole = object.kind == Memory::Kind::heap || !object.name.empty();
    model_.shadow.doubt(whole ? object.range
                              : HostRange{address, std::max<std::size_t>(call.target.size, 1)});
  });
}

void Session::storage_released(Death death, bool survives) {
  judge([&](const Context& context, Verdict& verdict) {
    const Allocation* block = model_.allocations.holding(DeviceAddress(death.range.begin.value()));
    const bool allocated = block && !block->freed;
    // LLVM 16 frees what is left in its pool at exit, outside any hook.
    if (allocated && facts_.is_runtime_code(death.calls.front())) return;
    // Enough calls to get out of a container's destructor; most deaths are not worth even that.
    constexpr int kTracedAfterTask = 64;
    const bool soon_after_task =
        heap::announcements_left > DeathLog::kRemembered - kTracedAfterTask;
    if (heap::announcements_left > 0) --heap::announcements_left;
    if (allocated || soon_after_task || !model_.mappings_of(death.range).empty()) {
      death.calls.resize(16);
      death.calls.resize(symbols_.backtrace(death.calls));
    }
    contents_.storage_released(death, verdict);
    check_host_free(context, death, verdict);
    if (allocated) model_.allocations.forget(block->range.begin);
    lifetimes_.released(death, survives, unfinished_tasks_ > 0, verdict);
  });
}

Task Session::task_created(HostAddress caller_stack) {
  Task task;
  task.frames.resize(4);
  task.frames.resize(symbols_.frames(caller_stack, {task.frames.data(), task.frames.size()}));
  judge([&](const Context& /*context*/, Verdict& /*verdict*/) {
    ++unfinished_tasks_;
    heap::announcements_left = DeathLog::kRemembered;
    task.deaths_before = model_.deaths.count();
  });
  return task;
}

void Session::task_finished() {
  judge([&](const Context& /*context*/, Verdict& verdict) {
    if (--unfinished_tasks_ > 0) return;
    heap::announcements_left = 0;
    lifetimes_.report_deferred(verdict);
  });
}

void Session::thread_exits() {
  const std::scoped_lock held(mutex_);
  make_way(nullptr);
  // A thread that is cancelled in a kernel has left its visit behind.
  current_visit = nullptr;
  Repeats::thread_exits();
  const HostRange stack = facts_.stacks.remove_own();
  for (const auto& [mapping, device] : model_.mappings_of(stack)) {
    const std::optional<Frame> frame = mapping->lifetime ? mapping->lifetime->frame : std::nullopt;
    if (frame) Model::mark_dead(*mapping, {stack, "", {frame->return_address}}, mapping->counts);
  }
}

}  // namespace mapsan
