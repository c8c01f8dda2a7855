// `uc cluster backup` saves the cluster's projects and keys.
#include "client/backup.h"

#include "tools/uc/commands/cluster/passphrase.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct ClusterBackupFlags {
  std::string file;
  std::string passphrase_file;
  bool ask_passphrase = false;
};

// Returns an empty passphrase for a backup that is not to be encrypted.
absl::StatusOr<std::string> ChoosePassphrase(Session& session, const ClusterBackupFlags& flags) {
  const bool typed = flags.passphrase_file == "-" && session.console().in_is_terminal;
  if (!flags.ask_passphrase && !typed) {
    if (flags.passphrase_file.empty()) return "";
    return ReadPassphrase(session, flags.passphrase_file);
  }
  UC_ASSIGN_OR_RETURN(std::string passphrase, AskPassphrase(session, "Passphrase"));
  UC_ASSIGN_OR_RETURN(const std::string again, AskPassphrase(session, "The same again"));
  if (passphrase != again) return absl::InvalidArgumentError("the two passphrases differ");
  return passphrase;
}

absl::StatusOr<ExitCode> RunClusterBackup(Session& session, const ClusterBackupFlags& flags) {
  const Console& console = session.console();
  const bool to_stdout = flags.file.empty() || flags.file == "-";
  if (to_stdout && console.out_is_terminal) {
    return absl::InvalidArgumentError(
        "a backup is not for a terminal: name a FILE, or redirect it");
  }
  UC_ASSIGN_OR_RETURN(const std::string passphrase, ChoosePassphrase(session, flags));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto response, client->GetBackup(session.cancellation()));
  if (!to_stdout) {
    UC_RETURN_IF_ERROR(SaveBackup(session.PathOf(flags.file), response.backup(), passphrase));
    console.out << "Saved " << Printable(flags.file) << ".\n" << std::flush;
  } else if (passphrase.empty()) {
    console.out << EncodeBackup(response.backup()) << std::flush;
  } else {
    UC_ASSIGN_OR_RETURN(const std::string bytes, EncryptBackup(response.backup(), passphrase));
    console.out << bytes << std::flush;
  }
  console.err << (passphrase.empty()
                      ? "The backup holds the cluster's keys and its services' environment, so "
                        "keep it secret."
                      : "The backup cannot be restored without its passphrase.")
              << " It holds no volumes or images.\n";
  if (!response.current()) {
    session.Warn("the machine is out of touch with the others, so recent changes may be missing");
  }
  return kDone;
}

}  // namespace

void DeclareClusterBackup(Syntax parent) {
  auto [command, flags] =
      parent.Command("backup", "Save the cluster's projects and keys", RunClusterBackup);
  command.Examples({"uc cluster backup cluster.backup"});
  command.Name("FILE", "", flags.file, "Where to; - or nothing for stdout");
  command
      .Name("--passphrase-file", "FILE", flags.passphrase_file,
            "Encrypt it with the passphrase in this file; - for stdin")
      .Excludes(command.Flag("--ask-passphrase", flags.ask_passphrase,
                             "Encrypt it with a passphrase that you type"));
  command.Yes();
}

}  // namespace uc::cli
