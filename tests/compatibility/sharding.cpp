// sharding.h and communicator.h.
#include <algorithm>
#include <array>
#include <barrier>
#include <thread>

#include "check.h"

namespace compatibility {
namespace {

using enum DType;

Tensor items() { return tensor({{1.0, 0.0}, {0.0, 5.0}, {3.0, 3.0}}); }
Mesh two_cpus() { return {{Device::cpu(1), Device::cpu(2)}, {{"x", 2}}}; }

void meshes() {
  const std::vector<Device> cpus = {Device::cpu(0), Device::cpu(1), Device::cpu(2), Device::cpu(3)};
  const std::vector<MeshAxis> axes = {{.name = "x", .size = 2}, {.name = "y", .size = 2}};
  Mesh mesh = two_cpus();
  mesh = Mesh(cpus, axes);
  check(mesh.size() == 4 && mesh.axes() == axes && mesh.local_devices() == cpus && mesh.first_local_position() == 0);
  check_throws<ArgumentError>([&] { return Mesh(cpus, {{"x", 3}}); });

  const ShardedTensor columns = shard(items(), mesh, {std::nullopt, "y"});
  check_tensor(columns.local_shards().at(1), {fp32, {3, 1}, {0, 5, 3}});
  check_tensor(columns.local_shards().at(2), {fp32, {3, 1}, {1, 0, 3}});
  check_throws<ArgumentError>([&] { return shard(items(), mesh, {"z"}); });
}

void shards() {
  ShardedTensor rows = shard(items(), two_cpus(), {"x"});
  check(rows.shape() == Shape{3, 2} && rows.dtype() == fp32 && rows.mesh().size() == 2);
  check(rows.spec() == PartitionSpec{"x", std::nullopt} && transpose(rows).spec() == PartitionSpec{std::nullopt, "x"});
  check_tensor(rows.local_shards().at(1), {fp32, {1, 2}, {3, 3}});
  check(rows.local_shards()[1].device() == Device::cpu(2) && rows.gather().device() == Device::cpu(1));
  check_tensor(transpose(rows, 0, 1).gather(), {fp32, {2, 3}, {1, 0, 3, 0, 5, 3}});
  check_tensor(map_shards(rows, [](const Tensor& part) { return sum(part, 1); }).gather(), {fp32, {3}, {1, 5, 6}});

  rows = from_local_shards({tensor({4}), tensor({7, 1, 7})}, two_cpus(), {"x"});
  check_tensor(rows.gather(), {int32, {4}, {4, 7, 1, 7}});
  check_tensor(top_k(rows, 3).indices, {int64, {3}, {1, 3, 0}});
  check_tensor(top_k(rows, 2, {.largest = false}).values, {int32, {2}, {1, 4}});
}

/// On any mesh with an axis "x".
void products(const Mesh& mesh) {
  const ShardedTensor rows = shard(items(), mesh, {"x"});
  const Tensor query = tensor({{2.0, 1.0}}), shift = tensor({1.0});
  check_tensor(matmul(transpose(rows), rows).gather(), {fp32, {2, 2}, {10, 9, 9, 34}});
  check_tensor(matmul(query, transpose(rows), {.dtype = fp16}).gather(), {fp16, {1, 3}, {2, 5, 9}});
  check_tensor(matmul(rows, transpose(query), {.bias = shift}).gather(), {fp32, {3, 1}, {3, 6, 10}});
  check_tensor(matmul_top_k(query, transpose(rows), 2).indices, {int64, {1, 2}, {2, 1}});
  check_tensor(matmul_top_k(query, transpose(rows), 1, {.largest = false}).values, {fp32, {1, 1}, {2}});
}

/// What two threads share in order to act as ranks.
struct Meeting {
  std::barrier<> barrier{2};
  std::array<std::string, 2> texts;
  std::array<std::span<const Communicator::Send>, 2> sends;
};

/// It overrides all that a transport must, so a new pure virtual function stops it from compiling.
class BetweenThreads final : public Communicator {
 public:
  BetweenThreads(Meeting& meeting, std::size_t own) : meeting_(meeting), own_(own) {}

  [[nodiscard]] int rank() const override { return static_cast<int>(own_); }
  [[nodiscard]] int ranks() const override { return 2; }

  bool all_equal(std::uint64_t word) override {
    const std::vector<std::string> words = all_gather(std::to_string(word));
    return words[0] == words[1];
  }

  std::vector<std::string> all_gather(std::string_view text) override {
    meeting_.texts[own_] = text;
    meeting_.barrier.arrive_and_wait();
    std::vector<std::string> texts(meeting_.texts.begin(), meeting_.texts.end());
    meeting_.barrier.arrive_and_wait();
    return texts;
  }

  void exchange(std::span<const Send> sends, std::span<const Receive> receives) override {
    meeting_.sends[own_] = sends;
    meeting_.barrier.arrive_and_wait();
    const std::span<const Send> theirs = meeting_.sends[1 - own_];
    const auto fits = [&](const Send& sent, const Receive& received) {
      return sent.peer == rank() && received.peer == 1 - rank() && sent.bytes.size() == received.bytes.size();
    };
    if (std::ranges::equal(theirs, receives, fits)) {
      for (std::size_t i = 0; i < theirs.size(); ++i) std::ranges::copy(theirs[i].bytes, receives[i].bytes.begin());
    } else {
      check(false, "The messages of the two ranks do not pair up.");
    }
    meeting_.barrier.arrive_and_wait();
  }

 private:
  Meeting& meeting_;
  std::size_t own_;
};

void act_as_rank(Meeting& meeting, std::size_t rank) {
  const auto transport = std::make_shared<BetweenThreads>(meeting, rank);
  const Mesh mesh = distributed_mesh(transport, {{"x", 2}});
  check(mesh.size() == 2 && mesh.first_local_position() == transport->rank() && mesh.local_devices().size() == 1);
  check_throws<ArgumentError>([&] { return top_k(shard(arange(4), mesh, {"x"}), 1 + transport->rank()); });
  products(mesh);
  products(distributed_mesh(transport, {{"x", 4}}, {Device::cpu(0), Device::cpu(1)}));
}

}  // namespace

void check_sharding() {
  meshes();
  shards();
  products(two_cpus());
  Meeting meeting;
  std::thread first(act_as_rank, std::ref(meeting), 0U), second(act_as_rank, std::ref(meeting), 1U);
  first.join();
  second.join();
}

}  // namespace compatibility
