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

template <typename Create>
auto load_module(std::string_view name, const char* entry_point) {
  Dl_info self{};
  dladdr(&session, &self);
  const std::filesystem::path path = std::filesystem::canonical(self.dli_fname).parent_path() /
                                     fmt::format("mapsan/libmapsan-{}.so", name);
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* create = module ? dlsym(module, entry_point) : nullptr;
  if (!create) throw std::runtime_error(dlerror());
  return reinterpret_cast<Create*>(create)();
}

[[noreturn]] void give_up(const std::exception& error) {
  write_text("", fmt::format("mapsan: {}\n", printable(error.what())));
  _exit(kUsageExitCode);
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

Session* start_session(Runtime& runtime) {
  static constinit std::mutex starting;
  const std::scoped_lock held(starting);
  if (Session* running = session) {
    running->unchecked({fmt::format("what goes through {}", runtime.name()),
                        "mapsan follows only the first offload runtime that a process uses"});
    return nullptr;
  }
  try {
    Options options;
    if (const char* text = std::getenv(kOptionsVariable)) parse_options(options, text);
    session =
        new Session(runtime, options,
                    *load_module<decltype(mapsan_create_symbols)>("symbols", kSymbolsEntryPoint));
  } catch (const std::exception& error) {
    give_up(error);
  }
  pthread_atfork([] { running_session()->before_fork(); },
                 [] { running_session()->after_fork(false); },
                 [] { running_session()->after_fork(true); });
  return session;
}

void call_at_thread_exit() {
  static const pthread_key_t kKey = [] {
    pthread_key_t key{};
    pthread_key_create(&key, [](void* /*unused*/) {
      const HookScope scope;
      running_session()->thread_exits();
    });
    return key;
  }();
  pthread_setspecific(kKey, &kKey);
}

Plugin* load_plugin(std::string_view kind) {
  if (kind != "cpu") return nullptr;
  try {
    static Plugin* const kCpu =
        load_module<decltype(mapsan_create_plugin)>(kind, kPluginEntryPoint);
    return kCpu;
  } catch (const std::exception& error) {
    give_up(error);
  }
}

Session* running_session() { return session; }

}  // namespace mapsan
