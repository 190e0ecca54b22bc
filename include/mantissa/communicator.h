// All that sharded ops need in order to span several processes. mpi.h implements it; so may another transport.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mantissa/sharding.h"

namespace mantissa {

/// Every rank makes the same calls in the same order. A failure throws DeviceError.
class MANTISSA_API Communicator {
 public:
  /// Bytes on the host, for another rank. They stay valid until exchange returns, and for good if it throws.
  struct Send {
    int peer;                          ///< The other rank.
    std::span<const std::byte> bytes;  ///< Never empty.
  };
  /// Room for the bytes of another rank's Send. It stays valid as long.
  struct Receive {
    int peer;                    ///< The other rank.
    std::span<std::byte> bytes;  ///< Exactly as many as are sent.
  };

  virtual ~Communicator() = default;

  /// This process's number, from 0.
  [[nodiscard]] virtual int rank() const = 0;
  /// The number of processes.
  [[nodiscard]] virtual int ranks() const = 0;

  /// Whether all ranks passed the same word.
  [[nodiscard]] virtual bool all_equal(std::uint64_t word) = 0;
  /// The short text of each rank, in their order.
  [[nodiscard]] virtual std::vector<std::string> all_gather(std::string_view text) = 0;
  /// Returns when this rank's messages are done. Those between two ranks are listed in the same order on both.
  virtual void exchange(std::span<const Send> sends, std::span<const Receive> receives) = 0;
};

/// A mesh with the devices of rank 0, then those of rank 1, and so on. Each rank must bring equally many; an empty list
/// stands for default_device(). It is collective, and otherwise as Mesh's constructor. Throws ArgumentError for a null
/// communicator.
[[nodiscard]] MANTISSA_API Mesh distributed_mesh(std::shared_ptr<Communicator> communicator, std::vector<MeshAxis> axes,
                                                 std::vector<Device> local_devices = {});

}  // namespace mantissa
