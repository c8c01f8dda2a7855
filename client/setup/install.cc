#include "client/setup/install.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace uc {
namespace {

// Each argument lists the alternative names of one package, separated by commas.
//
// Debian starts and enables the services that it installs, but ucd runs its own etcd and Caddy, so
// the script disables them. It records the remaining work on the host first, so that an interrupted
// run can be finished. All output goes to a file, so that dpkg survives a broken connection.
constexpr char kInstallPackages[] = R"sh(
state=/var/lib/uc-install
log=/var/log/uc-install.log
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
exec 9>/run/uc-install.lock
flock 9
logged() { "$@" >>$log 2>&1 9>&-; }
fail() { { echo "$1. The end of $log:"; tail -n 8 $log; } >&2; exit 1; }
systemd() { [ -d /run/systemd/system ]; }
offered() { apt-cache policy "$1" | grep -q 'Candidate: [0-9]'; }

note_service() {
  if [ -f "/etc/systemd/system/$1.service" ]; then return; fi
  if systemd && systemctl is-active --quiet "$1"; then return; fi
  if ! systemd && logged "/etc/init.d/$1" status; then return; fi
  touch "$state/services/$1"
  if systemd; then logged systemctl mask --runtime "$1"; fi
}

retire_service() {
  rm -f /etc/systemd/system/*.wants/"$1.service"
  if [ -x "/etc/init.d/$1" ]; then logged update-rc.d "$1" disable || true; fi
  if systemd; then logged systemctl unmask --runtime "$1"; fi
  # To stop nftables is to flush every rule of the host.
  if [ "$1" = nftables ]; then return; fi
  if systemd; then logged systemctl stop "$1" || true; else logged "/etc/init.d/$1" stop || true; fi
}

# A fresh server is often busy with its own first update.
for try in 1 2 3 4 5 6 7 8 9 10 11 12; do
  if logged apt-get update || ! tail -n 3 $log | grep -q lock; then break; fi
  sleep 5
done
packages=$(cat $state/packages 2>/dev/null || true)
for names in "$@"; do
  chosen=
  for name in $(echo "$names" | tr , ' '); do
    if [ -z "$chosen" ] && offered "$name"; then chosen=$name; fi
  done
  [ -n "$chosen" ] || fail "apt offers no package $name; add a source that has it, or install it yourself"
  packages="$packages $chosen"
done

mkdir -p $state/services
for package in $packages; do
  case $package in caddy | etcd-server | nftables) note_service "${package%-server}" ;; esac
done
echo "$packages" >$state/packages
sync $state/packages $state/services
logged dpkg --force-confold --configure -a || true
installed=true
logged apt-get install -y --no-install-recommends --no-remove -o DPkg::Lock::Timeout=300 \
  -o Dpkg::Options::=--force-confold $packages || installed=false
for service in $(ls $state/services); do retire_service "$service"; done
$installed || fail "apt-get install failed"
# Some releases call the program wireguard.
if ! command -v wireguard-go >/dev/null && dpkg -L wireguard-go 2>&1 | grep -qx /usr/bin/wireguard; then
  ln -sf /usr/bin/wireguard /usr/local/bin/wireguard-go
fi
rm -r $state
)sh";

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
  Installation installation = {.needs = FindMissingDependencies(host, ingress, program.libraries)};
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
  for (const HostDependency& need : installation.needs)
    packages.push_back(absl::StrJoin(need.packages, ","));
  if (!packages.empty() || host.has.contains("unfinished-packages")) {
    tell("Installing packages");
    UC_RETURN_IF_ERROR(
        Annotate(shell.RunScript(kInstallPackages, packages).status(), "installing packages"));
  }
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
