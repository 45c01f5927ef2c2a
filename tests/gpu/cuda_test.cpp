// The CUDA plugin against the double of the driver. Only device 1 has pageable access.
#include <cuda.h>
#include <gtest/gtest.h>

#include <array>
#include <utility>

#include "tests/gpu/plugin_loader.h"

extern "C" CUresult cuCtxCreate_v2(
    CUcontext* context, unsigned flags,
    CUdevice device);  // NOLINT(readability-redundant-declaration): not in CUDA 13.
extern "C" CUresult launch_as_the_runtime_does(CUstream stream);
extern "C" CUresult launch_as_a_newer_runtime_does(CUstream stream);
extern "C" CUresult cuda_double_tell_of_call(unsigned id, const void* parameters);
extern "C" void restart_the_runtime();

namespace mapsan {
namespace {

class Cuda : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(cuInit(0), CUDA_SUCCESS);
    plugin_ = load(PLUGIN);
    ASSERT_TRUE(plugin_);
    for (const int ordinal : {0, 1}) {
      ASSERT_EQ(cuCtxCreate_v2(&contexts_.at(ordinal), 0, ordinal), CUDA_SUCCESS);
      blocks_.at(ordinal) = allocate();
      ASSERT_EQ(plugin_->adopt(DeviceAddress(blocks_.at(ordinal))), ordinal);
    }
  }

  static char* allocate() {
    CUdeviceptr block = 0;
    EXPECT_EQ(cuMemAlloc(&block, 1000), CUDA_SUCCESS);
    return reinterpret_cast<char*>(block);
  }

  static CUcontext current() {
    CUcontext context = nullptr;
    cuCtxGetCurrent(&context);
    return context;
  }

  Plugin* plugin_ = nullptr;
  std::array<CUcontext, 2> contexts_{};
  std::array<char*, 2> blocks_{};
};

TEST_F(Cuda, ADeviceReachesItsOwnMemoryAndNobodyElseDoes) {
  EXPECT_EQ(ask(*plugin_, 0, blocks_[0], 1000), true);
  EXPECT_EQ(ask(*plugin_, 1, blocks_[0], 1000), false);
  EXPECT_EQ(ask(*plugin_, kHostOrdinal, blocks_[0], 1000), false);
}

TEST_F(Cuda, TheOffsetInTheBlockCounts) {
  EXPECT_EQ(ask(*plugin_, 0, blocks_[0] + 600, 400), true);
  EXPECT_EQ(ask(*plugin_, 0, blocks_[0] + 600, 401), false);
}

TEST_F(Cuda, PeerAccessIsAskedInTheNamedDevicesContextAndTheCallersStays) {
  cuCtxSetCurrent(contexts_[0]);
  ASSERT_EQ(cuCtxEnablePeerAccess(contexts_[1], 0), CUDA_SUCCESS);
  for (CUcontext callers : {contexts_[0], contexts_[1]}) {
    cuCtxSetCurrent(callers);
    EXPECT_EQ(ask(*plugin_, 0, blocks_[1], 8), true);
    EXPECT_EQ(ask(*plugin_, 1, blocks_[0], 8), false);
    EXPECT_EQ(current(), callers);
  }
}

TEST_F(Cuda, PageableAccessIsTheDevicesAttributeWhateverTheProgramRequires) {
  const std::vector<char> heap(100);
  const HostRange range{HostAddress(heap.data()), heap.size()};
  for (const bool unified : {false, true}) {
    EXPECT_EQ(ask(*plugin_, 0, heap.data(), 100, range, unified), false);
    EXPECT_EQ(ask(*plugin_, 1, heap.data(), 100, range, unified), true);
  }
}

TEST_F(Cuda, ManagedAndPinnedMemoryIsEverybodys) {
  CUdeviceptr managed = 0;
  void* pinned = nullptr;
  ASSERT_EQ(cuMemAllocManaged(&managed, 64, CU_MEM_ATTACH_GLOBAL), CUDA_SUCCESS);
  ASSERT_EQ(cuMemAllocHost(&pinned, 64), CUDA_SUCCESS);
  for (const int ordinal : {kHostOrdinal, 0, 1}) {
    EXPECT_EQ(ask(*plugin_, ordinal, reinterpret_cast<void*>(managed), 64), true);
    EXPECT_EQ(ask(*plugin_, ordinal, pinned, 64), true);
  }
  EXPECT_EQ(plugin_->memory_at(managed).kind, Memory::Kind::shared);
  EXPECT_EQ(plugin_->memory_at(HostAddress(pinned).value()).kind, Memory::Kind::pinned);
}

