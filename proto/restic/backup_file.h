// Reads and writes backup files. A file is one line with the format and a checksum, followed by a
// v1::Backup. If there is a passphrase, the v1::Backup is encrypted with AES-256-GCM under a key
// from scrypt.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "uc/v1/setup.pb.h"

namespace uc {

std::string EncodeBackup(const v1::Backup& backup);
// Returns InvalidArgument if the passphrase is empty.
absl::StatusOr<std::string> EncryptBackup(const v1::Backup& backup, absl::string_view passphrase);

// Fails if the bytes are not a backup, are truncated or altered, or have a newer format. Returns
// Unauthenticated if the backup needs a passphrase and none is given, and PermissionDenied if the
// passphrase is wrong.
absl::StatusOr<v1::Backup> DecodeBackup(absl::string_view bytes, absl::string_view passphrase = "");

// Writes the file atomically, readable only by its owner. With an empty passphrase the backup is
// not encrypted.
absl::Status SaveBackup(const std::string& path, const v1::Backup& backup,
                        absl::string_view passphrase = "");
absl::StatusOr<v1::Backup> LoadBackup(const std::string& path, absl::string_view passphrase = "");

}  // namespace uc
