// The file that holds a backup: one line with the format and a checksum, then a v1::Backup. With a
// passphrase, that is encrypted with AES-256-GCM under a key from scrypt.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "uc/v1/setup.pb.h"

namespace uc {

std::string EncodeBackup(const v1::Backup& backup);
// An empty passphrase is InvalidArgument.
absl::StatusOr<std::string> EncryptBackup(const v1::Backup& backup, absl::string_view passphrase);

// Refuses what is no backup, is cut or changed, or is of a newer format. Unauthenticated if the
// backup has a passphrase, and none is given; PermissionDenied for a wrong one.
absl::StatusOr<v1::Backup> DecodeBackup(absl::string_view bytes, absl::string_view passphrase = "");

// Atomically, and for its owner alone. An empty passphrase leaves it unencrypted.
absl::Status SaveBackup(const std::string& path, const v1::Backup& backup,
                        absl::string_view passphrase = "");
absl::StatusOr<v1::Backup> LoadBackup(const std::string& path, absl::string_view passphrase = "");

}  // namespace uc
