// libarchive only reads the tar. Its disk writer is not used, because it changes the process's
// umask, replaces folders with files and files with folders, and overwrites a file even if the new
// one is cut short.
#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/archive/libarchive.h"
#include "base/crypto.h"
#include "base/status.h"
#include "client/containers/copy_tar.h"
#include "resolver/quote.h"

namespace uc {
namespace {

// A folder is opened only to reach names in it, which needs no permission to read it. glibc lacks
// POSIX's flag for that.
#ifdef O_SEARCH
constexpr int kOpenToSearch = O_SEARCH | O_DIRECTORY | O_CLOEXEC;
#elif defined(O_PATH)
constexpr int kOpenToSearch = O_PATH | O_DIRECTORY | O_CLOEXEC;
#else
constexpr int kOpenToSearch = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
#endif

// What the tar says about one file.
struct FileFacts {
  explicit FileFacts(archive_entry* entry)
      : mode(archive_entry_mode(entry)),
        user(static_cast<uid_t>(archive_entry_uid(entry))),
        group(static_cast<gid_t>(archive_entry_gid(entry))),
        modified{.tv_sec = archive_entry_mtime(entry), .tv_nsec = archive_entry_mtime_nsec(entry)} {
  }

  mode_t mode;
  uid_t user;
  gid_t group;
  timespec modified;
};

class CopyUnpacker {
 public:
  CopyUnpacker(const CopyDestination& destination, const CopyOptions& options)
      : destination_(destination), options_(options) {}

  absl::Status Run(int input) {
    root_.Reset(open(destination_.folder.c_str(), kOpenToSearch));
    if (!root_.valid()) return ErrnoError(destination_.folder);
    archive_read_support_format_tar(tar_.get());
    UC_RETURN_IF_ERROR(Check(archive_read_open_fd(tar_.get(), input, 128 << 10)));
    archive_entry* entry = nullptr;
    for (int result = 0; (result = archive_read_next_header(tar_.get(), &entry)) != ARCHIVE_EOF;) {
      UC_RETURN_IF_ERROR(Check(result));
      UC_RETURN_IF_ERROR(Unpack(entry));
    }
    if (!top_ || !SawEndMarker(tar_.get()))
      return absl::DataLossError("the container's tar is cut short");
    for (std::array<char, 4096> rest = {}; read(input, rest.data(), rest.size()) > 0;) {
    }
    // Folders get their modes last, and deepest first, because a mode may shut out the owner.
    for (auto folder = folders_.rbegin(); folder != folders_.rend(); ++folder) {
      UC_ASSIGN_OR_RETURN(const Fd parent, OpenParent(folder->first));
      UC_RETURN_IF_ERROR(Apply(folder->second, parent, folder->first.back(), folder->first));
    }
    return absl::OkStatus();
  }

 private:
  // A path below the destination's folder, split into names.
  using Names = std::vector<std::string>;

  absl::Status Check(la_ssize_t result) {
    if (result >= ARCHIVE_WARN) return absl::OkStatus();
    return absl::DataLossError(
        absl::StrCat("the container's tar cannot be read: ", ArchiveError(tar_.get())));
  }

  std::string Show(const Names& names) const {
    return absl::StrCat(destination_.folder, "/", absl::StrJoin(names, "/"));
  }

  // Returns where an entry goes. The first entry is the copy itself, and all others must lie in it.
  absl::StatusOr<Names> Place(const char* text) {
    const absl::string_view path = absl::NullSafeStringView(text);
    Names names = absl::StrSplit(path, '/', absl::SkipEmpty());
    std::erase(names, ".");
    if (!top_) top_ = names;
    if (path.size() > PATH_MAX || std::ranges::count(names, "..") > 0 ||
        names.size() < top_->size() || !std::equal(top_->begin(), top_->end(), names.begin())) {
      return absl::InvalidArgumentError(absl::StrCat("the container's tar has ", QuoteInput(path),
                                                     ", which is outside the copy"));
    }
    names.erase(names.begin(), names.begin() + std::ssize(*top_));
    if (!destination_.name.empty()) names.insert(names.begin(), destination_.name);
    return names;
  }

  absl::StatusOr<Fd> OpenParent(const Names& names) const {
    Fd folder(fcntl(root_.get(), F_DUPFD_CLOEXEC, 0));
    for (size_t i = 0; i + 1 < names.size(); ++i) {
      Fd next(openat(folder.get(), names[i].c_str(), kOpenToSearch | O_NOFOLLOW));
      if (!next.valid()) return ErrnoError(Show(names));
      folder = std::move(next);
    }
    return folder;
  }

