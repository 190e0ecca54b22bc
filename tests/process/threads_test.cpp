#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <fstream>
#include <thread>

#include "base/parallel.h"
#include "base/thread_count.h"
#include "process/work.h"
#include "support/helpers.h"

namespace mantissa::testing {
namespace {

constexpr std::array<Policy, 4> kPolicies = {{{FloatType::bf16, Precision::automatic, WiderFloats::allow, true},
                                              {FloatType::fp16, Precision::fp32, WiderFloats::allow, false},
                                              {FloatType::tf32, Precision::tf32, WiderFloats::allow, false},
                                              {FloatType::fp32, Precision::bf16, WiderFloats::allow, true}}};
constexpr std::array kStoredAs = {DType::bf16, DType::fp16, DType::fp32, DType::fp32};

TEST(Threads, SixteenKeepTheirOwnScopesWhileAnotherChangesTheSettings) {
  const Threads restored(num_threads());
  set_policy(kPolicies[0]);
  const std::jthread meddler([](const std::stop_token& stop) {
    for (std::size_t turn = 0; !stop.stop_requested(); ++turn) {
      set_policy(kPolicies[turn % kPolicies.size()]);
      set_num_threads(static_cast<int>(1 + turn % 9));
      if (turn % 16 == 0) release_memory();
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    set_policy({});
  });
  std::vector<std::jthread> servers(16);
  for (std::size_t index = 0; index < servers.size(); ++index) {
    servers[index] = std::jthread([own = index % kPolicies.size(), index] {
      for (std::int64_t round = 0; round < 12; ++round) {
        EXPECT_EQ(std::ranges::count(kPolicies, current_policy()), 1) << "half of a change was seen";
        const PolicyScope scope(kPolicies[own]);
        const Profile profile;
        EXPECT_TRUE(computes_rightly(40 + 11 * round + static_cast<std::int64_t>(index)));
        EXPECT_EQ(ones({3}).dtype(), kStoredAs[own]);
        for (const OpRecord& record : profile.records()) EXPECT_EQ(record.policy, kPolicies[own]);
      }
    });
  }
}

TEST(Threads, ATensorMayBeReadByManyAndFreedByAny) {
  const Threads threads(3);
  for (int round = 0; round < 20; ++round) {
    std::vector<std::jthread> readers(8);
    const Tensor shared = full({300, 300}, round);
    for (std::jthread& reader : readers) {
      reader = std::jthread([shared, round] { EXPECT_EQ(sum(transpose(shared)).item<int>(), 90'000 * round); });
    }
  }
}

TEST(Threads, OursLeaveSignalsToTheProgram) {
  const auto is_blocked = [](int signal) {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    return sigismember(&blocked, signal) == 1;
  };
  std::atomic<int> arrived = 0;
  parallel_for(20, 1, 20, [&](Share share) {
    EXPECT_EQ(is_blocked(SIGTERM), share.worker != 0);
    EXPECT_FALSE(is_blocked(SIGSEGV));
    for (++arrived; arrived < 2;) std::this_thread::yield();
  });
}

TEST(Threads, APinnedCallerDoesNotConfineTheLibrary) {
  const auto own_cpus = [] {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    return CPU_COUNT(&cpus);
  };
  const int all = own_cpus(), usual_count = starting_thread_count();
  if (all < 2) GTEST_SKIP() << "there is only one CPU";
  in_forked_child([&] {  // Which makes a new pool.
    std::thread([&] {
      cpu_set_t one = {};
      CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
      ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
      EXPECT_EQ(starting_thread_count(), usual_count);
      std::atomic<int> arrived = 0;
      parallel_for(2, 1, 2, [&](Share share) {
        EXPECT_EQ(own_cpus(), share.worker == 0 ? 1 : all);
        for (++arrived; arrived < 2;) std::this_thread::yield();
      });
    }).join();
  });
}

// The quota is a file on a mount that only a child sees.
TEST(Threads, AContainersQuotaLimitsTheirNumber) {
  constexpr int kNoNamespace = 77;
  if (kHasThreadSanitizer) GTEST_SKIP() << "TSan cannot follow a fork of a process with threads";
  if (contents_of("/proc/self/cgroup").find("0::") == std::string::npos) GTEST_SKIP() << "no cgroup of version 2";
  const pid_t child = fork();
  if (child == 0) {
    if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        mount("quota", "/sys/fs/cgroup", "tmpfs", 0, nullptr) != 0) {
      _exit(kNoNamespace);
    }
    unsetenv("MANTISSA_NUM_THREADS");
    unsetenv("OMP_NUM_THREADS");
    std::ofstream("/sys/fs/cgroup/cpu.max") << "50000 100000\n";
    _exit(starting_thread_count());
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WEXITSTATUS(status) == kNoNamespace) GTEST_SKIP() << "this process may not make a mount namespace";
  EXPECT_EQ(WEXITSTATUS(status), 1);
}

}  // namespace
}  // namespace mantissa::testing
