// The HSA plugin against the double of the driver, with and without XNACK.
#include <gtest/gtest.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <array>
#include <cstdlib>

#include "tests/gpu/plugin_loader.h"

namespace mapsan {
namespace {

class Hsa : public testing::Test {
 protected:
  static constexpr std::size_t kSize = 4096;

  void SetUp() override {
    ASSERT_EQ(hsa_init(), HSA_STATUS_SUCCESS);
    plugin_ = load(PLUGIN);
    ASSERT_TRUE(plugin_);
    hsa_iterate_agents(
        [](hsa_agent_t agent, void* agents) {
          static_cast<std::vector<hsa_agent_t>*>(agents)->push_back(agent);
          return HSA_STATUS_SUCCESS;
        },
        &agents_);
    ASSERT_EQ(agents_.size(), 3);
    for (const int ordinal : {0, 1}) {
      blocks_.at(ordinal) = allocate(gpu(ordinal));
      ASSERT_EQ(plugin_->adopt(DeviceAddress(blocks_.at(ordinal))), ordinal);
    }
    page_ = {HostAddress(std::aligned_alloc(kSize, kSize)), kSize};
  }

  hsa_agent_t gpu(int ordinal) { return agents_.at(ordinal + 1); }

  static char* allocate(hsa_agent_t agent) {
    void* block = nullptr;
    hsa_amd_agent_iterate_memory_pools(
        agent,
        [](hsa_amd_memory_pool_t pool, void* result) {
          return hsa_amd_memory_pool_allocate(pool, kSize, 0, static_cast<void**>(result));
        },
        static_cast<void*>(&block));
    return static_cast<char*>(block);
  }

  std::optional<bool> reaches_page(int ordinal, bool unified = false) {
    return ask(*plugin_, ordinal, page_.begin.pointer(), kSize, page_, unified);
  }

  void declare(std::uint64_t access, int ordinal) {
    hsa_amd_svm_attribute_pair_t attribute{access, gpu(ordinal).handle};
    ASSERT_EQ(hsa_amd_svm_attributes_set(page_.begin.pointer(), kSize, &attribute, 1),
              HSA_STATUS_SUCCESS);
  }

  Plugin* plugin_ = nullptr;
  std::vector<hsa_agent_t> agents_;
  std::array<char*, 2> blocks_{};
  HostRange page_;
};
using HsaWithXnack = Hsa;

TEST_F(Hsa, TheOwnerReachesItsMemoryAlthoughNoAgentIsListed) {
  EXPECT_EQ(ask(*plugin_, 0, blocks_[0], kSize), true);
  EXPECT_EQ(ask(*plugin_, 1, blocks_[0], kSize), false);
  EXPECT_EQ(ask(*plugin_, kHostOrdinal, blocks_[0], kSize), false);
}

TEST_F(Hsa, EveryListedAgentCounts) {
  const std::array allowed{gpu(0), gpu(1)};
  char* block = allocate(agents_[0]);
  EXPECT_EQ(ask(*plugin_, 1, block, kSize), false);
  ASSERT_EQ(hsa_amd_agents_allow_access(2, allowed.data(), nullptr, block), HSA_STATUS_SUCCESS);
  for (const int ordinal : {kHostOrdinal, 0, 1})
    EXPECT_EQ(ask(*plugin_, ordinal, block, kSize), true);
}

TEST_F(Hsa, TheOffsetInTheBlockCounts) {
  EXPECT_EQ(ask(*plugin_, 1, blocks_[1] + 96, 4000), true);
  EXPECT_EQ(ask(*plugin_, 1, blocks_[1] + 96, 4001), false);
}

TEST_F(Hsa, LockedMemoryIsForTheAgentsThatItWasLockedFor) {
  hsa_agent_t agent = gpu(1);
  void* locked = nullptr;
  ASSERT_EQ(hsa_amd_memory_lock(page_.begin.pointer(), kSize, &agent, 1, &locked),
            HSA_STATUS_SUCCESS);
  EXPECT_EQ(reaches_page(0), false);
  EXPECT_EQ(reaches_page(1), true);
  EXPECT_EQ(reaches_page(kHostOrdinal), true);
}

TEST_F(Hsa, PagesMustBeDeclaredWhateverTheProgramRequires) {
  EXPECT_EQ(reaches_page(0, true), false);
  declare(HSA_AMD_SVM_ATTRIB_AGENT_ACCESSIBLE_IN_PLACE, 0);
  EXPECT_EQ(reaches_page(0), true);
  EXPECT_EQ(reaches_page(1), false);
}

TEST_F(HsaWithXnack, PagesAreAccessibleUnlessDenied) {
  declare(HSA_AMD_SVM_ATTRIB_AGENT_NO_ACCESS, 0);
  EXPECT_EQ(reaches_page(0), false);
  EXPECT_EQ(reaches_page(1), true);
}

TEST_F(Hsa, ReadsOnlyInsideABlock) {
  std::array<std::byte, 2> bytes{};
  EXPECT_TRUE(plugin_->read(DeviceAddress(blocks_[0] + kSize - 2), bytes));
  EXPECT_FALSE(plugin_->read(DeviceAddress(blocks_[0] + kSize - 1), bytes));
}

// Run with the vendor's library, which on a machine without a GPU does not even start.
TEST(RealHsa, ClaimsNothingThatIsNotAGpus) {
  hsa_init();
  Plugin* plugin = load(PLUGIN);
  ASSERT_TRUE(plugin);
  std::array<std::byte, 8> local{};
  EXPECT_FALSE(plugin->adopt(DeviceAddress(local.data())));
  EXPECT_FALSE(plugin->memory_at(HostAddress(local.data()).value()).known());
  EXPECT_FALSE(plugin->read(DeviceAddress(local.data()), local));
  EXPECT_EQ(ask(*plugin, 0, local.data(), 8), std::nullopt);
}

}  // namespace
}  // namespace mapsan
