#include "base/host_setup/host_facts.h"

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/host_setup/package_scripts.h"
#include "base/status.h"

namespace uc {
namespace {

// The script calls the function check_haproxy, which InspectHost defines.
constexpr char kInspection[] = R"sh(
set +e
has() { word=$1; shift; if "$@" >/dev/null 2>&1; then echo "has $word"; fi; }
echo "system $(uname -s)"
echo "architecture $(uname -m)"
echo "name $(uname -n)"
echo "user $(id -un) $(id -u)"
echo "ucd $(sha256sum </usr/local/bin/ucd)"
for program in apt-get caddy dockerd haproxy ip iptables nft restic ucd wg wireguard-go; do
  has $program command -v $program
done
echo "version kernel $(uname -r)"
getconf GNU_LIBC_VERSION | sed 's/^/version /'
dockerd --version | sed -n 's/^Docker version \([^,]*\).*/version dockerd \1/p'
nft --version | sed -n 's/^nftables v/version nft /p'
if grep -Eqsz '^--data-dir=/var/lib/uc/etcd$' /dev/null $(grep -lsxz etcd /proc/[0-9]*/cmdline); then
  etcd --version | sed -n 's/^etcd Version: /version etcd /p'
fi
has fit-haproxy check_haproxy
has dockerd test -S /var/run/docker.sock
has ca-certificates test -e /etc/ssl/certs/ca-certificates.crt -o -e /etc/pki/tls/certs/ca-bundle.crt
has tzdata test -e /usr/share/zoneinfo/Europe/Berlin
has kernel-wireguard sh -c 'test -d /sys/module/wireguard || modinfo wireguard'
has kernel-apparmor grep -x Y /sys/module/apparmor/parameters/enabled
has uncloud grep -x uncloudd /proc/[0-9]*/comm -qs
has noexec-data sh -c '{ findmnt -no OPTIONS -T /var/lib/uc || findmnt -no OPTIONS -T /var/lib; } | grep -w noexec'
has mesh test -e /sys/class/net/uc-mesh
has unfinished-packages test -e /var/lib/uc-install/packages
has unfinished-caddy test -e /var/lib/uc-install/services/caddy
ldconfig -p | awk '/=>/ { print "has", $1 }'
cat /proc/net/tcp /proc/net/tcp6 | awk '$4 == "0A" { sub(/.*:/, "", $2); print "tcp", $2 }'
cat /proc/net/udp /proc/net/udp6 | awk '$4 == "07" { sub(/.*:/, "", $2); print "udp", $2 }'
awk 'NR > 1 && $1 != "uc-mesh" && $1 != "uc-bridge" { print "route", $2, $8 }' /proc/net/route
echo "time $(date +%s)"
)sh";

uint32_t Hex(const std::string& text) {
  uint32_t number = 0;
  return absl::SimpleHexAtoi(text, &number) ? number : 0;
}

// The kernel prints the bytes of an address as a little-endian number.
Ipv4Prefix RouteOf(const std::string& destination, const std::string& mask) {
  return {.first = {__builtin_bswap32(Hex(destination))}, .length = __builtin_popcount(Hex(mask))};
}

}  // namespace

HostFacts HostFacts::Parse(absl::string_view report, absl::Time now) {
  HostFacts host;
  for (const absl::string_view line : absl::StrSplit(report, '\n')) {
    std::vector<std::string> words = absl::StrSplit(line, ' ', absl::SkipEmpty());
    words.resize(3);
    const std::string& key = words[0];
    const std::string& value = words[1];
    int64_t seconds = 0;
    if (key == "system") host.system = value;
    if (key == "architecture") host.architecture = value;
    if (key == "name") host.name = value;
    if (key == "user") host.user = value;
    if (key == "user") host.root = words[2] == "0";
    if (key == "ucd") host.daemon_sha256 = value;
    if (key == "version" && !words[2].empty()) host.versions[value] = words[2];
    if (key == "has") host.has.insert(value);
    if (key == "tcp") host.tcp_ports.insert(Hex(value));
    if (key == "udp") host.udp_ports.insert(Hex(value));
    if (key == "route") host.routes.push_back(RouteOf(value, words[2]));
    if (key == "time" && absl::SimpleAtoi(value, &seconds)) {
      host.clock_skew = absl::FromUnixSeconds(seconds) - now;
    }
  }
  return host;
}

absl::StatusOr<HostFacts> InspectHost(const ScriptRunner& run) {
  UC_ASSIGN_OR_RETURN(
      const std::string report,
      run(absl::StrCat("check_haproxy() {", kCheckHaproxyScript, "}", kInspection), {}));
  return HostFacts::Parse(report, absl::Now());
}

}  // namespace uc
