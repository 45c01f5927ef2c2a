#include "cli/child.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <ctime>

namespace mapsan {

std::error_code Child::start(const std::vector<std::string>& command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& each : command) arguments.push_back(const_cast<char*>(each.c_str()));
  arguments.push_back(nullptr);

  // Job control must stop the launcher too, or the shell would not get its terminal back.
  sigfillset(&awaited_);
  for (const int own : {SIGTSTP, SIGTTIN, SIGTTOU}) sigdelset(&awaited_, own);
  sigset_t original_mask;
  sigprocmask(SIG_BLOCK, &awaited_, &original_mask);
  // With SIGCHLD ignored, the kernel would discard the exit status.
  const sighandler_t original_disposition = std::signal(SIGCHLD, SIG_DFL);

  std::array<int, 2> failure{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, failure.data()) != 0)
    return {errno, std::generic_category()};
  pid_ = fork();
  int error = pid_ < 0 ? errno : 0;
  if (pid_ == 0) {
    close(failure[0]);
    // The program starts once the witness is there.
    recv(failure[1], &error, sizeof error, 0);
    std::signal(SIGCHLD, original_disposition);
    sigprocmask(SIG_SETMASK, &original_mask, nullptr);
    execvp(arguments[0], arguments.data());
    error = errno;
    _exit(write(failure[1], &error, sizeof error) < 0 ? 126 : 127);
  }
  close(failure[1]);
  witness_.start(command);
  shutdown(failure[0], SHUT_WR);
  if (read(failure[0], &error, sizeof error) > 0) waitpid(pid_, nullptr, 0);
  close(failure[0]);
  return {error, std::generic_category()};
}

bool Child::reached_whole_group(const siginfo_t& signal) const {
  if (!witness_.also_got(signal)) return false;
  // Ordinary signals that come close together count as one, and the witness may have counted them so.
  sigset_t same;
  sigemptyset(&same);
  sigaddset(&same, signal.si_signo);
  constexpr timespec kAtOnce{};
  siginfo_t again{};
  while (signal.si_signo < SIGRTMIN && sigtimedwait(&same, &again, &kAtOnce) > 0 &&
         witness_.also_got(again))
    continue;
  return true;
}

void Child::pass_on(const siginfo_t& signal) const {
  // The end of a child and a failed write of ours are our own affair.
  const bool sent_by_process = signal.si_code <= 0;
  if (sent_by_process ? signal.si_pid == getpid() : signal.si_signo == SIGCHLD) return;
  if (reached_whole_group(signal) && getpgid(pid_) == getpgrp()) return;
  // Of what the terminal sends, a hangup goes to the session leader alone.
  const bool hangup = signal.si_signo == SIGHUP && getsid(0) == getpid();
  if (signal.si_code == SI_QUEUE) {
    sigqueue(pid_, signal.si_signo, signal.si_value);
  } else if ((sent_by_process && signal.si_pid != pid_) || hangup) {
    kill(pid_, signal.si_signo);
  }
}

bool Child::wait_briefly() {
  constexpr timespec kMoment = {.tv_sec = 0, .tv_nsec = 20'000'000};
  siginfo_t signal{};
  if (sigtimedwait(&awaited_, &signal, &kMoment) > 0) pass_on(signal);
  // The processes that the program has left behind end here too.
  int status = 0;
  pid_t ended = 0;
  while ((ended = waitpid(-1, &status, WNOHANG)) > 0 && ended != pid_) continue;
  if (ended == pid_) status_ = status;
  if (ended != 0) witness_.stop();
  return ended == 0;
}

int Child::fatal_signal() const { return WIFSIGNALED(status_) ? WTERMSIG(status_) : 0; }

int Child::pass_on_fate() const {
  const int fatal = fatal_signal();
  if (fatal == 0) return WEXITSTATUS(status_);
  // The launcher's core file would replace the program's.
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(fatal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, fatal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(fatal);
  return 128 + fatal;
}

}  // namespace mapsan
