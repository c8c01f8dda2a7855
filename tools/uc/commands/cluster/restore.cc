// `uc cluster restore` makes a cluster of one machine from a backup, and starts its services.
#include "absl/strings/str_replace.h"
#include "client/backup.h"
#include "client/events.h"
#include "client/machines.h"
#include "client/upkeep.h"
#include "tools/uc/commands/backup/repository_flags.h"
#include "tools/uc/commands/cluster/passphrase.h"
#include "tools/uc/commands/cluster/restore_data.h"
#include "tools/uc/commands/machine/setup.h"
#include "tools/uc/commands/project/apply.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {
namespace {

struct ClusterRestoreFlags {
  std::string file;
  SetupFlags machine;
  std::string passphrase_file;
  bool drill = false;
  // These apply if `file` is a repository.
  RepositoryFlags repository = {.ssh_key_flag = "--sftp-key"};
  std::string snapshot;
};

absl::StatusOr<v1::Backup> OpenBackup(Session& session, const ClusterRestoreFlags& flags) {
  const std::string path = session.PathOf(flags.file);
  std::string passphrase;
  if (!flags.passphrase_file.empty()) {
    UC_ASSIGN_OR_RETURN(passphrase, ReadPassphrase(session, flags.passphrase_file));
  }
  absl::StatusOr<v1::Backup> backup = LoadBackup(path, passphrase);
  if (!absl::IsUnauthenticated(backup.status())) return backup;
  UC_ASSIGN_OR_RETURN(passphrase, Annotate(AskPassphrase(session, "The backup's passphrase"),
                                           flags.file + " is encrypted"));
  return LoadBackup(path, passphrase);
}

void MentionWebhooks(Session& session) {
  const auto list = Webhooks(session.client()).List(session.cancellation());
  if (!list.ok() || list->webhooks().empty() || !list->webhooks(0).off()) return;
  session.out() << "Its webhooks are off. To post to them: uc cluster set --webhooks on\n";
}

// Ends the drill, if there is one. This happens when a drill's command is run again without
// --drill.
absl::Status EndDrill(Session& session) {
  UC_ASSIGN_OR_RETURN(const auto cluster, session.client().GetCluster(session.cancellation()));
  if (!cluster.settings().policy().drill()) return absl::OkStatus();
  UC_RETURN_IF_ERROR(session.Confirm("End the drill, and start the backup's services?"));
  v1::Policy policy;
  policy.set_drill(false);
  return Upkeep(session.client()).SetPolicy(policy, session.cancellation()).status();
}

// Returns whether all of the services started. If the whole project is refused, each service is
// deployed alone, so that one that fits on no machine does not keep the others down.
bool RestoreProject(Session& session, const v1::Deployment& deployment) {
  const absl::StatusOr<ExitCode> code = Apply(session, deployment);
  if (code.ok() && *code != kFailed) return *code == kDone;
  const bool refused =
      code.ok() || (!absl::IsCancelled(code.status()) && !RolloutMayGoOn(code.status()));
  if (!refused || deployment.restore_size() == 1) {
    if (!code.ok()) {
      // A warning must fit on one line.
      session.Warn(absl::StrCat(deployment.project(), ": ",
                                absl::StrReplaceAll(code.status().message(), {{"\n", ". "}})));
    }
    return false;
  }
  bool complete = true;
  for (const std::string& service : deployment.restore()) {
    v1::Deployment one;
    one.set_project(deployment.project());
    one.add_restore(service);
    complete = RestoreProject(session, one) && complete;
  }
  return complete;
}

ExitCode RestoreProjects(Session& session, const std::vector<v1::Deployment>& restorations) {
  std::vector<std::string> failed;
  for (const v1::Deployment& deployment : restorations) {
    session.out() << "\n";
    if (!RestoreProject(session, deployment)) failed.push_back(deployment.project());
  }
  if (failed.empty()) return kDone;
  session.Warn(absl::StrCat("replicas are missing in ", absl::StrJoin(failed, ", "),
                            "; `uc deploy` in a project's folder starts them"));
  return kUnfinished;
}

absl::StatusOr<ExitCode> RunClusterRestore(Session& session, const ClusterRestoreFlags& flags) {
  std::optional<v1::BackupRepository> repository;
  ClusterInRepository source;
  if (flags.file.starts_with("s3:") || flags.file.starts_with("sftp:")) {
    UC_ASSIGN_OR_RETURN(repository, RepositoryOf(session, flags.file, flags.repository));
    UC_ASSIGN_OR_RETURN(
        source, Annotate(ReadClusterFrom(*repository, flags.snapshot, session.cancellation()),
                         "reading the repository on this computer"));
  } else if (!flags.repository.empty() || !flags.snapshot.empty()) {
    return absl::InvalidArgumentError(
        "those flags are for a repository; a file has --passphrase-file");
  } else {
    UC_ASSIGN_OR_RETURN(source.backup, OpenBackup(session, flags));
  }
  const v1::Backup& backup = source.backup;
  const std::string made =
      absl::FormatTime("%Y-%m-%d %H:%M UTC", FromProto(backup.made_at()), absl::UTCTimeZone());
  UC_ASSIGN_OR_RETURN(
      SetupOptions options,
      FirstMachineOptionsOf(session, flags.machine, "the cluster as it was at " + made));
  options.drill = flags.drill;
  UC_ASSIGN_OR_RETURN(const SetupResult result,
                      RestoreCluster(options, backup, session.cancellation()));
  ShowNewCluster(session, result);
  UC_ASSIGN_OR_RETURN(Client* const client, session.SwitchTo(result.context));
  MentionWebhooks(session);
  const absl::StatusOr<bool> has_data =
      repository ? RestoreLostVolumes(session, *repository, source.snapshots) : true;
  if (!has_data.ok()) return session.PartlyDone(has_data.status().message(), kRunAgain);
  if (flags.drill) {
    UC_ASSIGN_OR_RETURN(const auto cluster, client->GetCluster(session.cancellation()));
    if (!cluster.settings().policy().drill()) {
      return absl::FailedPreconditionError(
          "that host has a real restore of this backup already; for a drill, use another host");
    }
    session.out() << "This is a drill, so no service was started.\n"
                     "  To start one project, in its folder: uc deploy\n"
                     "  To start them all, run the same command without --drill.\n"
                     "  To go back to another cluster: uc ctx use\n";
    return *has_data ? kDone : kUnfinished;
  }
  if (result.already_member) UC_RETURN_IF_ERROR(EndDrill(session));
  session.out() << "The backup's machines are evicted.\n"
                   "  To take one over, with its volumes: uc machine add USER@HOST\n"
                   "  To drop one, once the services run: uc machine rm MACHINE\n";
  const auto restorations = PlanRestorations(*client, session.cancellation());
  if (restorations.ok()) {
    const ExitCode code = RestoreProjects(session, *restorations);
    return *has_data ? code : kUnfinished;
  }
  session.Warn(absl::StrCat("no service was started: ", restorations.status().message(),
                            ". Run the same command again to finish."));
  return kUnfinished;
}

}  // namespace

void DeclareClusterRestore(Syntax parent) {
  auto [command, flags] =
      parent.Command("restore", "Make a cluster of one machine from a backup", RunClusterRestore);
  command.CreatesContext();
  command.Examples({"uc cluster restore cluster.backup root@203.0.113.30",
                    "uc cluster restore s3:HOST/BUCKET root@203.0.113.30 --password-file FILE"});
  command.Text("FILE", "", flags.file, "From `uc cluster backup`, or the repository of `uc backup`")
      .Required();
  command.Name("--passphrase-file", "FILE", flags.passphrase_file,
               "Holds the backup's passphrase, which is otherwise asked for; - for stdin");
  DeclareRepositoryFlags(command, flags.repository);
  command.Name("--snapshot", "ID", flags.snapshot,
               "The repository's backup of the state (default: the newest)");
  command.Flag("--drill", flags.drill, "Rehearse: start no service until asked");
  DeclareSetupFlags(command, flags.machine);
}

}  // namespace uc::cli
