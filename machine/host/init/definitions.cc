#include "machine/host/init/definitions.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "machine/host/init/supervisor.h"

namespace uc::init {
namespace {

// Some hardening is left out on purpose. PrivateTmp would vanish under the helper programs at a
// restart. ProtectKernelTunables would stop the mesh from setting sysctls. RestrictSUIDSGID would
// stop a copy of a volume from keeping its file modes. Several other options would hide
// /dev/net/tun from wireguard-go.
constexpr char kUnit[] =
    R"(# Written by `ucd install`, which replaces it. Put changes in a drop-in: systemctl edit ucd
[Unit]
Description=uc machine daemon
Wants=network-online.target docker.service
After=network-online.target docker.service
StartLimitIntervalSec=0

[Service]
Type=exec
EnvironmentFile=-/etc/default/ucd
ExecStart=@PROGRAM@ serve
Restart=always
RestartSec=250ms
TimeoutStopSec=20s
LimitNOFILE=524288
LimitNICE=-15
TasksMax=infinity
OOMScoreAdjust=-500
OOMPolicy=continue

# The daemon is restarted if it stops responding. It leaves no core dump, which would hold its keys.
WatchdogSec=25s
WatchdogSignal=SIGKILL

# etcd, HAProxy, Caddy, wireguard-go and the DNS process carry on while the daemon restarts.
KillMode=process
RuntimeDirectory=uc
RuntimeDirectoryPreserve=yes

CapabilityBoundingSet=CAP_CHOWN CAP_DAC_OVERRIDE CAP_FOWNER CAP_KILL
CapabilityBoundingSet=CAP_FSETID CAP_MKNOD CAP_SETFCAP
CapabilityBoundingSet=CAP_NET_ADMIN CAP_NET_BIND_SERVICE CAP_NET_RAW
# HAProxy needs these to raise its limits, and then to give up root.
CapabilityBoundingSet=CAP_SETGID CAP_SETUID CAP_SYS_CHROOT CAP_SYS_RESOURCE
LockPersonality=yes
NoNewPrivileges=yes
ProtectControlGroups=yes
ProtectHome=read-only
ProtectKernelLogs=yes
ProtectSystem=full
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK
RestrictNamespaces=yes
RestrictRealtime=yes
SystemCallArchitectures=native

[Install]
WantedBy=multi-user.target
)";

constexpr char kScript[] = R"sh(#!/bin/sh
# Written by `ucd install`, which replaces it.
### BEGIN INIT INFO
# Provides:          ucd
# Required-Start:    $network $remote_fs
# Required-Stop:     $network $remote_fs
# Should-Start:      docker
# Should-Stop:       docker
# Default-Start:     2 3 4 5
# Default-Stop:      0 1 6
# Short-Description: uc machine daemon
### END INIT INFO
set -eu

# The supervisor holds this file locked, with its process id inside.
lock=@LOCK@

running() { [ -e "$lock" ] && ! flock --shared --nonblock "$lock" true; }

start() {
  running && return
  [ ! -r /etc/default/ucd ] || { set -a; . /etc/default/ucd; set +a; }
  cd /
  setsid --fork @PROGRAM@ supervise </dev/null >/dev/null 2>&1
}

stop() {
  running || return 0
  kill "$(cat "$lock")"
  flock --shared --wait 30 "$lock" true
}

case "${1:-}" in
  start) start ;;
  stop) stop ;;
  restart | force-reload) stop; start ;;
  status) if running; then echo "ucd is running"; else echo "ucd is not running"; exit 3; fi ;;
  *) echo "usage: $0 start|stop|restart|status" >&2; exit 2 ;;
esac
)sh";

}  // namespace

absl::Status CheckProgramPath(const std::string& program) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("/._+-", c);
  };
  if (program.starts_with('/') && std::ranges::all_of(program, is_plain)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("a service cannot run \"", program,
                   "\": copy it to a path of letters, digits and ._+- such as /usr/local/bin/ucd"));
}

std::string SystemdUnit(const std::string& program) {
  return absl::StrReplaceAll(kUnit, {{"@PROGRAM@", program}});
}

std::string InitScript(const std::string& program) {
  return absl::StrReplaceAll(kScript, {{"@PROGRAM@", program}, {"@LOCK@", SupervisorLockPath()}});
}

}  // namespace uc::init
