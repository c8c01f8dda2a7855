// The flags that open a restic repository.
#pragma once

#include "tools/uc/framework/command.h"
#include "uc/v1/backup.pb.h"

namespace uc::cli {

struct RepositoryFlags {
  bool empty() const { return password_file.empty() && ssh_key_file.empty() && ca_file.empty(); }

  std::string password_file;
  std::string ssh_key_file;
  std::string ca_file;
  // A command may need the usual name for another key.
  const char* ssh_key_flag = "--ssh-key";
};

void DeclareRepositoryFlags(Syntax command, RepositoryFlags& flags);

// Reads the files, and for S3 takes the credentials from the environment.
absl::StatusOr<v1::BackupRepository> RepositoryOf(Session& session, const std::string& url,
                                                  const RepositoryFlags& flags);

}  // namespace uc::cli