TEST_F(Cuda, UnknownMemoryGetsNoAnswer) {
  const int local = 0;
  EXPECT_FALSE(plugin_->memory_at(HostAddress(&local).value()).known());
  EXPECT_FALSE(plugin_->adopt(DeviceAddress(&local)));
  EXPECT_EQ(ask(*plugin_, 0, &local, sizeof local), std::nullopt);
}

TEST_F(Cuda, ReadsAnotherContextsMemoryAndLeavesTheCallersCurrent) {
  const std::array written{std::byte{1}, std::byte{2}};
  std::array<std::byte, 2> read{};
  ASSERT_EQ(current(), contexts_[1]);
  EXPECT_TRUE(plugin_->write(DeviceAddress(blocks_[0]), written));
  EXPECT_TRUE(plugin_->read(DeviceAddress(blocks_[0]), read));
  EXPECT_EQ(read, written);
  EXPECT_EQ(current(), contexts_[1]);
}

TEST_F(Cuda, AForkedChildLeavesTheDriverAlone) {
  std::array<std::byte, 2> read{};
  const auto in_child = [&] {
    plugin_->after_fork_in_child();
    _Exit(plugin_->read(DeviceAddress(blocks_[0]), read));
  };
  EXPECT_EXIT(in_child(), testing::ExitedWithCode(0), "");
}

struct Recorder final : DriverObserver {
  std::optional<Launch> launch() override { return Launch{0, 0, true}; }
  void kernel_starts(const void* /*code*/) override { calls += "start "; }
  void kernel_ends() override { calls += "end "; }
  void driver_did(const DriverEvent& event) override { events.push_back(event); }
  void driver_unseen(const char* /*why*/) override {}

  std::string calls;
  std::vector<DriverEvent> events;
};

// CUPTI has one subscriber for all tests.
Recorder& fresh_recorder() {
  static Recorder recorder;
  return recorder = {};
}

TEST_F(Cuda, SeesALaunchThroughTheRuntimesTableOfFunctions) {
  Recorder& recorder = fresh_recorder();
  const CUresult bare = launch_as_the_runtime_does(CU_STREAM_PER_THREAD);
  plugin_->attach(recorder);
  EXPECT_EQ(launch_as_the_runtime_does(CU_STREAM_PER_THREAD), bare);
  EXPECT_EQ(recorder.calls, "start end ");
  restart_the_runtime();
  plugin_->attach(recorder);
  launch_as_the_runtime_does(CU_STREAM_PER_THREAD);
  EXPECT_EQ(recorder.calls, "start end start end ");
}

TEST_F(Cuda, SeesALaunchWithAConfigurationAndWaitsForItsStream) {
  Recorder& recorder = fresh_recorder();
  restart_the_runtime();
  const CUresult bare = launch_as_a_newer_runtime_does(CU_STREAM_PER_THREAD);
  plugin_->attach(recorder);
  EXPECT_EQ(launch_as_a_newer_runtime_does(CU_STREAM_PER_THREAD), bare);
  EXPECT_EQ(recorder.calls, "start end ");
  // The wait fails on a stream that the driver does not know.
  launch_as_a_newer_runtime_does(reinterpret_cast<CUstream>(&recorder));
  EXPECT_EQ(recorder.calls, "start end ");
}

#ifdef WITH_CUPTI

class CudaTracing : public Cuda {
 protected:
  using Kind = DriverEvent::Kind;
  // Each as an offset and a size.
  using Written = std::vector<std::pair<std::size_t, std::size_t>>;

  void SetUp() override {
    Cuda::SetUp();
    plugin_->attach(recorder_);
    recorder_.events.clear();
    block_ = reinterpret_cast<CUdeviceptr>(blocks_[1]);
  }

