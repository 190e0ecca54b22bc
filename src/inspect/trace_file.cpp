#include "inspect/trace_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <system_error>

#include "base/check.h"
#include "base/environment.h"

namespace mantissa::inspect {
namespace {

std::string last_error() {
  return errno == EINVAL || errno == ESPIPE ? "it must be a regular file" : std::generic_category().message(errno);
}

/// Other marks are refused, so that a later release can give them a meaning.
std::string file_name(std::string_view pattern) {
  require<PolicyError>(!parse_switch(pattern).has_value(),
                       "MANTISSA_TRACE: it names a file, and {} looks like a switch; leave it unset for no trace",
                       in_quotes(pattern));
  std::string name;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '%') {
      name += pattern[i];
      continue;
    }
    const std::string_view mark = pattern.substr(i++, 2);
    require<PolicyError>(mark == "%p" || mark == "%%",
                         "MANTISSA_TRACE: {} stands for nothing; use %p for the process's number, or %% for a %",
                         in_quotes(mark));
    name += mark == "%p" ? std::to_string(getpid()) : "%";
  }
  return name;
}

}  // namespace

TraceFile::TraceFile(std::string_view pattern)
    : path_(file_name(pattern)),
      text_(std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count()) {
  const std::string beginning = TraceText::beginning(/*has_fingerprints=*/true);
  descriptor_ = open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
  const bool is_taken = descriptor_ >= 0 && flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  if (descriptor_ >= 0 && !is_taken && ftruncate(descriptor_, 0) == 0 && append(beginning)) return;
  const std::string cause =
      is_taken ? "another process is writing it; a %p in the name stands for the process's number" : last_error();
  if (descriptor_ >= 0) close(descriptor_);
  fail<FileError>("MANTISSA_TRACE: cannot write {}: {}", in_quotes(path_), cause);
}

TraceFile::~TraceFile() { close(descriptor_); }

std::optional<std::string> TraceFile::add(const OpRecord& record, int thread,
                                          std::span<const std::string> fingerprints) {
  if (append(text_.events(record, thread, fingerprints))) return std::nullopt;
  const std::string cause = last_error();
  if (ftruncate(descriptor_, size_ + std::ssize(TraceText::kEnd)) == 0) append("");
  return text("MANTISSA_TRACE: {} ends here, because it cannot be written: {}", in_quotes(path_), cause);
}

bool TraceFile::append(const std::string& events) {
  const std::string bytes = events + std::string(TraceText::kEnd);
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t written =
        pwrite(descriptor_, bytes.data() + done, bytes.size() - done, size_ + static_cast<off_t>(done));
    if (written < 0 && errno != EINTR) return false;
    done += static_cast<std::size_t>(std::max<ssize_t>(written, 0));
  }
  size_ += std::ssize(events);
  return true;
}

}  // namespace mantissa::inspect
