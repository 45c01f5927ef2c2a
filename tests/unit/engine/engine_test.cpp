#include <random>
#include <thread>

#include "tests/unit/engine/replay.h"

namespace mapsan {
namespace {

using enum DeviceKind;

TEST(Engine, ReportsBeforeTheRuntimeActs) {
  Replay program;
  const Array& a = program.array("a");
  const Site site{.file = "main.c", .line = 7};
  const Construct construct{.site = &site, .items = {a.item({.present = true})}};
  ConstructRun run(construct);
  program.engine.dispatch(event::ConstructBegins{run});
  ASSERT_EQ(program.findings(), Findings{"error not-present a"});
  EXPECT_EQ(program.sink.findings[0].location.line, 7);
}

TEST(Engine, CountsConstructsAndRoutines) {
  Replay program;
  program.kernel({});
  program.run({.device = FakeRuntime::kHost});
  program.target_alloc(8);
  EXPECT_EQ(program.sink.tallies[Tally::Of::constructs], 2);
  EXPECT_EQ(program.sink.tallies[Tally::Of::on_host], 1);
  EXPECT_EQ(program.sink.tallies[Tally::Of::api_calls], 1);
}

TEST(Engine, SaysOnceWhatItCannotCheckWithoutAPlugin) {
  Replay program(Level::map, without_plugin);
  program.kernel({});
  program.kernel({});
  EXPECT_EQ(program.sink.unchecked.size(), 1);
}

TEST(Engine, ProvesNoAbsenceAfterUnseenMappings) {
  Replay program;
  const Array& unseen = program.array("unseen");
  program.engine.dispatch(event::MappingsUnseen{unseen.range()});
  program.update({unseen.from()});
  program.update({program.array("absent").from()});
  EXPECT_EQ(program.findings(), Findings{"warning not-present absent"});
}

TEST(Engine, WaitsForTasksThatMayStillUnmapWhatIsFreed) {
  for (const bool unmaps : {false, true}) {
    Replay program;
    const Array& a = program.array("a");
    program.enter({a.to()});
    program.nowait_kernel({}, [&] {
      program.free(a);
      EXPECT_EQ(program.findings(), Findings());
      if (unmaps) program.exit({a.item()});
    });
    EXPECT_EQ(program.findings(), unmaps ? Findings() : Findings{"warning freed-while-mapped a"});
  }
}

TEST(Engine, BlamesAChildOnlyForItsOwnLeaks) {
  Replay program;
  program.enter({program.array("parents").to()});
  program.engine.dispatch(event::Forked{});
  program.enter({program.array("childs").to()});
  program.end();
  EXPECT_EQ(program.findings(), Findings{"note leak childs"});
}

TEST(Engine, ForgetsTheTablesWhenTheRuntimeStops) {
  Replay program;
  const Array& a = program.array("a");
  program.enter({a.to()});
  program.engine.dispatch(event::RuntimeStopped{});
  program.update({a.from()});
  EXPECT_EQ(program.findings(), (Findings{"note leak a", "warning not-present a"}));
}

// The fakes check the locks in every test. These two show that each kind of call is really made.

TEST(Engine, HoldsNoLockWhileItAsksADriver) {
  Replay program(Level::access, with_driver);
  const Array& a = program.array("a");
  program.kernel({a.tofrom()});
  const Operand foreign{program.runtime.allocate(0, 8).value(), 0, 8, 0};
  program.routine({.routine = Routine::is_accessible, .target = foreign, .result = 1});
  for (const char* call : {"allocate_byte", "adopt", "free_byte", "start", "device_address", "read",
                           "write", "margin_of", "memory_at", "accessible"})
    EXPECT_TRUE(program.calls.include(call)) << call;
  EXPECT_EQ(program.findings(), Findings());
}

TEST(Engine, HoldsNoLockWhileItReadsThroughTheRuntime) {
  Replay program(Level::data, without_plugin);
  program.kernel({program.array("a").tofrom()});
  EXPECT_TRUE(program.calls.include("runtime read"));
}

// One thread of a program. Its mistakes concern only its own arrays, so that its findings do not
// depend on how the threads interleave.
class Worker {
 public:
  Worker(Replay& program, const Array& resident, const Array& transient, unsigned seed)
      : program_(program), resident_(resident), transient_(transient), seed_(seed), random_(seed) {}

