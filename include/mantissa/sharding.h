// Tensors that are cut into shards over a mesh of devices. docs/sharding.md says what each op moves.
//
// A mesh from mpi.h spans several processes. Every call on it but the accessors is then collective: each rank
// makes the same calls in the same order, from one thread at a time, and passes plain tensors with the same values. If
// the ranks disagree on a shape, an argument or the policy, or a call throws on one of them, it throws on all.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "mantissa/matmul.h"
#include "mantissa/top_k.h"

namespace mantissa {

namespace detail {
struct MeshState;
struct ShardedState;
struct ShardingInternals;
}  // namespace detail

/// One axis of a mesh.
struct MeshAxis {
  std::string name;  ///< By which a PartitionSpec refers to it. It cannot be empty.
  int size;          ///< The devices along it.
  bool operator==(const MeshAxis&) const = default;
};

/// Devices in a grid with named axes.
class MANTISSA_API Mesh {
 public:
  /// The devices fill the grid in row-major order, and may be CPUs, GPUs or both. Throws ArgumentError unless the axes
  /// have distinct names and positive sizes whose product is the number of devices, and no device is named twice.
  /// Throws DeviceError for a device that cannot be used.
  Mesh(std::vector<Device> devices, std::vector<MeshAxis> axes);

  // There is no move, so that a mesh is never left empty.
  Mesh(const Mesh&) = default;
  Mesh& operator=(const Mesh&) = default;
  ~Mesh() = default;

  /// The number of devices, in all processes.
  [[nodiscard]] int size() const;
  /// As they were given.
  [[nodiscard]] std::vector<MeshAxis> axes() const;
  /// The devices of this process, in mesh order.
  [[nodiscard]] std::vector<Device> local_devices() const;
  /// Where the first of them is in mesh order. The others follow it.
  [[nodiscard]] int first_local_position() const;

 private:
  friend struct detail::ShardingInternals;
  explicit Mesh(std::shared_ptr<const detail::MeshState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::MeshState> state_;
};

/// For each axis of a tensor, the mesh axis along which it is cut, or nothing if it stays whole. Axes beyond its end
/// stay whole. Along a mesh axis that it does not name, the shards are copies of each other. An axis is cut along one
/// mesh axis at most: `{{"x", "y"}}` is the same as `{"x", "y"}`.
using PartitionSpec = std::vector<std::optional<std::string>>;

/// A handle, like Tensor: copies share the shards.
class MANTISSA_API ShardedTensor {
 public:
  ShardedTensor(const ShardedTensor&) = default;
  ShardedTensor& operator=(const ShardedTensor&) & = default;
  ~ShardedTensor() = default;

  /// Of the whole tensor.
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] DType dtype() const;
  /// The mesh over which it is cut.
  [[nodiscard]] Mesh mesh() const;
  /// With an entry for each axis.
  [[nodiscard]] PartitionSpec spec() const;
  /// The shards of this process, in mesh order. They share its storage.
  [[nodiscard]] std::vector<Tensor> local_shards() const;

  /// The whole tensor, as a new one on the first local device of each process. Of the members, only this is collective.
  [[nodiscard]] Tensor gather() const;

 private:
  friend struct detail::ShardingInternals;
  explicit ShardedTensor(std::shared_ptr<const detail::ShardedState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::ShardedState> state_;
};

/// Copies each device's part to it. Axes are cut as by numpy.array_split, so shards may be uneven or empty. Throws
/// ArgumentError if the spec is longer than the rank, or names a mesh axis that does not exist or names one twice.
[[nodiscard]] MANTISSA_API ShardedTensor shard(const Tensor& x, const Mesh& mesh, const PartitionSpec& spec);

/// From one shard for each local device, in mesh order. Each is shared, or copied if it is on another device. Their
/// sizes along a cut axis are free, but they must form a grid and have one dtype; else it throws ArgumentError. That
/// copies hold the same values is not checked.
[[nodiscard]] MANTISSA_API ShardedTensor from_local_shards(std::vector<Tensor> shards, const Mesh& mesh,
                                                           const PartitionSpec& spec);

/// Swaps two axes, and moves nothing.
[[nodiscard]] MANTISSA_API ShardedTensor transpose(const ShardedTensor& x, int axis_a = -2, int axis_b = -1);

/// Calls the function on each local shard in turn, and joins the results as from_local_shards does under x's spec. So
/// the cut axes must keep their places. Whether the function makes sense on a part of the tensor is up to the caller.
/// On a mesh of several processes, it must make no collective call on that mesh.
[[nodiscard]] MANTISSA_API ShardedTensor map_shards(const ShardedTensor& x,
                                                    const std::function<Tensor(const Tensor&)>& function);

/// As the plain matmul, and under `reproducible` with its very bits. The result is cut as the operands' batch axes,
/// rows and columns are; where two of those use one mesh axis, a's cut is kept. Both must be on the same mesh.
[[nodiscard]] MANTISSA_API ShardedTensor matmul(const ShardedTensor& a, const ShardedTensor& b,
                                                const MatmulOptions& options = {});
[[nodiscard]] MANTISSA_API ShardedTensor matmul(const Tensor& a, const ShardedTensor& b,
                                                const MatmulOptions& options = {});
[[nodiscard]] MANTISSA_API ShardedTensor matmul(const ShardedTensor& a, const Tensor& b,
                                                const MatmulOptions& options = {});

/// Exactly the top_k of the whole tensor, on the first local device of each process. Only k candidates of each row and
/// shard are moved.
[[nodiscard]] MANTISSA_API TopK top_k(const ShardedTensor& x, std::int64_t k, TopKOptions options = {});

/// As the plain matmul_top_k, with the result where top_k's is. It is cheapest if b is cut along its columns.
[[nodiscard]] MANTISSA_API TopK matmul_top_k(const Tensor& a, const ShardedTensor& b, std::int64_t k,
                                             const MatmulTopKOptions& options = {});

}  // namespace mantissa
