#include "proto/restic/backup_file.h"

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
// The file and the message inside it have separate format numbers.
constexpr uint32_t kPlainFile = 1;
constexpr uint32_t kEncryptedFile = 2;
constexpr uint32_t kMessageFormat = 1;
// Protobuf cannot read a larger message.
constexpr size_t kMaxBackupBytes = size_t{2} << 30;

// An encrypted body is one byte with scrypt's cost, the salt, and the sealed message.
constexpr int kScryptCost = 17;
// The limit keeps a file from making its reader use more than a gigabyte of memory.
constexpr int kMaxScryptCost = 20;
constexpr size_t kKeyHeaderBytes = 1 + 16;

absl::Status CheckFormat(uint32_t format, uint32_t newest) {
  if (format <= newest) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "the backup has format ", format, ", and this uc reads up to ", newest, "; use a newer uc"));
}

absl::Status Damaged() {
  return absl::DataLossError("the backup is cut short or damaged: its checksum does not match");
}

std::string BackupFile(uint32_t format, absl::string_view body) {
  return absl::StrCat(kMagic, format, " ", Sha256Hex(body), "\n", body);
}

absl::StatusOr<std::string> KeyFrom(absl::string_view header, absl::string_view passphrase) {
  const int cost = static_cast<unsigned char>(header.front());
  if (cost == 0 || cost > kMaxScryptCost)
    return absl::DataLossError("the backup is damaged: its key cannot be derived");
  return DeriveKey(passphrase, header.substr(1), cost);
}

absl::StatusOr<std::string> DecryptBody(absl::string_view body, absl::string_view passphrase) {
  if (body.size() < kKeyHeaderBytes) return Damaged();
  if (passphrase.empty()) return absl::UnauthenticatedError("the backup has a passphrase");
  const absl::string_view header = body.substr(0, kKeyHeaderBytes);
  UC_ASSIGN_OR_RETURN(const std::string key, KeyFrom(header, passphrase));
  absl::StatusOr<std::string> plain = Unseal(key, header, body.substr(kKeyHeaderBytes));
  // The checksum has ruled out damage.
  if (!plain.ok()) return absl::PermissionDeniedError("the passphrase is wrong");
  return plain;
}

}  // namespace

std::string EncodeBackup(const v1::Backup& backup) {
  return BackupFile(kPlainFile, backup.SerializeAsString());
}

absl::StatusOr<std::string> EncryptBackup(const v1::Backup& backup, absl::string_view passphrase) {
  if (passphrase.empty()) return absl::InvalidArgumentError("the passphrase is empty");
  const std::string header = static_cast<char>(kScryptCost) + RandomBytes(kKeyHeaderBytes - 1);
  UC_ASSIGN_OR_RETURN(const std::string key, KeyFrom(header, passphrase));
  return BackupFile(kEncryptedFile, header + Seal(key, header, backup.SerializeAsString()));
}

absl::StatusOr<v1::Backup> DecodeBackup(absl::string_view bytes, absl::string_view passphrase) {
  if (!absl::ConsumePrefix(&bytes, kMagic)) {
    return absl::InvalidArgumentError("not a backup made by `uc cluster backup`");
  }
  const std::vector<absl::string_view> parts =
      absl::StrSplit(bytes, absl::MaxSplits(absl::ByAnyChar(" \n"), 2));
  uint32_t format = 0;
  if (!absl::SimpleAtoi(parts[0], &format) || format == 0) return Damaged();
  UC_RETURN_IF_ERROR(CheckFormat(format, kEncryptedFile));
  if (parts.size() != 3 || Sha256Hex(parts[2]) != parts[1]) return Damaged();
  absl::string_view body = parts[2];
  std::string decrypted;
  if (format == kEncryptedFile) {
    UC_ASSIGN_OR_RETURN(decrypted, DecryptBody(body, passphrase));
    body = decrypted;
  }
  v1::Backup backup;
  if (!backup.ParseFromArray(body.data(), static_cast<int>(body.size()))) return Damaged();
  UC_RETURN_IF_ERROR(CheckFormat(backup.format(), kMessageFormat));
  return backup;
}

absl::Status SaveBackup(const std::string& path, const v1::Backup& backup,
                        absl::string_view passphrase) {
  if (passphrase.empty()) return WriteFileAtomically(path, EncodeBackup(backup), 0600);
  UC_ASSIGN_OR_RETURN(const std::string bytes, EncryptBackup(backup, passphrase));
  return WriteFileAtomically(path, bytes, 0600);
}

absl::StatusOr<v1::Backup> LoadBackup(const std::string& path, absl::string_view passphrase) {
  UC_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxBackupBytes));
  return Annotate(DecodeBackup(bytes, passphrase), path);
}

}  // namespace uc
