#include "interpose/process.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "interpose/hook.h"
#include "reporters/files.h"
#include "reporters/text.h"

namespace mapsan {
namespace {

std::atomic<Session*> session = nullptr;

Symbols& load_symbols() {
  Dl_info self{};
  dladdr(&session, &self);
  const std::filesystem::path path =
      std::filesystem::canonical(self.dli_fname).parent_path() / MAPSAN_SYMBOLS_MODULE;
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* create = module ? dlsym(module, kSymbolsEntryPoint) : nullptr;
  if (!create) throw std::runtime_error(dlerror());
  return *reinterpret_cast<decltype(&mapsan_create_symbols)>(create)();
}

void at_exit(int status, void* /*unused*/) {
  Session* running = session;
  if (!running) return;
  const HookScope scope;
  const int verdict = running->end();
  if ((status & 0xff) != 0 || verdict == 0) return;
  std::fflush(nullptr);
  _exit(verdict);
}

// Registered before the C library registers the running of destructors, so called after them all.
[[gnu::constructor]] void at_load() { on_exit(at_exit, nullptr); }

}  // namespace

Session& start_session(Runtime& runtime) {
  try {
    Options options;
    if (const char* text = std::getenv(kOptionsVariable)) parse_options(options, text);
    session = new Session(runtime, options, load_symbols());
  } catch (const std::exception& error) {
    write_text("", fmt::format("mapsan: {}\n", printable(error.what())));
    _exit(kUsageExitCode);
  }
  pthread_atfork([] { running_session()->before_fork(); },
                 [] { running_session()->after_fork(false); },
                 [] { running_session()->after_fork(true); });
  return *session;
}

Session* running_session() { return session; }

}  // namespace mapsan
