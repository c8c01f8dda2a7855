// The file that holds a backup: one line with the format and a checksum, then a v1::Backup.
#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "uc/v1/setup.pb.h"

namespace uc {

std::string EncodeBackup(const v1::Backup& backup);

// Refuses what is no backup, is cut or changed, or is of a newer format.
absl::StatusOr<v1::Backup> DecodeBackup(absl::string_view bytes);

// Atomically, and for its owner alone.
absl::Status SaveBackup(const std::string& path, const v1::Backup& backup);
absl::StatusOr<v1::Backup> LoadBackup(const std::string& path);

}  // namespace uc
