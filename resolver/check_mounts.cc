// Validates what is mounted into a container: volumes, paths, configs and secrets.
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "proto/project_files.h"
#include "resolver/checks.h"
#include "resolver/quote.h"
#include "resolver/traits.h"
#include "resolver/validate.h"

namespace uc::checks {
namespace {

using v1::Mount;

constexpr size_t kMaxMounts = 200;

absl::Status CheckProjectFiles(const Mount& mount) {
  const v1::ProjectFiles& files = mount.files();
  UC_RETURN_IF_ERROR(CheckText("volumes", files.path()));
  if (files.digest().empty() || files.digest().size() > 128 ||
      !IsMadeOf(files.digest(), absl::ascii_isalpha, ":")) {
    return Invalid("volumes: the files of ", QuoteInput(files.path()), " have no valid digest");
  }
  for (const v1::Blob& blob : BlobsOf(files))
    UC_RETURN_IF_ERROR(Annotate(ValidateBlob(blob), "volumes: " + QuoteInput(files.path())));
  if (files.has_archive_blob() && !files.archive().empty())
    return Invalid("volumes: ", QuoteInput(files.path()), " has both archive and archive_blob");
  if (files.has_listing_blob() !=
      (files.has_archive_blob() && mount.type() == Mount::TYPE_VOLUME)) {
    return Invalid("volumes: ", QuoteInput(files.path()),
                   ": listing_blob goes with the archive_blob of a volume, and with nothing else");
  }
  return absl::OkStatus();
}

absl::Status CheckVolume(const Mount& mount) {
  const v1::VolumeOptions& volume = mount.volume();
  if (!mount.source().empty()) {
    UC_RETURN_IF_ERROR(Annotate(ValidateVolumeName(mount.source()), "volumes"));
  } else if (volume.external()) {
    return Invalid("volumes: an external volume needs a name");
  }
  UC_RETURN_IF_ERROR(CheckText("volumes: driver", volume.driver()));
  UC_RETURN_IF_ERROR(CheckText("volumes: a name", volume.short_name()));
  UC_RETURN_IF_ERROR(CheckTextMap("volumes: driver_opts", volume.driver_opts()));
  UC_RETURN_IF_ERROR(CheckTextMap("volumes: labels", volume.labels()));
  UC_RETURN_IF_ERROR(CheckText("volumes: subpath", volume.subpath()));
  const std::filesystem::path subpath = std::filesystem::path(volume.subpath()).lexically_normal();
  if (subpath.is_absolute() || (!subpath.empty() && *subpath.begin() == "..")) {
    return Invalid("volumes: the subpath ", QuoteInput(volume.subpath()), " leaves its volume");
  }
  return mount.has_files() ? CheckProjectFiles(mount) : absl::OkStatus();
}

absl::Status CheckBind(const Mount& mount) {
  UC_RETURN_IF_ERROR(CheckAbsolutePath("volumes: source", mount.source()));
  UC_RETURN_IF_ERROR(CheckOneOf("volumes: propagation", mount.bind().propagation(),
                                {"private", "rprivate", "shared", "rshared", "slave", "rslave"}));
  UC_RETURN_IF_ERROR(CheckOneOf("volumes: selinux", mount.bind().selinux(), {"z", "Z"}));
  return CheckOneOf("volumes: recursive", mount.bind().recursive(),
                    {"enabled", "disabled", "writable", "readonly"});
}

absl::Status CheckLocalPath(const v1::LocalPath& local) {
  UC_RETURN_IF_ERROR(CheckText("volumes", local.path()));
  if (local.volume().empty() && local.parents().empty() && local.subpath().empty())
    return absl::OkStatus();
  UC_RETURN_IF_ERROR(Annotate(ValidateVolumeName(local.volume()), "volumes"));
  for (const v1::LocalPath::Parent& parent : local.parents()) {
    UC_RETURN_IF_ERROR(Annotate(ValidateVolumeName(parent.volume()), "volumes"));
    UC_RETURN_IF_ERROR(CheckText("volumes", parent.subpath()));
    if (parent.subpath().empty() || CleanPath(parent.subpath()) != "/" + parent.subpath())
      return Invalid("volumes: the subpath ", QuoteInput(parent.subpath()), " leaves its volume");
  }
  return absl::OkStatus();
}

absl::Status CheckMount(const Mount& mount) {
  UC_RETURN_IF_ERROR(CheckLocalPath(mount.local()));
  switch (mount.type()) {
    case Mount::TYPE_VOLUME:
      return CheckVolume(mount);
    case Mount::TYPE_BIND:
      return CheckBind(mount);
    case Mount::TYPE_TMPFS:
      if (!mount.source().empty()) return Invalid("volumes: a tmpfs has no source");
      return CheckPattern("tmpfs", mount.tmpfs().options(), R"([\w=,.:%-]*)",
                          "a list of options such as size=64m,mode=1777");
    case Mount::TYPE_FILES:
      if (!HasArchive(mount.files())) {
        return Invalid("volumes: the files of ", QuoteInput(mount.files().path()), " are missing");
      }
      return CheckProjectFiles(mount);
    default:
      return Invalid("volumes: the type must be volume, bind or tmpfs");
  }
}

absl::Status CheckFile(absl::string_view field, const v1::File& file) {
  UC_RETURN_IF_ERROR(Annotate(ValidateSecretName(file.name()), field));
  if (file.mode() > 07777) return Invalid(field, ": a mode is at most 07777, in octal");
  if (file.uid() > INT32_MAX || file.gid() > INT32_MAX) {
    return Invalid(field, ": a uid or gid is at most ", INT32_MAX);
  }
  return absl::OkStatus();
}

// Adds `target` to `targets`. Fails if it is the root, or if something else is mounted there.
absl::Status ClaimMountTarget(absl::string_view field, const std::string& target,
                              std::set<std::string>& targets) {
  UC_RETURN_IF_ERROR(CheckAbsolutePath(absl::StrCat(field, ": target"), target));
  const std::string folder = (std::filesystem::path(target) / "").lexically_normal();
  if (folder.find_first_not_of('/') == std::string::npos) {
    return Invalid(field, ": nothing can be mounted at /");
  }
  if (!targets.insert(folder).second) {
    return Invalid(field, ": two things are mounted at ", QuoteInput(target));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckMountsAndFiles(const v1::ContainerSpec& container) {
  UC_RETURN_IF_ERROR(CheckCount("volumes", container.mounts_size(), kMaxMounts));
  UC_RETURN_IF_ERROR(CheckCount("configs and secrets", container.files_size(), kMaxMounts));
  std::set<std::string> targets;
  for (const Mount& mount : container.mounts()) {
    UC_RETURN_IF_ERROR(CheckMount(mount));
    UC_RETURN_IF_ERROR(ClaimMountTarget("volumes", mount.target(), targets));
  }
  for (const v1::File& file : container.files()) {
    const char* field = file.secret() ? "secrets" : "configs";
    UC_RETURN_IF_ERROR(CheckFile(field, file));
    UC_RETURN_IF_ERROR(ClaimMountTarget(field, file.target(), targets));
  }
  return absl::OkStatus();
}

}  // namespace uc::checks