  absl::Status Unpack(archive_entry* entry) {
    UC_ASSIGN_OR_RETURN(const Names names, Place(archive_entry_pathname(entry)));
    const FileFacts facts(entry);
    const bool is_folder = S_ISDIR(facts.mode) && archive_entry_hardlink(entry) == nullptr;
    if (names.empty())
      return is_folder ? absl::OkStatus() : absl::DataLossError("the source is no longer a folder");
    if (S_ISBLK(facts.mode) || S_ISCHR(facts.mode)) {
      options_.on_warning(Show(names) + " would be a device, and is left out");
      return absl::OkStatus();
    }
    UC_ASSIGN_OR_RETURN(const Fd parent, OpenParent(names));
    const char* name = names.back().c_str();
    struct stat old = {};
    const bool exists = fstatat(parent.get(), name, &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && S_ISDIR(old.st_mode) != is_folder) {
      return absl::AlreadyExistsError(
          absl::StrCat(Show(names), is_folder ? " is in the way of a folder"
                                              : " is a folder, and its copy is not"));
    }
    if (is_folder) {
      if (!exists && mkdirat(parent.get(), name, 0700) != 0) return ErrnoError(Show(names));
      folders_.emplace_back(names, facts);
      return absl::OkStatus();
    }
    const std::string draft = ".uc-" + RandomId();
    const absl::Cleanup tidy = [&] { unlinkat(parent.get(), draft.c_str(), 0); };
    UC_RETURN_IF_ERROR(Make(entry, parent, draft, names));
    if (archive_entry_hardlink(entry) == nullptr)
      UC_RETURN_IF_ERROR(Apply(facts, parent, draft, names));
    return renameat(parent.get(), draft.c_str(), parent.get(), name) == 0 ? absl::OkStatus()
                                                                          : ErrnoError(Show(names));
  }

  absl::Status Make(archive_entry* entry, const Fd& parent, const std::string& draft,
                    const Names& names) {
    const auto made = [&](int result) {
      return result >= 0 ? absl::OkStatus() : ErrnoError(Show(names));
    };
    if (const char* other = archive_entry_hardlink(entry)) {
      UC_ASSIGN_OR_RETURN(const Names first, Place(other));
      UC_ASSIGN_OR_RETURN(const Fd folder, OpenParent(first));
      return made(linkat(folder.get(), first.empty() ? "." : first.back().c_str(), parent.get(),
                         draft.c_str(), 0));
    }
    if (archive_entry_filetype(entry) == AE_IFLNK) {
      const std::string target(absl::NullSafeStringView(archive_entry_symlink(entry)));
      return made(symlinkat(target.c_str(), parent.get(), draft.c_str()));
    }
    if (archive_entry_filetype(entry) == AE_IFIFO)
      return made(mkfifoat(parent.get(), draft.c_str(), 0600));
    const Fd file(
        openat(parent.get(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    UC_RETURN_IF_ERROR(made(file.get()));
    for (la_ssize_t count = 0;
         (count = archive_read_data(tar_.get(), buffer_.data(), buffer_.size())) != 0;) {
      if (count < 0) return Check(ARCHIVE_FATAL);
      UC_RETURN_IF_ERROR(Annotate(
          WriteAll(file.get(), {buffer_.data(), static_cast<size_t>(count)}), Show(names)));
    }
    return absl::OkStatus();
  }

  // Sets the owner, mode and time. A set-id bit is kept only if the owner is kept.
  absl::Status Apply(const FileFacts& facts, const Fd& parent, const std::string& name,
                     const Names& names) const {
    const std::array<timespec, 2> times = {{{.tv_nsec = UTIME_OMIT}, facts.modified}};
    const mode_t mode = facts.mode & (options_.keep_owners ? 07777 : 01777);
    const bool failed =
        (options_.keep_owners &&
         fchownat(parent.get(), name.c_str(), facts.user, facts.group, AT_SYMLINK_NOFOLLOW) != 0) ||
        (!S_ISLNK(facts.mode) && fchmodat(parent.get(), name.c_str(), mode, 0) != 0) ||
        utimensat(parent.get(), name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) != 0;
    return failed ? ErrnoError("setting the owner, mode and time of " + Show(names))
                  : absl::OkStatus();
  }

  const CopyDestination& destination_;
  const CopyOptions& options_;
  Fd root_;
  // The path of the tar's first entry.
  std::optional<Names> top_;
  std::vector<std::pair<Names, FileFacts>> folders_;
  std::string buffer_ = std::string(128 << 10, '\0');
  const ArchivePtr tar_{archive_read_new()};
};

}  // namespace

absl::Status UnpackCopy(int tar, const CopyDestination& destination, const CopyOptions& options) {
  return CopyUnpacker(destination, options).Run(tar);
}

}  // namespace uc
