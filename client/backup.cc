#include "client/backup.h"

#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/status.h"

namespace uc {
namespace {

constexpr char kMagic[] = "uc-backup ";
constexpr uint32_t kFormat = 1;

absl::Status CheckFormat(uint32_t format) {
  if (format <= kFormat) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the backup has format ", format, ", and this uc reads only ", kFormat, "; use a newer uc"));
}

absl::Status Damaged() {
  return absl::DataLossError("the backup is cut short or damaged: its checksum does not match");
}

}  // namespace

std::string EncodeBackup(const v1::Backup& backup) {
  const std::string body = backup.SerializeAsString();
  return absl::StrCat(kMagic, kFormat, " ", Sha256Hex(body), "\n", body);
}

absl::StatusOr<v1::Backup> DecodeBackup(absl::string_view bytes) {
  if (!absl::ConsumePrefix(&bytes, kMagic)) {
    return absl::InvalidArgumentError("not a backup made by `uc cluster backup`");
  }
  const std::vector<absl::string_view> parts =
      absl::StrSplit(bytes, absl::MaxSplits(absl::ByAnyChar(" \n"), 2));
  uint32_t format = 0;
  if (!absl::SimpleAtoi(parts[0], &format) || format == 0) return Damaged();
  UC_RETURN_IF_ERROR(CheckFormat(format));
  v1::Backup backup;
  if (parts.size() != 3 || Sha256Hex(parts[2]) != parts[1] ||
      !backup.ParseFromString(std::string(parts[2]))) {
    return Damaged();
  }
  UC_RETURN_IF_ERROR(CheckFormat(backup.format()));
  return backup;
}

absl::Status SaveBackup(const std::string& path, const v1::Backup& backup) {
  return WriteFileAtomically(path, EncodeBackup(backup), 0600);
}

absl::StatusOr<v1::Backup> LoadBackup(const std::string& path) {
  UC_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  return Annotate(DecodeBackup(bytes), path);
}

}  // namespace uc
