// `uc exec` runs a command, or a shell, in a running replica.
#include "tools/uc/commands/service/replica_finder.h"
#include "tools/uc/framework/attach.h"
#include "tools/uc/framework/command.h"
#include "tools/uc/framework/env_flag.h"

namespace uc::cli {
namespace {

struct ServiceExecFlags {
  std::string target;
  Words command;
  std::string container;
  Words environment;
  std::string user;
  std::string working_dir;
  bool no_terminal = false;
  bool detach = false;
  // Docker's -i and -t are accepted, and ignored.
  bool interactive = false;
  bool terminal = false;
};

absl::StatusOr<ExitCode> RunServiceExec(Session& session, const ServiceExecFlags& flags) {
  std::string target = flags.target;
  if (!flags.container.empty()) {
    if (absl::StrContains(target, '/'))
      return absl::InvalidArgumentError("--container: " + target + " names a container already");
    target += "/" + flags.container;
  }
  v1::StreamStart start;
  v1::StreamStart::Exec& exec = *start.mutable_exec();
  exec.mutable_command()->Add(flags.command.begin(), flags.command.end());
  exec.set_user(flags.user);
  exec.set_working_dir(flags.working_dir);
  exec.set_detach(flags.detach);
  ReadEnvFlags(session, flags.environment, *exec.mutable_environment());
  if (exec.environment().contains("")) return absl::InvalidArgumentError("--env: a name is empty");
  if (flags.detach && flags.command.empty())
    return absl::InvalidArgumentError("--detach needs a command");

  UC_ASSIGN_OR_RETURN(const ReplicaFinder finder, ReplicaFinder::Connect(session, {target}));
  UC_ASSIGN_OR_RETURN(const ReplicaEntry entry, finder.Choose(target, /*must_run=*/true));
  start.set_replica(entry.replica().name());
  return RunAttached(session, start, !flags.no_terminal && !flags.detach);
}

}  // namespace

void DeclareServiceExec(Syntax parent) {
  auto [command, flags] =
      parent.Command("exec", "Run a command, or a shell, in a replica", RunServiceExec);
  command.Examples({"uc exec web", "uc exec -u postgres db psql", "uc exec -T web/2 env"});
  command.FirstAndRest("SERVICE", flags.target, flags.command);
  command.Flag("-T,--no-tty", flags.no_terminal, "Give it no terminal");
  command.Flag("-d,--detach", flags.detach, "Return once it has started, and leave it running");
  command.Name("--container", "CONTAINER", flags.container,
               "A slot, a container's name, or the start of its id");
  command.Name("-u,--user", "USER[:GROUP]", flags.user, "Run it as this user");
  DeclareEnvFlag(command, flags.environment);
  command.Name("-w,--workdir", "PATH", flags.working_dir, "Run it in this folder");
  command.Flag("-i,--interactive", flags.interactive, "Changes nothing: it always gets the input");
  command.Flag("-t,--tty", flags.terminal, "Changes nothing: at a terminal it gets one");
}

}  // namespace uc::cli
