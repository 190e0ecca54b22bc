// Communicator over MPI. It is a library of its own, and uses only Mantissa's public interface.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "mantissa/communicator.h"
#include "mantissa/mpi.h"

namespace mantissa {
namespace {

void check(int status, const char* call) {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> reason = {};
  int length = 0;
  MPI_Error_string(status, reason.data(), &length);
  throw DeviceError(std::string(call) + " failed: " + reason.data());
}

/// Any other call of MPI outside that time aborts the program.
bool is_running() {
  int has_begun = 0, has_ended = 0;
  MPI_Initialized(&has_begun);
  MPI_Finalized(&has_ended);
  return has_begun != 0 && has_ended == 0;
}

/// Under the two lower thread levels, only the thread that started MPI may call it.
bool allows_this_thread() {
  int level = 0, is_main = 0;
  MPI_Query_thread(&level);
  MPI_Is_thread_main(&is_main);
  return level >= MPI_THREAD_SERIALIZED || is_main != 0;
}

/// Messages on their way. With one tag, MPI matches those between two ranks in the order in which they are posted.
class Transfers {
 public:
  explicit Transfers(MPI_Comm communicator) : communicator_(communicator) {}
  Transfers(const Transfers&) = delete;
  Transfers& operator=(const Transfers&) = delete;

  /// After a failure. A send cannot be cancelled, and waiting for one might never end, but its bytes stay valid.
  ~Transfers() {
    for (MPI_Request& request : receives_) {
      if (request != MPI_REQUEST_NULL && MPI_Cancel(&request) == MPI_SUCCESS) MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    for (MPI_Request& request : sends_) {
      if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
    }
  }

  void run(std::span<const Communicator::Send> sends, std::span<const Communicator::Receive> receives) {
    post(receives, MPI_Irecv, "MPI_Irecv", receives_);
    post(sends, MPI_Isend, "MPI_Isend", sends_);
    // One by one, since MPI_Waitall would not return the cause of a failure.
    for (MPI_Request& request : receives_) check(MPI_Wait(&request, MPI_STATUS_IGNORE), "MPI_Wait");
    for (MPI_Request& request : sends_) check(MPI_Wait(&request, MPI_STATUS_IGNORE), "MPI_Wait");
  }

 private:
  template <class Message>
  void post(std::span<const Message> messages, const auto& start, const char* call,
            std::vector<MPI_Request>& requests) const {
    constexpr std::size_t kMostBytes = std::size_t{1} << 30;  // MPI counts in int.
    for (const auto& [peer, bytes] : messages) {
      for (std::size_t done = 0; done < bytes.size(); done += kMostBytes) {
        const auto count = static_cast<int>(std::min(kMostBytes, bytes.size() - done));
        MPI_Request& request = requests.emplace_back(MPI_REQUEST_NULL);
        const int status = start(bytes.data() + done, count, MPI_BYTE, peer, 0, communicator_, &request);
        if (status != MPI_SUCCESS) requests.pop_back();
        check(status, call);
      }
    }
  }

  MPI_Comm communicator_;
  std::vector<MPI_Request> sends_, receives_;
};

class MpiCommunicator final : public Communicator {
 public:
  explicit MpiCommunicator(MPI_Comm original) {
    require_usable();
    if (original == MPI_COMM_NULL) throw ArgumentError("mpi_mesh: the communicator is MPI_COMM_NULL");
    int is_between_groups = 0;
    check(MPI_Comm_test_inter(original, &is_between_groups), "MPI_Comm_test_inter");
    if (is_between_groups != 0) throw ArgumentError("mpi_mesh: it takes no intercommunicator; merge it first");
    check(MPI_Comm_rank(original, &rank_), "MPI_Comm_rank");
    check(MPI_Comm_size(original, &ranks_), "MPI_Comm_size");
    check(MPI_Comm_dup(original, &own_), "MPI_Comm_dup");
    MPI_Comm_set_errhandler(own_, MPI_ERRORS_RETURN);
  }
  MpiCommunicator(const MpiCommunicator&) = delete;
  MpiCommunicator& operator=(const MpiCommunicator&) = delete;
  ~MpiCommunicator() override {
    if (obstacle() == nullptr) MPI_Comm_free(&own_);
  }

  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int ranks() const override { return ranks_; }

  bool all_equal(std::uint64_t word) override {
    require_usable();
    std::array<std::uint64_t, 2> bits = {word, ~word};  // A bit that differs anywhere ends up set in both.
    check(MPI_Allreduce(MPI_IN_PLACE, bits.data(), 2, MPI_UINT64_T, MPI_BOR, own_), "MPI_Allreduce");
    return (bits[0] & bits[1]) == 0;
  }

  std::vector<std::string> all_gather(std::string_view text) override {
    require_usable();
    const auto own_length = static_cast<int>(text.size());
    std::vector<int> lengths(static_cast<std::size_t>(ranks_)), starts(lengths.size());
    check(MPI_Allgather(&own_length, 1, MPI_INT, lengths.data(), 1, MPI_INT, own_), "MPI_Allgather");
    std::exclusive_scan(lengths.begin(), lengths.end(), starts.begin(), 0);
    std::string joined(static_cast<std::size_t>(starts.back()) + static_cast<std::size_t>(lengths.back()), '\0');
    check(
        MPI_Allgatherv(text.data(), own_length, MPI_BYTE, joined.data(), lengths.data(), starts.data(), MPI_BYTE, own_),
        "MPI_Allgatherv");
    std::vector<std::string> texts(lengths.size());
    for (std::size_t i = 0; i < texts.size(); ++i)
      texts[i].assign(joined.data() + starts[i], static_cast<std::size_t>(lengths[i]));
    return texts;
  }

  void exchange(std::span<const Send> sends, std::span<const Receive> receives) override {
    require_usable();
    has_lost_messages_ = true;
    Transfers(own_).run(sends, receives);
    has_lost_messages_ = false;
  }

 private:
  /// Null if this thread may call MPI now.
  [[nodiscard]] static const char* obstacle() {
    static const pid_t rank_process = getpid();
    if (getpid() != rank_process) return "a mesh cannot be used in a forked child, which is no rank";
    if (!is_running()) return "a mesh can be made and used only between MPI_Init and MPI_Finalize";
    if (allows_this_thread()) return nullptr;
    return "only the thread that started MPI may use a mesh; for others, ask MPI_Init_thread for MPI_THREAD_SERIALIZED";
  }

  void require_usable() const {
    if (const char* reason = obstacle()) throw DeviceError(std::string("mpi_mesh: ") + reason);
    // What is left of them would be taken for the next op's.
    if (has_lost_messages_) throw DeviceError("mpi_mesh: this mesh has lost messages in an earlier failure of MPI");
  }

  MPI_Comm own_ = MPI_COMM_NULL;
  int rank_ = 0, ranks_ = 0;
  bool has_lost_messages_ = false;
};

}  // namespace

Mesh mpi_mesh(MPI_Comm communicator, std::vector<MeshAxis> axes, std::vector<Device> local_devices) {
  return distributed_mesh(std::make_shared<MpiCommunicator>(communicator), std::move(axes), std::move(local_devices));
}

}  // namespace mantissa
