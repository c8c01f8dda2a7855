#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/archive/libarchive.h"
#include "base/status.h"
#include "client/containers/copy_tar.h"

namespace uc {
namespace {

constexpr size_t kPackPieceBytes = 128 << 10;

// Writes a local file or folder as a tar, one piece at a time, so that a large copy is never held
// in memory.
class CopyPacker {
 public:
  CopyPacker(std::string path, std::string name, CopyOptions options)
      : options_(std::move(options)) {
    todo_.push_back({.path = std::move(path), .name = std::move(name)});
  }

  absl::StatusOr<std::string> Next() {
    while (!closed_ && tar_.size() < kPackPieceBytes) {
      if (left_ > 0) {
        UC_RETURN_IF_ERROR(AddContent());
      } else if (!todo_.empty()) {
        current_ = std::move(todo_.back());
        todo_.pop_back();
        UC_RETURN_IF_ERROR(AddEntry());
      } else {
        closed_ = true;
        UC_RETURN_IF_ERROR(Check(archive_write_close(tar_.get())));
      }
    }
    return tar_.Take();
  }

 private:
  struct Item {
    std::string path;
    std::string name;
  };

  absl::Status Check(la_ssize_t result) {
    if (result >= ARCHIVE_WARN) return absl::OkStatus();
    return absl::UnknownError(absl::StrCat(current_.path, ": ", ArchiveError(tar_.get())));
  }

  absl::Status ListFolder() {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator child(current_.path, error), end;
         !error && child != end; child.increment(error)) {
      names.push_back(child->path().filename());
    }
    if (error) return absl::ErrnoToStatus(error.value(), current_.path);
    std::ranges::sort(names, std::greater());
    for (const std::string& name : names) {
      todo_.push_back(
          {.path = absl::StrCat(current_.path, "/", name),
           .name = absl::StrCat(current_.name, current_.name.empty() ? "" : "/", name)});
    }
    return absl::OkStatus();
  }

  absl::Status AddEntry() {
    const std::string& path = current_.path;
    struct stat facts = {};
    if (lstat(path.c_str(), &facts) != 0) return ErrnoError(path);
    if (S_ISSOCK(facts.st_mode) || S_ISBLK(facts.st_mode) || S_ISCHR(facts.st_mode)) {
      options_.on_warning(path + " is a socket or a device, and is left out");
      return absl::OkStatus();
    }
    if (S_ISDIR(facts.st_mode)) UC_RETURN_IF_ERROR(ListFolder());
    if (current_.name.empty()) return absl::OkStatus();

    const ArchiveEntryPtr entry(archive_entry_new());
    if (!options_.keep_owners) facts.st_uid = facts.st_gid = 0;
    if (S_ISLNK(facts.st_mode)) {
      std::error_code error;
      archive_entry_copy_symlink(entry.get(), std::filesystem::read_symlink(path, error).c_str());
      if (error) return absl::ErrnoToStatus(error.value(), path);
    }
    left_ = S_ISREG(facts.st_mode) ? facts.st_size : 0;
    if (S_ISREG(facts.st_mode) && facts.st_nlink > 1) {
      const auto [first, added] = linked_.try_emplace({facts.st_dev, facts.st_ino}, current_.name);
      if (!added) archive_entry_copy_hardlink(entry.get(), first->second.c_str());
      if (!added) left_ = 0;
    }
    if (left_ > 0) {
      file_.Reset(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
      if (!file_.valid()) return ErrnoError(path);
    }
    archive_entry_copy_stat(entry.get(), &facts);
    archive_entry_set_size(entry.get(), left_);
    archive_entry_copy_pathname(entry.get(), current_.name.c_str());
    return Check(archive_write_header(tar_.get(), entry.get()));
  }

  absl::Status AddContent() {
    std::string data(std::min<int64_t>(left_, kPackPieceBytes), '\0');
    const ssize_t count = read(file_.get(), data.data(), data.size());
    if (count < 0) return ErrnoError(current_.path);
    if (count == 0) return absl::DataLossError(current_.path + " has shrunk while it was copied");
    left_ -= count;
    return Check(archive_write_data(tar_.get(), data.data(), count));
  }

  const CopyOptions options_;
  // The files that are still to be packed, as a stack.
  std::vector<Item> todo_;
  Item current_;
  Fd file_;
  int64_t left_ = 0;
  // The first name that was seen of each file with hard links.
  std::map<std::pair<dev_t, ino_t>, std::string> linked_;
  bool closed_ = false;
  MemoryTarWriter tar_;
};

}  // namespace

std::function<absl::StatusOr<std::string>()> PackCopy(std::string path, std::string name,
                                                      CopyOptions options) {
  return [packer = std::make_shared<CopyPacker>(std::move(path), std::move(name),
                                                std::move(options))] { return packer->Next(); };
}

}  // namespace uc
