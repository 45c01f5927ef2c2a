// The routines that run another program.
#include <alloca.h>
#include <spawn.h>
#include <unistd.h>

#include <climits>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <utility>

#include "interpose/children.h"
#include "interpose/hook.h"
#include "interpose/libc/hidden.h"
#include "interpose/unsupported.h"
#include "observe/pages/closed_pages.h"

namespace {

namespace children = mapsan::children;
using Strings = char* const*;

// `start` returns whether the program has been started.
template <typename Start>
void run(const char* program, Strings environment, const Start& start) {
  const std::size_t size = children::room_for(environment);
  const std::span room(static_cast<char**>(alloca(size * sizeof(char*))), size);
  const bool is_lost = children::note_if_lost(program);
  if (!start(children::environment_for(environment, room)) && is_lost) children::take_back_loss();
}

// `exec` returns only if it has failed.
template <typename Exec>
int replace(const char* program, Strings environment, const Exec& exec) {
  run(program, environment, [&](Strings completed) { return exec(completed) != -1; });
  return -1;
}

template <typename Spawn>
int spawn(const char* program, Strings environment, const Spawn& call) {
  int error = 0;
  run(program, environment, [&](Strings completed) { return (error = call(completed)) == 0; });
  return error;
}

// For system and popen, which take the process's own environment.
template <typename Call>
auto run_shell(const char* command, const Call& call) {
  // The command may lie in a page that is closed for the sake of a stale array beside it.
  const mapsan::pages::Held open({mapsan::AnyAddress(command), PATH_MAX});
  decltype(call()) result{};
  run(command, environ, [&](Strings completed) {
    char** own = environ;
    if (completed != own) environ = const_cast<char**>(completed);
    result = call();
    if (completed != own && environ == completed) environ = own;
    return true;
  });
  return result;
}

// Takes the arguments up to and including the null from `rest`.
template <typename Exec>
int with_list(const char* first, std::va_list& rest, const Exec& exec) {
  std::va_list ahead;
  va_copy(ahead, rest);
  std::size_t count = 0;
  for (const char* each = first; each; each = va_arg(ahead, const char*)) ++count;
  va_end(ahead);
  auto** arguments = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (std::size_t index = 1; index <= count; ++index) arguments[index] = va_arg(rest, char*);
  return exec(arguments);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,modernize-avoid-variadic-functions)
MAPSAN_HOOK int execve(const char* path, Strings arguments, Strings environment) noexcept {
  mapsan::name_static_program(path, false);
  return replace(path, environment,
                 [&](Strings all) { return MAPSAN_HIDDEN(execve)(path, arguments, all); });
}

MAPSAN_HOOK int execvpe(const char* file, Strings arguments, Strings environment) noexcept {
  mapsan::name_static_program(file, true);
  return replace(file, environment,
                 [&](Strings all) { return MAPSAN_HIDDEN(execvpe)(file, arguments, all); });
}

MAPSAN_HOOK int fexecve(int file, Strings arguments, Strings environment) noexcept {
  return replace("", environment,
                 [&](Strings all) { return MAPSAN_HIDDEN(fexecve)(file, arguments, all); });
}

MAPSAN_HOOK int execveat(int folder, const char* path, Strings arguments, Strings environment,
                         int flags) noexcept {
  return replace(path, environment, [&](Strings all) {
    return MAPSAN_HIDDEN(execveat)(folder, path, arguments, all, flags);
  });
}

MAPSAN_HOOK int execv(const char* path, Strings arguments) noexcept {
  return execve(path, arguments, environ);
}

MAPSAN_HOOK int execvp(const char* file, Strings arguments) noexcept {
  return execvpe(file, arguments, environ);
}

#define LIST_HOOK(hook, exec, environment)                                                   \
  MAPSAN_HOOK int hook(const char* path, const char* first, ...) noexcept {                  \
    std::va_list rest;                                                                       \
    va_start(rest, first);                                                                   \
    const int result = with_list(                                                            \
        first, rest, [&](Strings arguments) { return exec(path, arguments, environment); }); \
    va_end(rest);                                                                            \
    return result;                                                                           \
  }
LIST_HOOK(execl, execve, environ)
LIST_HOOK(execlp, execvpe, environ)
LIST_HOOK(execle, execve, va_arg(rest, Strings))

#define SPAWN_HOOK(hook, search)                                                                  \
  MAPSAN_HOOK int hook(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions, \
                       const posix_spawnattr_t* attributes, Strings arguments,                    \
                       Strings environment) {                                                     \
    mapsan::name_static_program(path, search);                                                    \
    return spawn(path, environment, [&](Strings all) {                                            \
      return MAPSAN_HIDDEN(hook)(child, path, actions, attributes, arguments, all);               \
    });                                                                                           \
  }
SPAWN_HOOK(posix_spawn, false)
SPAWN_HOOK(posix_spawnp, true)

MAPSAN_HOOK int system(const char* command) {
  return run_shell(command, [&] { return MAPSAN_HIDDEN(system)(command); });
}

MAPSAN_HOOK std::FILE* popen(const char* command, const char* mode) {
  return run_shell(command, [&] { return MAPSAN_HIDDEN(popen)(command, mode); });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,modernize-avoid-variadic-functions)
