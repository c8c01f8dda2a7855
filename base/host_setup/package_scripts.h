// The shell scripts that give a host the programs that ucd runs. `uc` runs them over SSH, and `ucd
// join` on its own host. They need `sh -eu`.
#pragma once

namespace uc {

// Each argument lists the alternative names of one package, separated by commas, and then after a
// colon the oldest version that will do, if any. A last name of "-" makes the package optional.
//
// Debian starts and enables the services that it installs, but ucd runs its own HAProxy and
// Caddy, so the script disables them. It records the remaining work on the host first, so that an
// interrupted run can be finished. All output goes to a file, so that dpkg survives a broken
// connection.
inline constexpr char kInstallPackagesScript[] = R"sh(
state=/var/lib/uc-install
log=/var/log/uc-install.log
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
exec 9>/run/uc-install.lock
flock 9
logged() { "$@" >>$log 2>&1 9>&-; }
fail() { { echo "$1. The end of $log:"; tail -n 8 $log; } >&2; exit 1; }
systemd() { [ -d /run/systemd/system ]; }
offered() { apt-cache policy "$1" | sed -n 's/^ *Candidate: \([0-9]*:\)\?\([0-9].*\)/\2/p'; }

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
for need in "$@"; do
  chosen=
  for name in $(echo "${need%:*}" | tr , ' '); do
    if [ -z "$chosen" ] && { [ "$name" = - ] || [ -n "$(offered "$name")" ]; }; then chosen=$name; fi
  done
  [ -n "$chosen" ] || fail "apt offers no package $name; add a source that has it, or install it yourself"
  oldest=${need#*:}
  if [ -n "$oldest" ] && dpkg --compare-versions "$(offered "$chosen")" lt "$oldest"; then
    echo "apt offers $chosen $(offered "$chosen"), and uc needs $oldest or later; add a source" \
      "that has it, or use Debian 12, Ubuntu 24.04 or later. Nothing was installed." >&2
    exit 1
  fi
  [ "$chosen" = - ] || packages="$packages $chosen"
done

mkdir -p $state/services
for package in $packages; do
  case $package in caddy | haproxy | nftables) note_service "$package" ;; esac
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

// Succeeds if the host's HAProxy can be the ingress. It does not need root.
inline constexpr char kCheckHaproxyScript[] = R"sh(
haproxy -vv | awk '
  /^HA-?Proxy version/ { split($3, v, /[.-]/); recent = v[1] > 2 || (v[1] == 2 && v[2] >= 6) }
  /^Built with Lua/ { lua = 1 }
  END { exit !(recent && lua) }' && id haproxy >/dev/null
)sh";

inline constexpr char kUnfitHaproxyMessage[] =
    "the ingress needs HAProxy 2.6 or later, with Lua, and the user haproxy; install such a "
    "package, as Debian 12 and Ubuntu 24.04 have";

}  // namespace uc
