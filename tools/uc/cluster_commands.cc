// cluster recover, repair and backup, and the cluster's domain.
#include <ostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "client/backup.h"
#include "resolver/validate.h"
#include "tools/uc/commands.h"
#include "tools/uc/json.h"
#include "tools/uc/commands/cluster/passphrase.h"

namespace uc::cli {
namespace {

std::string DescribeRecovery(const std::string& cluster, const RecoverCommand& command,
                             const v1::RecoverResponse& plan) {
  std::string text =
      absl::StrCat("Recovery of ", cluster, "\n\n  It goes on from what ", plan.source(),
                   " last knew; later changes are lost.\n  No container is restarted.\n");
  if (!command.lost.empty()) {
    absl::StrAppend(&text, "  Evicted until they rejoin: ", absl::StrJoin(command.lost, ", "),
                    "\n");
  }
  if (!plan.paused().empty()) {
    absl::StrAppend(&text, "  Open rollouts that pause: ", absl::StrJoin(plan.paused(), ", "),
                    "\n");
  }
  return text;
}

std::string AfterRecovery(const RecoverCommand& command, const v1::RecoverResponse& done) {
  std::string text = "The cluster is recovered, and takes changes again.\n";
  for (const std::string& machine : command.lost) {
    absl::StrAppend(&text, "  If ", machine, " comes back: uc machine rejoin ", machine,
                    "\n  If it is gone for good: uc machine rm ", machine, "\n");
  }
  if (!command.lost.empty()) text += "  To replace the lost replicas now: uc deploy\n";
  for (const std::string& project : done.paused()) {
    absl::StrAppend(&text, "  To finish the paused rollout of ", project, ": uc deploy\n");
  }
  return text;
}

// Empty if the backup is to have none.
absl::StatusOr<std::string> ChoosePassphrase(Session& session, const BackupCommand& command) {
  const bool typed = command.passphrase_file == "-" && session.console().in_is_terminal;
  if (!command.ask_passphrase && !typed) {
    if (command.passphrase_file.empty()) return "";
    return ReadPassphrase(session, command.passphrase_file);
  }
  UC_ASSIGN_OR_RETURN(std::string passphrase, AskPassphrase(session, "Passphrase"));
  UC_ASSIGN_OR_RETURN(const std::string again, AskPassphrase(session, "The same again"));
  if (passphrase != again) return absl::InvalidArgumentError("the two passphrases differ");
  return passphrase;
}

}  // namespace

absl::StatusOr<ExitCode> Execute(Session& session, const RecoverCommand& command) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  v1::RecoverRequest request;
  request.mutable_lost()->Add(command.lost.begin(), command.lost.end());
  request.set_dry_run(true);
  UC_ASSIGN_OR_RETURN(const auto plan, client->Recover(request, session.cancellation()));
  std::ostream& out = session.console().out;
  out << PrintableLines(DescribeRecovery(session.target().Name(), command, plan)) << "\n"
      << std::flush;
  if (session.flags().dry_run) return kDone;
  UC_RETURN_IF_ERROR(session.Confirm("Go ahead?"));
  request.set_dry_run(false);
  const auto done = client->Recover(request, session.cancellation());
  if (!done.ok()) return session.Unfinished(done.status(), "See how it stands: uc machine ls");
  out << PrintableLines(AfterRecovery(command, *done));
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const RepairStoreCommand& /*command*/) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  v1::RepairStoreRequest request;
  request.set_dry_run(true);
  UC_ASSIGN_OR_RETURN(const auto plan, client->RepairStore(request, session.cancellation()));
  std::ostream& out = session.console().out;
  if (plan.values().empty()) {
    out << "Nothing to do: every value in the store can be read.\n";
    return kDone;
  }
  out << "Values in the store of " << Printable(session.target().Name())
      << " that cannot be read:\n\n";
  for (const v1::UnreadableValue& value : plan.values()) {
    request.add_keys(value.key());
    out << "  " << Printable(value.key())
        << (value.has_earlier() ? ": put its last good value back\n"
                                : ": delete it, for this machine has no earlier value\n");
  }
  out << "\n" << std::flush;
  if (session.flags().dry_run) return kDone;
  UC_RETURN_IF_ERROR(session.Confirm("Go ahead?"));
  request.set_dry_run(false);
  const auto done = client->RepairStore(request, session.cancellation());
  if (!done.ok()) return session.Unfinished(done.status(), "Run the same command again to finish.");
  out << "Repaired " << Count(done->values_size(), "value") << ".\n";
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const BackupCommand& command) {
  const Console& console = session.console();
  const bool to_stdout = command.file.empty() || command.file == "-";
  if (to_stdout && console.out_is_terminal) {
    return absl::InvalidArgumentError(
        "a backup is not for a terminal: name a FILE, or redirect it");
  }
  UC_ASSIGN_OR_RETURN(const std::string passphrase, ChoosePassphrase(session, command));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto response, client->GetBackup(session.cancellation()));
  if (!to_stdout) {
    UC_RETURN_IF_ERROR(SaveBackup(session.PathOf(command.file), response.backup(), passphrase));
    console.out << "Saved " << Printable(command.file) << ".\n" << std::flush;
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

absl::StatusOr<ExitCode> Execute(Session& session, const SetDomainCommand& command) {
  const std::string domain = absl::AsciiStrToLower(absl::StripSuffix(command.domain, "."));
  if (!command.domain.empty()) UC_RETURN_IF_ERROR(ValidateHostname(domain));
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto cluster, client->GetCluster(session.cancellation()));
  const std::string& old = cluster.settings().domain();
  if (old != domain) {
    UC_RETURN_IF_ERROR(session.Confirm(
        absl::StrCat("Change the domain of ", session.target().Name(), " from ",
                     old.empty() ? "none" : old, " to ", domain.empty() ? "none" : domain, "?")));
    UC_RETURN_IF_ERROR(client->SetDomain(domain, session.cancellation()));
  }
  std::ostream& out = session.console().out;
  if (domain.empty()) {
    out << "The cluster has no domain.\n";
  } else {
    out << "The cluster's domain is " << domain << ".";
    if (!domain.ends_with(".sslip.io")) out << " Point *." << domain << " at its machines.";
    out << "\n";
  }
  if (old != domain && !old.empty())
    out << "Services keep their hostnames until their next deploy.\n";
  return kDone;
}

absl::StatusOr<ExitCode> Execute(Session& session, const ShowDomainCommand& /*command*/) {
  UC_ASSIGN_OR_RETURN(Client* const client, session.Connect());
  UC_ASSIGN_OR_RETURN(const auto cluster, client->GetCluster(session.cancellation()));
  const std::string& domain = cluster.settings().domain();
  if (session.flags().json) {
    session.console().out << DomainJson(domain);
  } else if (domain.empty()) {
    session.console().err << "The cluster has no domain. Set one with `uc dns set DOMAIN`.\n";
  } else {
    session.console().out << Printable(domain) << "\n";
  }
  return kDone;
}

}  // namespace uc::cli