  void run() {
    constexpr int kSteps = 150;
    for (int step = 0; step < kSteps; ++step) {
      const std::string name = "a" + std::to_string(seed_) + "_" + std::to_string(step);
      take_step(program_.array(name), name, random_() % 3 == 0);
      if (random_() % 4 == 0) std::this_thread::yield();
    }
    program_.engine.dispatch(event::ThreadExits{});
  }

  Findings expected;

 private:
  void take_step(Array& own, const std::string& name, bool faulty) {
    const auto expect = [&](const std::string& finding) {
      if (faulty) expected.insert(finding + " " + name);
    };
    switch (random_() % 7) {
      case 0:
        return program_.kernel({resident_.to(), transient_.to(), own.tofrom()}, [&] {
          std::this_thread::yield();
          program_.copy_of(own)[0] = 1;
        });
      case 1:
        program_.enter({transient_.to()});
        program_.kernel({transient_.item({.present = true})});
        return program_.exit({transient_.item()});
      case 2:
        program_.enter({own.to()});
        if (!faulty) program_.exit({own.item()});
        program_.free(own);
        return expect("warning freed-while-mapped");
      case 3:
        program_.nowait_kernel({resident_.to(), own.tofrom()}, [&] {
          if (faulty) program_.free(own);
        });
        return expect("error pending-transfer");
      case 4:
        program_.kernel({own.item({.to = true}, Array::kLength + (faulty ? 1 : 0))});
        return expect("error section-out-of-bounds");
      case 5: {
        const Operand block = program_.target_alloc(own.range().size);
        program_.target_memcpy(block, Replay::on_host(own));
        return program_.target_free(block);
      }
      default:
        program_.enter({own.to()});
        own[3] = 1;
        if (!faulty) program_.update({own.to()});
        program_.exit({own.from()});
        if (program_.options.level == Level::data) expect("warning overwritten-host-write");
    }
  }

  Replay& program_;
  const Array& resident_;
  const Array& transient_;
  unsigned seed_;
  std::mt19937 random_;
};

void replay_threads(Level level, DeviceKind kind, unsigned seed) {
  SCOPED_TRACE(testing::Message() << "level " << name_of(level) << ", seed " << seed);
  constexpr unsigned kThreads = 4;
  Replay program(level, kind);
  // The first is mapped throughout. The threads map and unmap the second at the same time.
  const Array& resident = program.array("resident");
  const Array& transient = program.array("transient");
  program.enter({resident.to()});
  std::deque<Worker> workers;
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (unsigned index = 0; index < kThreads; ++index) {
    threads.emplace_back(&Worker::run, &workers.emplace_back(program, resident, transient,
                                                             (seed * kThreads) + index));
  }
  for (std::thread& thread : threads) thread.join();
  program.exit({resident.item()});
  program.end();
  Findings expected;
  for (Worker& worker : workers) expected.merge(worker.expected);
  Findings found = program.findings();
  Findings differing;
  std::ranges::set_symmetric_difference(found, expected, std::inserter(differing, differing.end()));
  EXPECT_EQ(differing, Findings());
  EXPECT_FALSE(expected.empty());
}

// With --gtest_shuffle, each repetition has another seed.
void replay_threads(DeviceKind kind) {
  const unsigned seed =
      GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 1;
  for (const Level level : {Level::map, Level::data}) replay_threads(level, kind, seed);
}

TEST(ThreadedReplay, OnTheCpuDevice) { replay_threads(cpu); }
TEST(ThreadedReplay, OnADeviceWithADriver) { replay_threads(with_driver); }
TEST(ThreadedReplay, OnADeviceWithoutAPlugin) { replay_threads(without_plugin); }

}  // namespace
}  // namespace mapsan
