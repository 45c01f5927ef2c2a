// Each scenario is a faulty program and its correct twin in one.
#include "tests/unit/engine/replay.h"

namespace mapsan {
namespace {

using Scenario = void (*)(Replay& program, Array& a, bool faulty);
using Kinds = std::initializer_list<DeviceKind>;
using enum DeviceKind;

constexpr Kinds kAllKinds = {cpu, with_driver, without_plugin};
constexpr Kinds kWithPlugin = {cpu, with_driver};
constexpr std::size_t kLength = Array::kLength;
constexpr std::size_t kBytes = kLength * sizeof(int);

// The faulty twin gets exactly that finding at `level`, and the correct twin gets none at any level.
void expect_twins(Level level, Kinds kinds, const char* finding, Scenario scenario) {
  const auto findings = [&](Level at, DeviceKind kind, bool faulty) {
    Replay program(at, kind);
    scenario(program, program.array("a"), faulty);
    // The runtime has ended a faulty program that has a fatal step, and all of its mappings are left.
    if (program.sink.findings.empty()) program.end();
    return program.findings();
  };
  for (const DeviceKind kind : kinds) {
    SCOPED_TRACE(testing::Message() << "kind of device " << static_cast<int>(kind));
    EXPECT_EQ(findings(level, kind, true), Findings{finding});
    for (const Level at : {Level::map, Level::data, Level::access})
      EXPECT_EQ(findings(at, kind, false), Findings()) << "at level " << name_of(at);
  }
}

#define TWINS(suite, test, level, kinds, finding)                  \
  void test(Replay& program, Array& a, bool faulty);               \
  TEST(suite, test) { expect_twins(level, kinds, finding, test); } \
  void test(Replay& program, [[maybe_unused]] Array& a, bool faulty)

// checks/map

TWINS(MapRules, MappingCannotGrow, Level::map, kAllKinds, "error map-extension a") {
  program.enter({a.item({.to = true}, faulty ? kLength / 2 : kLength)});
  program.kernel({a.to()});
  if (!faulty) program.exit({a.item()});
}

TWINS(MapRules, PresentModifier, Level::map, kAllKinds, "error not-present a") {
  if (!faulty) program.enter({a.to()});
  program.kernel({a.item({.present = true})});
  if (!faulty) program.exit({a.item()});
}

TWINS(MapRules, UpdateOnAnotherDevice, Level::map, kAllKinds, "warning not-present a") {
  program.enter({a.to()});
  program.run({.kind = ConstructKind::update, .device = faulty ? 1 : 0, .items = {a.from()}});
  program.exit({a.item()});
}

TWINS(MapRules, SectionLeavesItsBlock, Level::map, kAllKinds, "error section-out-of-bounds a") {
  program.kernel({a.item({.to = true}, faulty ? kLength + 1 : kLength)});
}

TWINS(MapRules, FreedWhileMapped, Level::map, kAllKinds, "warning freed-while-mapped a") {
  program.enter({a.to()});
  if (!faulty) program.exit({a.item()});
  program.free(a);
}

TWINS(MapRules, NewStorageMeetsOldMapping, Level::map, kAllKinds, "error stale-mapping a") {
  program.enter({a.to()});
  if (!faulty) program.exit({a.item()});
  program.free(a);
  // That was freed-while-mapped.
  if (faulty) program.sink.findings.clear();
  program.kernel({a.to()});
}

TWINS(MapRules, FreedBeforeTaskRuns, Level::map, kAllKinds, "error pending-transfer a") {
  program.nowait_kernel({a.tofrom()}, [&] {
    if (faulty) program.free(a);
  });
  program.taskwait();
  if (!faulty) program.free(a);
}

TWINS(MapRules, KernelGetsHostPointer, Level::map, kAllKinds, "warning unmapped-pointer a") {
  if (!faulty) program.enter({a.to()});
  program.kernel({a.item({.implicit = true, .parameter = true}, 0)});
  if (!faulty) program.exit({a.item()});
}

TWINS(MapRules, CopyNamesAnotherDevice, Level::map, kWithPlugin, "error wrong-device") {
  const Operand block = program.target_alloc(kBytes, 1);
  program.target_memcpy({block.address, 0, kBytes, faulty ? 0 : 1}, Replay::on_host(a));
  program.target_free(block);
}

TWINS(MapRules, CopyHasSwappedPointers, Level::map, kAllKinds, "error address-mixup") {
  const Operand block = program.target_alloc(kBytes);
  Operand to = block;
  Operand from = Replay::on_host(a);
  if (faulty) std::swap(to.address, from.address);
  program.target_memcpy(to, from);
  program.target_free(block);
}

TWINS(MapRules, CopyIsTooLong, Level::map, kAllKinds, "error copy-out-of-bounds") {
  const Operand block = program.target_alloc(faulty ? kBytes - 1 : kBytes);
  program.target_memcpy({block.address, 0, kBytes, 0}, Replay::on_host(a));
  program.target_free(block);
}

TWINS(MapRules, CopyAfterFree, Level::map, {cpu}, "error use-after-free") {
  const Operand block = program.target_alloc(kBytes);
  if (faulty) program.target_free(block);
  program.target_memcpy(block, Replay::on_host(a));
  if (!faulty) program.target_free(block);
}

TWINS(MapRules, FreeInsideBlock, Level::map, kAllKinds, "error invalid-free") {
  Operand block = program.target_alloc(kBytes);
  if (faulty) block.address += sizeof(int);
  program.target_free(block);
}

TWINS(MapRules, AssociationIsNotThere, Level::map, kAllKinds, "error bad-association") {
  const Operand block = program.target_alloc(kBytes);
  const Operand host{a.range().begin.value(), 0, kBytes, 0};
  if (!faulty) program.routine({Routine::associate, "omp_target_associate_ptr", host, block});
  program.routine({Routine::disassociate, "omp_target_disassociate_ptr", host});
  program.target_free(block);
}

TWINS(MapRules, NoSuchDevice, Level::map, kAllKinds, "error invalid-device") {
  program.run({.device = FakeRuntime::kHost + (faulty ? 1 : 0), .items = {a.tofrom()}});
}

TWINS(MapRules, RuntimeAnswersWrongly, Level::map, kWithPlugin, "warning wrong-accessibility") {
  program.routine({.routine = Routine::is_accessible,
                   .target = {a.range().begin.value(), 0, kBytes, 0},
                   .result = faulty ? 1U : 0U});
}

TWINS(MapRules, KernelRunsOnHost, Level::map, kAllKinds, "warning host-fallback") {
  program.runtime.offloading = !faulty;
  program.kernel({a.tofrom()});
}

TWINS(MapRules, LeftMappedAtExit, Level::map, kAllKinds, "note leak a") {
  program.enter({a.to()});
  if (!faulty) program.exit({a.item()});
}

// checks/data

TWINS(DataRules, CopyToIsSkipped, Level::data, kAllKinds, "warning skipped-copy-to a") {
  program.enter({a.to()});
  a[3] = 1;
  program.kernel({a.item({.to = true, .always = !faulty})});
  program.exit({a.item()});
}

TWINS(DataRules, CopyBackIsSkipped, Level::data, kAllKinds, "warning skipped-copy-back a") {
  program.enter({a.to()});
  program.kernel({a.item({.from = true, .always = !faulty})}, [&] { program.copy_of(a)[3] = 1; });
  program.exit({a.item()});
}

TWINS(DataRules, CopyBackOverwrites, Level::data, kAllKinds, "warning overwritten-host-write a") {
  program.enter({a.to()});
  a[3] = 1;
  if (!faulty) program.update({a.to()});
  program.exit({a.from()});
}

TWINS(DataRules, DeviceWriteIsLost, Level::data, kAllKinds, "note lost-device-write a") {
  program.kernel({faulty ? a.to() : a.tofrom()}, [&] { program.copy_of(a)[3] = 1; });
}

TWINS(DataRules, DataHoldsHostPointer, Level::data, kAllKinds, "note unmapped-pointer a") {
  const std::uintptr_t pointer = faulty ? program.array("b").range().begin.value() : 0;
  std::memcpy(&a[0], &pointer, sizeof pointer);
  program.kernel({a.to()});
}

// checks/access, from the markers in a GPU's memory

TWINS(AccessRules, CanaryIsHit, Level::access, {with_driver}, "error device-out-of-bounds a") {
  program.kernel({a.tofrom()}, [&] { program.copy_of(a)[faulty ? kLength : kLength - 1] = 1; });
}

TWINS(AccessRules, PoisonReturns, Level::access, {with_driver}, "warning uninitialized-read a") {
  program.kernel({a.from()}, [&] { std::fill_n(program.copy_of(a), faulty ? 0 : kLength, 1); });
}

}  // namespace
}  // namespace mapsan
