#include "client/setup/install.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/package_scripts.h"
#include "base/status.h"

namespace uc {
namespace {

constexpr char kStartDocker[] = R"sh(
answers() {
  if command -v docker; then docker -H unix:///var/run/docker.sock version; else [ -S /var/run/docker.sock ]; fi
} >/dev/null 2>&1
if answers; then exit; fi
if [ -d /run/systemd/system ]; then
  systemctl start docker
else
  # It fails if Docker is starting already.
  setsid --wait /etc/init.d/docker start >>/var/log/uc-install.log 2>&1 || true
fi
for try in $(seq 120); do
  if answers; then exit; fi
  sleep 0.5
done
echo "it does not answer; see /var/log/docker.log, or: journalctl -u docker" >&2
exit 1
)sh";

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

absl::Status CheckHaproxy(const HostShell& shell) {
  absl::Status status = shell.RunScript(kCheckHaproxyScript).status();
  if (status.ok() || IsTransient(status) || absl::IsCancelled(status)) return status;
  return absl::FailedPreconditionError(kUnfitHaproxyMessage);
}

}  // namespace

std::vector<std::string> Installation::Missing() const {
  std::vector<std::string> names;
  for (const HostDependency& need : needs) names.push_back(need.what);
  return names;
}

absl::StatusOr<Installation> PlanInstallation(HostShell& shell, HostFacts host,
                                              const DaemonProgram& program, bool ingress) {
  if (host.architecture != program.architecture) {
    return absl::FailedPreconditionError(
        absl::StrCat("its CPU is ", host.architecture, ", and ", program.path, " is for ",
                     program.architecture, "; name one that fits with --ucd"));
  }
  Installation installation = {.needs = FindMissingDependencies(host, ingress, program.libraries),
                               .ingress = ingress};
  std::vector<std::string> uninstallable;
  for (const HostDependency& need : installation.needs) {
    if (need.packages.empty() || !host.has.contains("apt-get")) uninstallable.push_back(need.what);
  }
  if (!uninstallable.empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat("it lacks ", absl::StrJoin(uninstallable, ", "),
                     ", which uc cannot install there; do so first"));
  }
  UC_RETURN_IF_ERROR(BecomeRoot(shell, host));
  installation.host = std::move(host);
  return installation;
}

absl::Status InstallOnHost(const HostShell& shell, const Installation& installation,
                           const DaemonProgram& program, const OnProgress& on_progress) {
  const HostFacts& host = installation.host;
  const auto tell = [&](const std::string& step) {
    if (on_progress) on_progress(step);
  };
  std::vector<std::string> packages;
  for (const HostDependency& need : installation.needs) {
    packages.push_back(absl::StrJoin(need.packages, ",") + (need.optional ? ",-" : ""));
  }
  if (!packages.empty() || host.has.contains("unfinished-packages")) {
    tell("Installing packages");
    UC_RETURN_IF_ERROR(Annotate(shell.RunScript(kInstallPackagesScript, packages).status(),
                                "installing packages"));
  }
  if (installation.ingress) UC_RETURN_IF_ERROR(CheckHaproxy(shell));
  UC_RETURN_IF_ERROR(Annotate(shell.RunScript(kStartDocker).status(), "starting Docker"));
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
