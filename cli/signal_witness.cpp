#include "cli/signal_witness.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <iterator>
#include <utility>

namespace mapsan {
namespace {

// Whoever looks for the launcher by its name or its options, as pkill does, must not find the witness.
void hide_launchers_words(const std::vector<std::string>& command) {
  prctl(PR_SET_NAME, "signal-witness");
  std::ifstream file("/proc/self/cmdline");
  std::ptrdiff_t own = std::distance(std::istreambuf_iterator(file), {});
  for (const std::string& word : command) own -= std::ssize(word) + 1;
  if (own > 0) std::memset(program_invocation_name, '-', own - 1);
}

[[noreturn]] void answer_questions(int socket) {
  sigset_t signals;
  sigfillset(&signals);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  siginfo_t asked{};
  while (recv(socket, &asked, sizeof asked, 0) > 0) {
    // A batch system goes through the processes of a job one after the other.
    const timespec patience = {.tv_nsec = asked.si_code == SI_USER ? 20'000'000 : 0};
    sigemptyset(&signals);
    sigaddset(&signals, asked.si_signo);
    siginfo_t own{};
    const bool got = sigtimedwait(&signals, &own, &patience) > 0 && own.si_pid == asked.si_pid;
    send(socket, &got, sizeof got, MSG_NOSIGNAL);
  }
  _exit(0);
}

}  // namespace

void SignalWitness::start(const std::vector<std::string>& command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  // Unlike a child from fork, this one is not among those that the launcher waits for.
  pid_ = static_cast<pid_t>(syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L));
  if (pid_ == 0) {
    close(ends[0]);
    hide_launchers_words(command);
    answer_questions(ends[1]);
  }
  close(ends[1]);
  socket_ = ends[0];
}

void SignalWitness::stop() {
  if (socket_ >= 0) close(std::exchange(socket_, -1));
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(std::exchange(pid_, -1), nullptr, __WALL);
}

bool SignalWitness::also_got(const siginfo_t& signal) const {
  if (pid_ <= 0 || send(socket_, &signal, sizeof signal, MSG_NOSIGNAL) < 0) return false;
  // The whole group may have been stopped, and only the launcher continued.
  constexpr int kMilliseconds = 200;
  pollfd answer{.fd = socket_, .events = POLLIN};
  while (poll(&answer, 1, kMilliseconds) == 0) kill(pid_, SIGCONT);
  bool got = false;
  return recv(socket_, &got, sizeof got, 0) > 0 && got;
}

}  // namespace mapsan
