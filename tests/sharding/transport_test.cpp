// What a Communicator may count on.
#include <mantissa/communicator.h>

#include <algorithm>

#include "support/helpers.h"

namespace mantissa::testing {
namespace {

/// Rank 0 of two, whose other rank agrees with everything. It fails with its messages still on their way.
struct FailingTransport final : Communicator {
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int ranks() const override { return 2; }
  bool all_equal(std::uint64_t /*word*/) override { return true; }
  std::vector<std::string> all_gather(std::string_view text) override { return {2, std::string(text)}; }

  void exchange(std::span<const Send> sends, std::span<const Receive> receives) override {
    sent = sends.front().bytes;
    awaited = receives.front().bytes;
    throw DeviceError("the cable is cut");
  }

  std::span<const std::byte> sent;
  std::span<std::byte> awaited;
};

TEST(Transport, MessagesStayValidAfterAFailure) {
  const auto transport = std::make_shared<FailingTransport>();
  const Mesh mesh = distributed_mesh(transport, {{"x", 2}});
  std::vector<std::uint8_t> own(4096, 5);
  EXPECT_ERROR(DeviceError, from_local_shards({borrow(own.data(), {4096})}, mesh, {"x"}).gather(), "cable");

  // These would get the memory of the messages, if that had been freed.
  std::ranges::fill(own, 6);
  std::vector<Tensor> later;
  for (const std::int64_t size : {4096, 4096, 8192}) later.push_back(ones({size}, {.dtype = DType::uint8}));
  std::ranges::fill(transport->awaited, std::byte{9});
  EXPECT_EQ(std::ranges::count(transport->sent, std::byte{5}), 4096);
  for (const Tensor& tensor : later) EXPECT_EQ(max(tensor).item<int>(), 1);
}

}  // namespace
}  // namespace mantissa::testing
