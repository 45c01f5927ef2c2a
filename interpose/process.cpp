#include "interpose/process.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "interpose/hook.h"
#include "reporters/files.h"
#include "reporters/text.h"

namespace mapsan {
namespace {

std::atomic<Session*> session = nullptr;

std::filesystem::path module_path(std::string_view name) {
  Dl_info self{};
  dladdr(&session, &self);
  return std::filesystem::canonical(self.dli_fname).parent_path() /
         fmt::format("mapsan/libmapsan-{}.so", name);
}

template <typename Create>
auto load_module(std::string_view name, const char* entry_point) {
  void* module = dlopen(module_path(name).c_str(), RTLD_NOW | RTLD_LOCAL);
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
  static constinit std::mutex loading;
  static auto* const kLoaded = new std::map<std::string, Plugin*>;
  try {
    const std::scoped_lock held(loading);
    const auto [known, is_new] = kLoaded->try_emplace(std::string(kind));
    // Those of GPUs are left out of a build that lacks their vendor's headers.
    if (is_new && (kind == "cpu" || std::filesystem::exists(module_path(kind))))
      known->second = load_module<decltype(mapsan_create_plugin)>(kind, kPluginEntryPoint);
    return known->second;
  } catch (const std::exception& error) {
    give_up(error);
  }
}

Session* running_session() { return session; }

}  // namespace mapsan
