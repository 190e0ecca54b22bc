// Uses the library before main and after it, and from a thread that is still at work when the process ends.
#include <mantissa/mantissa.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "process/work.h"

namespace {

void check(const char* when) noexcept {
  if (mantissa::testing::computes_rightly(150)) return;
  static_cast<void>(std::fprintf(stderr, "A result was wrong %s\n", when));
  std::_Exit(EXIT_FAILURE);
}

class User {
 public:
  User() {
    mantissa::set_num_threads(3);
    check("in a constructor");
    kept_ = mantissa::full({1000}, 2);
  }
  User(const User&) = delete;
  User& operator=(const User&) = delete;
  ~User() {
    mantissa::set_num_threads(mantissa::num_threads() + 1);  // So that new threads start even now.
    check("in a destructor");
    if (mantissa::sum(kept_).item<int>() != 2000) std::_Exit(EXIT_FAILURE);
  }

 private:
  mantissa::Tensor kept_;
};

/// It is complete before the library's first use, and so is destroyed after any static object that this makes.
struct LateUser {
  LateUser() = default;
  LateUser(const LateUser&) = delete;
  LateUser& operator=(const LateUser&) = delete;
  ~LateUser() { check("in the last destructor"); }
};

[[gnu::init_priority(101)]] const LateUser kLast;
// It is made before any static object of the library.
[[gnu::init_priority(102)]] const User kFirst;
const User kOrdinary;

}  // namespace

int main() {
  if (std::atexit([] { check("in an exit handler"); }) != 0) return EXIT_FAILURE;
  std::thread([] { thread_local const User kOfThread; }).join();
  std::thread([] {
    while (true) check("on a thread that outlives main");
  }).detach();
  return EXIT_SUCCESS;
}
