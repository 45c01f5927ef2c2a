#include "interpose/transfer.h"

#include <pthread.h>

#include <csignal>

#include "interpose/interruptions.h"
#include "interpose/session.h"
#include "interpose/tasks.h"
#include "process/modules.h"
#include "process/own_memory.h"

namespace mapsan {
namespace {

void emit(const Event& event) {
  const HookScope scope;
  // The program's call may be cancelled, but not the writing of a finding.
  int state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
  Session::running()->emit(event);
  pthread_setcancelstate(state, nullptr);
}

std::uint64_t lend(const Buffer& buffer) {
  const Session* session = Session::running();
  std::uint64_t loan = 0;
  if (session && session->options.level != Level::map && !buffer.ranges.empty())
    emit(event::BufferLent{buffer, loan, tasks::running ? tasks::running->past : nullptr});
  return loan;
}

void end(std::uint64_t loan) {
  if (loan != 0) emit(event::LoanEnds{loan});
}

}  // namespace

bool buffers_matter() {
  const Session* session = inside_hook ? nullptr : Session::running();
  return session && session->options.level != Level::map;
}

bool follows_buffers() { return buffers_matter() && !interruptions::must_postpone(); }

bool may_concern(HostRange range, bool is_only_read) {
  return !range.empty() && !range.wraps() &&
         Session::running()->engine.may_concern(range, is_only_read);
}

void open_device_pages(HostRange range) {
  Session::running()->engine.open_for_system({DeviceAddress(range.begin.value()), range.size});
}

// A page that mapsan has closed is opened when mapsan itself touches it.
void open_host_pages(HostRange range, bool is_only_read) {
  // The handler may have blocked all signals.
  sigset_t faults;
  sigset_t before;
  sigemptyset(&faults);
  for (const int each : {SIGSEGV, SIGTRAP}) sigaddset(&faults, each);
  pthread_sigmask(SIG_UNBLOCK, &faults, &before);
  for (HostRange page{pages_around(range).begin, kPageSize}; page.begin < range.end();
       page.begin = page.end()) {
    // The call answers a bad pointer with EFAULT, so this must not crash on it.
    unsigned char is_resident = 0;
    if (mincore(page.begin.pointer(), page.size, &is_resident) != 0) break;
    if (!may_concern(page)) continue;
    auto* byte = static_cast<volatile char*>(page.intersection(range).begin.pointer());
    [[maybe_unused]] const char value =
        is_only_read ? *byte : __atomic_fetch_or(byte, 0, __ATOMIC_RELAXED);
  }
  syscall(SYS_rt_sigprocmask, long{SIG_SETMASK}, &before, nullptr, long{NSIG / 8});
}

Transfer::Transfer(CallBuffers of_call, std::uintptr_t pc)
    : buffers(std::move(of_call)), pc_(pc), began_unseen_(!Session::running()) {
  if (began_unseen_) return;
  loans_ = {lend({buffers.use, buffers.routine, buffers.outgoing, pc}),
            lend({Buffer::Use::lent, buffers.routine, buffers.incoming, pc}),
            lend({Buffer::Use::lent, buffers.routine, buffers.other, pc})};
}

Transfer::~Transfer() {
  for (const std::uint64_t loan : loans_) end(loan);
}

void Transfer::arrived(std::size_t bytes, std::uintptr_t pc) const {
  std::vector<HostRange> stored;
  for (const HostRange range : buffers.incoming) {
    if (bytes == 0) break;
    stored.push_back({range.begin, std::min(bytes, range.size)});
    bytes -= stored.back().size;
  }
  if (stored.empty()) return;
  // A call that a library made for the program can no longer be unwound once it has returned.
  if (is_programs_code(library_holding(pc_))) pc = pc_;
  end(lend({Buffer::Use::received, buffers.routine, stored, pc}));
}

void Transfer::lend_late() {
  if (!began_unseen_) return;
  loans_ = {lend({Buffer::Use::lent, buffers.routine, buffers.outgoing, pc_}),
            lend({Buffer::Use::lent, buffers.routine, buffers.incoming, pc_}),
            lend({Buffer::Use::lent, buffers.routine, buffers.other, pc_})};
}

}  // namespace mapsan
