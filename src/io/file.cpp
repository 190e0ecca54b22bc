#include "io/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <optional>
#include <system_error>

#include "base/check.h"
#include "base/environment.h"
#include "base/numbers.h"

namespace mantissa::io {
namespace {

struct LinkEnd {
  std::filesystem::path path;
  bool is_descriptor;  ///< The path is a link in /proc to an open file. Whoever holds that would not see a new one.
};

/// Where a chain of symbolic links ends, whether or not a file is there. Saving replaces that, and keeps the links.
LinkEnd follow_links(std::filesystem::path path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  for (int links = 0; links < kMostLinks; ++links) {
    const std::filesystem::path target = std::filesystem::read_symlink(path, error);
    if (error) break;
    struct statfs system = {};
    if (statfs((path.parent_path() / ".").c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
      return {path, true};
    path = path.parent_path() / target;
  }
  return {path, false};
}

/// For a regular file behind such a link. Opened anew it would have a position of its own, and the holder's next write
/// would land on what was saved.
int open_descriptor(const std::filesystem::path& link) {
  std::error_code error;
  const std::optional<std::int64_t> number = parse_integer(link.filename().native());
  if (number && std::filesystem::equivalent(link.parent_path(), "/proc/self/fd", error))
    return fcntl(static_cast<int>(*number), F_DUPFD_CLOEXEC, 0);
  return open(link.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
}

/// As far as the saver's rights and the file system allow.
void copy_ownership(int descriptor, const struct stat& old) {
  for (const uid_t owner : {old.st_uid, static_cast<uid_t>(-1)}) {
    if (fchown(descriptor, owner, old.st_gid) == 0) break;
  }
  fchmod(descriptor, old.st_mode & 0777);
}

/// A write() that only fails if a pipe has lost its reader. SIGPIPE would end the process.
ssize_t write_without_signal(int descriptor, const char* from, std::size_t count) {
  sigset_t broken_pipe, before;
  sigemptyset(&broken_pipe);
  sigaddset(&broken_pipe, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  const ssize_t written = write(descriptor, from, count);
  const int error = errno;
  const timespec at_once = {};
  if (sigismember(&before, SIGPIPE) == 0) sigtimedwait(&broken_pipe, nullptr, &at_once);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  errno = error;
  return written;
}

}  // namespace

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

void File::fail(std::string_view cause) const {
  mantissa::fail<FileError>("{}: {}: {}", op_, in_quotes(path_.native()), cause);
}

void File::fail_to(std::string_view action) const {
  const int error = errno;
  fail(text("cannot {}: {}", action, std::generic_category().message(error)));
}

InputFile::InputFile(const char* op, const std::filesystem::path& path) : File(op, path) {
  descriptor_ = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // Else a pipe would wait for its writer.
  struct stat status = {};
  if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) fail_to("open it");
  if (S_ISDIR(status.st_mode)) fail("it is a folder");
  if (!S_ISREG(status.st_mode)) fail("it is a pipe or a device; save its data in a regular file first");
  size_ = status.st_size;
}

std::string InputFile::peek(std::int64_t count) const {
  std::string bytes(to_size(std::min(count, remaining())), '\0');
  read_here(bytes.data(), std::ssize(bytes));
  return bytes;
}

void InputFile::read(void* to, std::int64_t count) {
  read_here(to, count);
  position_ += count;
}

void InputFile::read_here(void* to, std::int64_t count) const {
  for (std::int64_t done = 0; done < count;) {
    const ssize_t got = pread(descriptor_, static_cast<char*>(to) + done, to_size(count - done), position_ + done);
    if (got == 0) fail(text("it is truncated: it ends after {} bytes", position_ + done));
    if (got < 0 && errno != EINTR) fail_to("read it");
    done += std::max<ssize_t>(got, 0);
  }
}

OutputFile::OutputFile(const char* op, const std::filesystem::path& path) : File(op, path) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && (errno != ENOENT || path.empty())) fail_to("write it");
  const LinkEnd end = follow_links(path);
  if (end.is_descriptor || (exists && !S_ISREG(old.st_mode))) {
    descriptor_ = S_ISREG(old.st_mode) ? open_descriptor(end.path) : open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail_to("write it");
    return;
  }
  // A rename needs no right to the old file, but its owner expects a read-only file to stay as it is.
  if (exists && access(path.c_str(), W_OK) != 0) fail_to("write it");

  static std::atomic<std::uint64_t> serial = 0;
  destination_ = end.path;
  do {
    temporary_ = destination_.parent_path() / text(".mantissa-{}-{}.tmp", getpid(), serial++);
    descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
  } while (descriptor_ < 0 && errno == EEXIST);
  if (descriptor_ < 0) fail_to("write it");
  if (exists) copy_ownership(descriptor_, old);
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(const void* from, std::int64_t count) {
  for (std::int64_t done = 0; done < count;) {
    const ssize_t written =
        write_without_signal(descriptor_, static_cast<const char*>(from) + done, to_size(count - done));
    if (written < 0 && errno != EINTR) fail_to("write it");
    done += std::max<ssize_t>(written, 0);
  }
}

void OutputFile::commit() {
  if (temporary_.empty()) return;
  // Without the sync, a crash could leave the new name on data that never reached the disk.
  if (fsync(descriptor_) != 0 || rename(temporary_.c_str(), destination_.c_str()) != 0) fail_to("write it");
  temporary_.clear();
}

}  // namespace mantissa::io
