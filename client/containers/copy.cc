#include "client/copy.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/sockets.h"
#include "base/status.h"
#include "client/containers/copy_tar.h"

namespace uc {
namespace {

std::string FromRoot(const std::string& path) { return path.starts_with('/') ? path : "/" + path; }

// Splits a path into its folder and its last name, ignoring trailing slashes.
CopyDestination SplitPath(std::string path) {
  while (path.size() > 1 && path.ends_with('/')) path.pop_back();
  const size_t slash = path.rfind('/');
  if (slash == std::string::npos) return {.folder = ".", .name = path};
  return {.folder = path.substr(0, std::max<size_t>(slash, 1)), .name = path.substr(slash + 1)};
}

// Returns the path that a chain of links leads to, which need not exist.
std::string FollowLinks(std::filesystem::path path) {
  std::error_code error;
  for (int hops = 0; hops < 40 && std::filesystem::is_symlink(path, error); ++hops)
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
  return path;
}

// Returns nothing if the path does not exist.
absl::StatusOr<std::optional<bool>> IsLocalFolder(const std::string& path) {
  struct stat facts = {};
  if (stat(path.c_str(), &facts) != 0) {
    if (errno == ENOENT) return std::optional<bool>();
    return ErrnoError(path);
  }
  if (S_ISDIR(facts.st_mode) || S_ISREG(facts.st_mode))
    return std::optional(S_ISDIR(facts.st_mode));
  return absl::InvalidArgumentError(path + " is neither a file nor a folder; - gives a tar");
}

}  // namespace

absl::StatusOr<CopyDestination> PlanDestination(const std::string& source, bool source_is_folder,
                                                const std::string& target,
                                                std::optional<bool> target_is_folder) {
  if (target_is_folder.value_or(false)) {
    const std::string name = SplitPath(source).name;
    return CopyDestination{.folder = target, .name = name == "." || name == ".." ? "" : name};
  }
  if (target_is_folder && source_is_folder)
    return absl::InvalidArgumentError("a folder cannot be copied onto the file " + target);
  CopyDestination destination = SplitPath(target);
  if (!source_is_folder && (target.ends_with('/') || destination.name == "."))
    return absl::NotFoundError("there is no folder " + target);
  if (destination.name == ".") destination = SplitPath(destination.folder);
  if (destination.name == "..")
    return absl::NotFoundError("there is no folder " + destination.folder);
  return destination;
}

absl::StatusOr<v1::PathInfo> Copier::Stat(const std::string& replica, std::string& path,
                                          bool follow_link, const Cancellation& cancellation) {
  v1::StreamStart start;
  start.set_replica(replica);
  start.set_stat(path);
  UC_ASSIGN_OR_RETURN(const v1::StreamEnd end, Annotate(streams_.Open(start, {}, cancellation),
                                                        absl::StrCat(replica, ":", path)));
  if (!follow_link || end.path().link_target().empty()) return end.path();
  path = FromRoot(end.path().link_target());
  return Stat(replica, path, /*follow_link=*/false, cancellation);
}

absl::Status Copier::ToContainer(const std::string& local, const std::string& replica,
                                 const std::string& path, const CopyOptions& options,
                                 const Cancellation& cancellation) {
  const std::string source = options.follow_link ? FollowLinks(local) : local;
  struct stat facts = {};
  if (lstat(source.c_str(), &facts) != 0) return ErrnoError(local);
  if (!S_ISDIR(facts.st_mode) && !S_ISREG(facts.st_mode) && !S_ISLNK(facts.st_mode))
    return absl::InvalidArgumentError(local + " is neither a file nor a folder; - takes a tar");
  std::string target = FromRoot(path);
  const absl::StatusOr<v1::PathInfo> found = Stat(replica, target, true, cancellation);
  if (!absl::IsNotFound(found.status())) UC_RETURN_IF_ERROR(found.status());
  UC_ASSIGN_OR_RETURN(const CopyDestination destination,
                      PlanDestination(local, S_ISDIR(facts.st_mode), target,
                                      found.ok() ? std::optional(found->folder()) : std::nullopt));
  const auto next = PackCopy(source, destination.name, options);
  return WriteTar([&](const Cancellation&) { return next(); }, replica, destination.folder,
                  cancellation);
}

absl::Status Copier::FromContainer(const std::string& replica, const std::string& path,
                                   const std::string& local, const CopyOptions& options,
                                   const Cancellation& cancellation) {
  std::string source = FromRoot(path);
  UC_ASSIGN_OR_RETURN(const v1::PathInfo found,
                      Stat(replica, source, options.follow_link, cancellation));
  UC_ASSIGN_OR_RETURN(const std::optional<bool> is_folder, IsLocalFolder(local));
  UC_ASSIGN_OR_RETURN(
      const CopyDestination destination,
      PlanDestination(FromRoot(path), found.folder(), FollowLinks(local), is_folder));

  UC_ASSIGN_OR_RETURN(auto ends, OpenSocketPair());
  Fd to_unpacker = std::move(ends[0]);
  absl::Status unpacked;
  std::thread unpacker([&, tar = std::move(ends[1])]() mutable {
    unpacked = UnpackCopy(tar.get(), destination, options);
    tar.Reset();
  });
  absl::Status passed;
  const absl::Status read = ReadTar(
      replica, source,
      [&](absl::string_view piece) { return passed = SendAll(to_unpacker, piece); }, {},
      cancellation);
  to_unpacker.Reset();
  unpacker.join();
  // A failure on one side makes the other side fail too, so this returns the first.
  return read.ok() || !passed.ok() ? unpacked : read;
}

absl::Status Copier::WriteTar(const decltype(StreamIo::in)& source, const std::string& replica,
                              const std::string& folder, const Cancellation& cancellation) {
  std::string target = FromRoot(folder);
  UC_ASSIGN_OR_RETURN(const v1::PathInfo found, Stat(replica, target, true, cancellation));
  if (!found.folder())
    return absl::InvalidArgumentError(absl::StrCat(replica, ":", folder, " is not a folder"));
  v1::StreamStart start;
  start.set_replica(replica);
  start.set_unpack(target);
  return streams_.Open(start, {.in = source}, cancellation).status();
}

absl::Status Copier::ReadTar(const std::string& replica, const std::string& path,
                             const StreamIo::Sink& sink, const CopyOptions& options,
                             const Cancellation& cancellation) {
  std::string source = FromRoot(path);
  if (options.follow_link) UC_RETURN_IF_ERROR(Stat(replica, source, true, cancellation).status());
  v1::StreamStart start;
  start.set_replica(replica);
  start.set_pack(source);
  return streams_.Open(start, {.out = sink}, cancellation).status();
}

}  // namespace uc