  // What the engine is told that a call has written in `block_` or in `host_`.
  Written written_by(CUresult result, bool on_host = false) {
    EXPECT_EQ(result, CUDA_SUCCESS);
    Written written;
    for (const DriverEvent& event : std::exchange(recorder_.events, {})) {
      if ((event.kind == Kind::copied_to_host) != on_host) continue;
      const std::size_t offset =
          on_host ? event.host.value() - host() : event.device.begin.value() - block_;
      if (offset < host_.size()) written.emplace_back(offset, event.device.size);
    }
    return written;
  }
  CUdeviceptr host() { return reinterpret_cast<CUdeviceptr>(host_.data()); }

  Recorder& recorder_ = fresh_recorder();
  CUdeviceptr block_ = 0;
  std::array<char, 1000> host_{};
};

TEST_F(CudaTracing, AGenericCopyWritesOnlyItsDestination) {
  EXPECT_EQ(written_by(cuMemcpy(block_ + 8, host(), 40)), (Written{{8, 40}}));
  EXPECT_EQ(written_by(cuMemcpy(block_ + 8, host(), 40), true), Written());
  EXPECT_EQ(written_by(cuMemcpy(host() + 16, block_, 24), true), (Written{{16, 24}}));
  EXPECT_EQ(written_by(cuMemcpy(host() + 16, block_, 24)), Written());
}

TEST_F(CudaTracing, APeerCopyWritesTheOtherDevice) {
  const auto source = reinterpret_cast<CUdeviceptr>(blocks_[0]);
  EXPECT_EQ(written_by(cuMemcpyPeer(block_ + 4, contexts_[1], source, contexts_[0], 12)),
            (Written{{4, 12}}));
}

TEST_F(CudaTracing, AMemsetCountsElementsAndRows) {
  EXPECT_EQ(written_by(cuMemsetD8(block_ + 1, 7, 10)), (Written{{1, 10}}));
  EXPECT_EQ(written_by(cuMemsetD32Async(block_ + 4, 7, 10, nullptr)), (Written{{4, 40}}));
  EXPECT_EQ(written_by(cuMemsetD2D16(block_, 100, 7, 10, 3)), (Written{{0, 220}}));
}

TEST_F(CudaTracing, ABoxReachesFromItsFirstByteToItsLast) {
  const CUDA_MEMCPY3D box{.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = host_.data(),
                          .srcPitch = 8,
                          .srcHeight = 2,
                          .dstXInBytes = 4,
                          .dstY = 1,
                          .dstZ = 2,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = block_,
                          .dstPitch = 20,
                          .dstHeight = 5,
                          .WidthInBytes = 8,
                          .Height = 2,
                          .Depth = 3};
  EXPECT_EQ(written_by(cuMemcpy3D(&box)), (Written{{224, 228}}));
}

// The calls are told by their numbers, since the headers of an older CUDA lack them.
class CudaNewerCalls : public CudaTracing {
 protected:
  Written written_by_batch(unsigned call) {
    std::array to{block_, block_ + 100};
    std::array from{host(), host()};
    std::array<std::size_t, 2> sizes{8, 16};
    const std::array<void*, 9> parameters{to.data(), from.data(), sizes.data(),
                                          reinterpret_cast<void*>(sizes.size())};
    return written_by(cuda_double_tell_of_call(call, parameters.data()));
  }
};

TEST_F(CudaNewerCalls, EachCopyOfABatchOfCuda12Counts) {
  for (const unsigned call : {776, 777})
    EXPECT_EQ(written_by_batch(call), (Written{{0, 8}, {100, 16}}));
}

TEST_F(CudaNewerCalls, TheBatchAndTheWaitOfCuda13AreSeen) {
  for (const unsigned call : {796, 797})
    EXPECT_EQ(written_by_batch(call), (Written{{0, 8}, {100, 16}}));
  cuda_double_tell_of_call(800, static_cast<const void*>(&contexts_[1]));
  ASSERT_FALSE(recorder_.events.empty());
  EXPECT_EQ(recorder_.events.back().kind, Kind::synchronised);
}

#endif

}  // namespace
}  // namespace mapsan
