// Meshes over several processes. mantissa.h does not include this; link mantissa::mpi to use it.
#pragma once

#include <mpi.h>

#include <vector>

#include "mantissa/sharding.h"

namespace mantissa {

/// A mesh with the devices of rank 0, then those of rank 1, and so on. Each rank must bring equally many; an empty list
/// stands for default_device(). It is collective, and otherwise as Mesh's constructor.
///
/// The caller initializes MPI, with MPI_THREAD_FUNNELED or more, and finalizes it. The mesh talks over its own
/// duplicate of the communicator, from the thread that calls an op or drops the last handle. Below MPI_THREAD_MULTIPLE,
/// these must not overlap any other call of MPI, on any mesh. A mesh serves one thread at a time. This and
/// the ops throw DeviceError if MPI is not running, does not allow the thread, or fails; but a failure to duplicate
/// goes first to the communicator's own error handler.
[[nodiscard]] MANTISSA_API Mesh mpi_mesh(MPI_Comm communicator, std::vector<MeshAxis> axes,
                                         std::vector<Device> local_devices = {});

}  // namespace mantissa
