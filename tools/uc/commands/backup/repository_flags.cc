#include "tools/uc/commands/backup/repository_flags.h"

#include "absl/strings/ascii.h"
#include "base/files.h"
#include "base/text_file.h"
#include "base/utf8.h"
#include "proto/restic/restic.h"

namespace uc::cli {
namespace {

constexpr size_t kMaxKeyFileBytes = 32 << 10;

// Reads a file as restic reads a password: without the space around its text.
absl::StatusOr<std::string> ReadKeyFile(Session& session, const std::string& file,
                                        const char* flag) {
  if (file.empty()) return "";
  UC_ASSIGN_OR_RETURN(std::string text,
                      Annotate(file == "-" ? session.ReadInput(kMaxKeyFileBytes)
                                           : ReadFile(session.PathOf(file), kMaxKeyFileBytes),
                               flag));
  UC_ASSIGN_OR_RETURN(text, Annotate(DecodeText(text), flag));
  if (!IsValidUtf8(text))
    return absl::InvalidArgumentError(absl::StrCat(flag, ": ", file, " is not text"));
  absl::StripAsciiWhitespace(&text);
  if (text.empty()) return absl::InvalidArgumentError(absl::StrCat(flag, ": ", file, " is empty"));
  return text;
}

}  // namespace

void DeclareRepositoryFlags(Syntax command, RepositoryFlags& flags) {
  command.Name("--password-file", "FILE", flags.password_file,
               "Holds the repository's password; - for stdin");
  command.Name(flags.ssh_key_flag, "FILE", flags.ssh_key_file,
               "For SFTP, a private key with no passphrase");
  command.Name("--ca-file", "FILE", flags.ca_file, "For S3, a further certificate authority");
}

absl::StatusOr<v1::BackupRepository> RepositoryOf(Session& session, const std::string& url,
                                                  const RepositoryFlags& flags) {
  if (flags.password_file.empty())
    return absl::InvalidArgumentError("a repository needs --password-file FILE");
  if (url.starts_with("sftp:") == flags.ssh_key_file.empty()) {
    return absl::InvalidArgumentError(absl::StrCat("an SFTP repository needs ", flags.ssh_key_flag,
                                                   " FILE, and no other takes it"));
  }
  v1::BackupRepository repository;
  repository.set_url(url);
  UC_ASSIGN_OR_RETURN(*repository.mutable_password(),
                      ReadKeyFile(session, flags.password_file, "--password-file"));
  UC_ASSIGN_OR_RETURN(*repository.mutable_ssh_key(),
                      ReadKeyFile(session, flags.ssh_key_file, flags.ssh_key_flag));
  UC_ASSIGN_OR_RETURN(*repository.mutable_ca_certificate(),
                      ReadKeyFile(session, flags.ca_file, "--ca-file"));
  if (!flags.ssh_key_file.empty() && !absl::StrContains(repository.ssh_key(), "PRIVATE KEY"))
    return absl::InvalidArgumentError(absl::StrCat(
        flags.ssh_key_flag, ": that is not a private key; name the file without .pub"));
  const Environment& environment = session.console().environment;
  for (const char* name : {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_DEFAULT_REGION"}) {
    if (url.starts_with("s3:") && environment.contains(name) && IsValidUtf8(environment.at(name)))
      (*repository.mutable_environment())[name] = environment.at(name);
  }
  if (url.starts_with("s3:") && environment.contains("AWS_SESSION_TOKEN")) {
    return absl::InvalidArgumentError(
        "AWS_SESSION_TOKEN is set, and such credentials expire; use an access key that lasts");
  }
  UC_RETURN_IF_ERROR(ValidateRepository(repository));
  return repository;
}

}  // namespace uc::cli
