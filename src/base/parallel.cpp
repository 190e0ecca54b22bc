#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <unsupported/Eigen/CXX11/ThreadPool>
#include <vector>

#include "base/check.h"
#include "base/float_mode.h"
#include "base/numbers.h"
#include "base/process.h"
#include "base/thread_count.h"
#include "mantissa/device.h"

namespace mantissa {
namespace {

// Waking a sleeping thread takes tens of microseconds, as long as many ops do. So a thread that runs out of work polls
// for this long before it sleeps.
constexpr std::chrono::microseconds kPollTime(200);
constexpr double kLeastNanosecondsPerThread = 5'000;

thread_local bool inside_task = false;

/// Whether `ready` came true within kPollTime.
template <class Ready>
bool poll(const Ready& ready) {
  const auto deadline = std::chrono::steady_clock::now() + kPollTime;
  while (!ready()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }
  return true;
}

/// Linux often wakes a thread on the CPU of the thread that woke it, above all in a virtual machine, and may leave both
/// there for many milliseconds while other CPUs idle. Leaving that CPU out of the affinity for a moment moves this one.
void step_aside_from(int cpu) {
  cpu_set_t allowed;
  if (cpu < 0 || cpu >= CPU_SETSIZE || sched_getcpu() != cpu || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(static_cast<std::size_t>(cpu), &others);
  if (CPU_COUNT(&others) > 0 && sched_setaffinity(0, sizeof others, &others) == 0) {
    sched_setaffinity(0, sizeof allowed, &allowed);
  }
}

/// One parallel_for. A helper may arrive after the caller has left; it then finds no share and never touches `task_`.
class Job {
 public:
  Job(std::int64_t count, std::int64_t share_length, FunctionRef<void(Share)> task)
      : count_(count), share_length_(share_length), shares_(divide_up(count, share_length)), task_(task) {}

  void work(bool is_caller) noexcept {
    const int worker = is_caller ? 0 : ++helpers_;
    if (!is_caller) step_aside_from(caller_cpu_);
    inside_task = true;
    for (std::int64_t index = next_++; index < shares_; index = next_++) {
      try {
        if (!failed_) task_({index * share_length_, std::min(count_, (index + 1) * share_length_), worker});
      } catch (...) {
        if (!failed_.exchange(true)) error_ = std::current_exception();
      }
      if (++finished_ == shares_) {
        done_ = 1;
        done_.notify_one();
      }
    }
    inside_task = false;
  }

  void wait() {
    if (!poll([&] { return done_ != 0; })) done_.wait(0);
    if (failed_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  const std::int64_t count_, share_length_, shares_;
  const FunctionRef<void(Share)> task_;
  const int caller_cpu_ = sched_getcpu();
  std::atomic<int> helpers_ = 0;
  std::atomic<std::int64_t> next_ = 0, finished_ = 0;
  std::atomic<int> done_ = 0;  // An int, because that is what a futex waits on.
  std::atomic<bool> failed_ = false;
  std::exception_ptr error_;
};

/// Where a helper that has just finished polls for its next job.
class alignas(64) Mailbox {
 public:
  bool try_to_deliver(const std::shared_ptr<Job>& job) {
    State expected = State::polling;
    if (!state_.compare_exchange_strong(expected, State::filling)) return false;
    job_ = job;
    state_ = State::full;
    return true;
  }

  /// Null if nothing came in time.
  std::shared_ptr<Job> receive() {
    state_ = State::polling;
    while (!poll([&] { return state_ == State::full; })) {
      State expected = State::polling;
      if (state_.compare_exchange_strong(expected, State::closed)) return nullptr;
    }
    return std::move(job_);
  }

 private:
  enum class State : std::uint8_t { closed, polling, filling, full };
  std::atomic<State> state_ = State::closed;
  std::shared_ptr<Job> job_;
};

/// Threads that start while it lives leave the process's signals to the user's own threads.
class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t blocked;
    sigfillset(&blocked);
    // A fault must reach its handler on the thread that caused it, and a profiler's tick on the thread that it times.
    for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) sigdelset(&blocked, own);
    pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_ = {};
};

/// How Eigen's pool makes its threads. It cannot recover if that throws, so a thread that the system refuses is only
/// counted. The others then take the work that was meant for it.
struct TolerantThreads : Eigen::StlThreadEnvironment {
  struct EnvThread {
    void OnCancel() {}
    std::jthread thread;
  };

  template <class Body>
  EnvThread* CreateThread(const Body& body) const noexcept {
    const BlockedSignals blocked;
    try {
      return new EnvThread{std::jthread([body, cpus = usable_cpus()] {
        if (cpus) sched_setaffinity(0, sizeof *cpus, &*cpus);
        body();
      })};
    } catch (const std::exception&) {  // The system's refusal, or no memory.
      ++*refused;
      return nullptr;
    }
  }

  int* refused;
};

class Pool {
 public:
  explicit Pool(int helpers)
      : mailboxes_(to_size(helpers)), threads_(helpers, /*allow_spinning=*/false, {{}, &refused_}) {}

  [[nodiscard]] int size() const { return threads_.NumThreads(); }

  /// Threads that did not start. Such a pool must never be destroyed: Eigen would wait for them.
  [[nodiscard]] int refused() const { return refused_; }

  /// True for one caller at most.
  bool has_unreported_refusal() { return refused_ > 0 && !is_reported_.exchange(true); }

  void call_helpers(const std::shared_ptr<Job>& job, int count) {
    for (Mailbox& mailbox : mailboxes_) {
      if (count > 0 && mailbox.try_to_deliver(job)) --count;
    }
    for (int i = 0; i < count; ++i) {
      threads_.Schedule([this, job] { help(job); });
      ++queued_;
    }
    if (count > 0) sched_yield();  // A helper that was woken on this CPU can only step aside once it runs.
  }

 private:
  void help(std::shared_ptr<Job> job) {
    --queued_;
    const int thread = threads_.CurrentThreadId();
    if (thread < 0) return;  // Eigen's queue was full, so it runs this on the caller, who works anyway.
    const DefaultFloatMode mode;
    while (job) {
      job->work(/*is_caller=*/false);
      job = queued_ > 0 ? nullptr : mailboxes_[to_size(thread)].receive();
    }
  }

  int refused_ = 0;
  std::atomic<bool> is_reported_ = false;
  std::atomic<int> queued_ = 0;
  std::vector<Mailbox> mailboxes_;
  Eigen::ThreadPoolTempl<TolerantThreads> threads_;  // Last, so that its threads end before the rest goes.
};

class SharedPool {
 public:
  /// A pool of this many threads or more, if the system allows. It only grows: an idle thread costs nothing but its
  /// stack.
  std::shared_ptr<Pool> get(int helpers) {
    std::shared_ptr<Pool> outgrown;  // Joined after the lock is released.
    const std::lock_guard lock(mutex_);
    if (pool_ && forks_ != fork_count()) {
      // The parent's threads do not exist here, so their pool can be neither used nor destroyed.
      abandoned_.push_back(std::move(pool_));
      pool_ = nullptr;
    }
    if (!pool_ || (pool_->size() < helpers && pool_->refused() == 0)) {
      outgrown = std::exchange(pool_, std::make_shared<Pool>(std::max(helpers, num_threads() - 1)));
      forks_ = fork_count();
    }
    return pool_;
  }

 private:
  ForkSafeMutex mutex_;
  std::shared_ptr<Pool> pool_;
  std::vector<std::shared_ptr<Pool>> abandoned_;
  std::uint64_t forks_ = 0;
};

}  // namespace

int threads_for(double nanoseconds) {
  const double most = inside_task ? 1 : num_threads();
  return static_cast<int>(std::clamp(nanoseconds / kLeastNanosecondsPerThread, 1.0, most));
}

void parallel_for(std::int64_t count, std::int64_t granule, int threads, FunctionRef<void(Share)> task) {
  if (count == 0) return;
  if (threads == 1 || count <= granule || inside_task) return task({0, count, 0});

  // More shares than threads, so that a thread that starts late or is interrupted holds nobody up for long.
  const std::int64_t share_length = round_up(divide_up(count, std::int64_t{8} * threads), granule);
  const auto helpers = static_cast<int>(std::min<std::int64_t>(threads, divide_up(count, share_length)) - 1);
  const std::shared_ptr<Pool> pool = immortal<SharedPool>().get(helpers);
  if (pool->has_unreported_refusal()) {
    warn_once(text(
        "the system refused {} of {} threads, so ops use fewer; set_num_threads or MANTISSA_NUM_THREADS asks for fewer",
        pool->refused(), pool->size()));
  }
  const auto job = std::make_shared<Job>(count, share_length, task);
  try {
    pool->call_helpers(job, helpers);
  } catch (const std::bad_alloc&) {
    // Harmless: some helpers may have started, so the job must run to its end; it merely gets fewer of them.
  }
  job->work(/*is_caller=*/true);
  job->wait();
}

}  // namespace mantissa
