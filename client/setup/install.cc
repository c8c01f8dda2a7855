#include "client/setup/install.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/version_order.h"

namespace uc {
namespace {

// The script is one line, so that any login shell passes it on. It reads the program from stdin,
// and $0 is the checksum. The copy replaces the old ucd only if it is complete and runs on the
// host.
constexpr char kReceiveDaemon[] =
    R"sh(set -e; umask 022; mkdir -p /usr/local/bin; cd /usr/local/bin; rm -f .ucd.??????; )sh"
    R"sh(new=$(mktemp .ucd.XXXXXX); trap "rm -f $new" EXIT; cat >$new; )sh"
    R"sh(echo "$0  $new" | sha256sum -c >/dev/null; chmod 755 $new; ./$new version; )sh"
    R"sh(sync $new; mv -f $new ucd)sh";

// The argument is the user to add to the group uc, or empty.
constexpr char kStartDaemon[] = R"sh(
if [ -n "$1" ]; then
  getent group uc >/dev/null || groupadd --system uc
  # A user from a directory service cannot be added, and gets in through sudo.
  usermod -aG uc -- "$1" || true
fi
/usr/local/bin/ucd install
)sh";

absl::Status BecomeRoot(HostShell& shell, const HostFacts& host) {
  if (host.root) return absl::OkStatus();
  absl::Status status = shell.UseSudo();
  if (status.ok() || IsTransient(status) || absl::IsCancelled(status)) return status;
  return absl::PermissionDeniedError(
      absl::StrCat("the user ", host.user, " has no sudo without a password (", status.message(),
                   "); allow that, or connect as root"));
}

absl::Status CheckGlibc(const HostFacts& host, const DaemonProgram& program) {
  const auto has = host.versions.find("glibc");
  const bool known = has != host.versions.end();
  if (!IsOlderVersion(known ? has->second : "", program.glibc_version)) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "it has ", known ? "glibc " + has->second : "no glibc", ", and ", program.path, " needs ",
      program.glibc_version,
      "; use a newer distribution there, or build ucd on that one and name it with --ucd"));
}

}  // namespace

std::vector<std::string> Installation::Missing() const {
  std::vector<std::string> names;
  for (const HostDependency& need : needs) names.push_back(need.what);
  return names;
}

absl::StatusOr<Installation> PlanInstallation(HostShell& shell, HostFacts host,
                                              const DaemonProgram& program, bool ingress) {
  Installation installation;
  UC_ASSIGN_OR_RETURN(installation.program, program.For(host.architecture));
  UC_RETURN_IF_ERROR(CheckGlibc(host, installation.program));
  installation.needs = FindMissingDependencies(host, ingress, installation.program.libraries);
  UC_RETURN_IF_ERROR(CheckInstallable(host, installation.needs));
  UC_RETURN_IF_ERROR(BecomeRoot(shell, host));
  installation.host = std::move(host);
  return installation;
}

absl::Status InstallOnHost(const HostShell& shell, const Installation& installation,
                           const OnProgress& on_progress) {
  const DaemonProgram& program = installation.program;
  const HostFacts& host = installation.host;
  const auto tell = [&](const std::string& step) {
    if (on_progress) on_progress(step);
  };
  if (HasPackagesToInstall(host, installation.needs)) tell("Installing packages");
  UC_RETURN_IF_ERROR(InstallPackages(shell.ScriptRunner(), host, installation.needs));
  UC_RETURN_IF_ERROR(StartDocker(shell.ScriptRunner()));
  if (host.daemon_sha256 != program.sha256) {
    tell("Copying ucd");
    UC_RETURN_IF_ERROR(
        Annotate(shell.Run({"sh", "-c", kReceiveDaemon, program.sha256}, program.bytes).status(),
                 "copying ucd"));
  }
  tell("Starting ucd");
  return Annotate(shell.RunScript(kStartDaemon, {host.root ? "" : host.user}).status(),
                  "starting ucd");
}

}  // namespace uc
