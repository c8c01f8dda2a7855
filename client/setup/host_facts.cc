#include "client/setup/host_facts.h"

#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/package_scripts.h"
#include "base/status.h"

namespace uc {
namespace {

// Certificates are checked against each machine's own clock.
constexpr absl::Duration kMaxClockSkew = absl::Minutes(1);

// The script calls the function check_haproxy, which InspectHost defines.
constexpr char kInspection[] = R"sh(
set +e
has() { word=$1; shift; if "$@" >/dev/null 2>&1; then echo "has $word"; fi; }
echo "system $(uname -s)"
echo "architecture $(uname -m)"
echo "name $(uname -n)"
echo "user $(id -un) $(id -u)"
echo "ucd $(sha256sum </usr/local/bin/ucd)"
for program in apt-get caddy dockerd etcd haproxy ip iptables nft ucd wg wireguard-go; do
  has $program command -v $program
done
has fit-haproxy check_haproxy
has dockerd test -S /var/run/docker.sock
has ca-certificates test -e /etc/ssl/certs/ca-certificates.crt -o -e /etc/pki/tls/certs/ca-bundle.crt
has kernel-wireguard sh -c 'test -d /sys/module/wireguard || modinfo wireguard'
has kernel-apparmor grep -x Y /sys/module/apparmor/parameters/enabled
has uncloud grep -x uncloudd /proc/[0-9]*/comm -qs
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

void FindTakenPorts(const HostFacts& host, const HostRequirements& required,
                    std::vector<std::string>& found) {
  // If the mesh exists, the ports are held by the programs that an earlier set-up started.
  if (host.has.contains("mesh")) return;
  const bool needs_web_ports = required.ingress && !host.has.contains("unfinished-caddy");
  for (const uint32_t port : {80, 443}) {
    if (!needs_web_ports || !host.tcp_ports.contains(port)) continue;
    found.push_back(absl::StrCat("TCP port ", port,
                                 " is in use; stop what listens there, or pass --no-ingress"));
  }
  if (host.udp_ports.contains(required.wireguard_port)) {
    found.push_back(absl::StrCat("UDP port ", required.wireguard_port,
                                 " is in use; choose another with --wg-port"));
  }
}

std::vector<std::string> PackagesOfLibrary(const std::string& library) {
  const std::map<std::string, std::vector<std::string>> known = {
      {"libarchive.so.13", {"libarchive13t64", "libarchive13"}},
      {"libcrypto.so.3", {"libssl3t64", "libssl3"}},
      {"libcurl.so.4", {"libcurl4t64", "libcurl4"}},
      {"libgcc_s.so.1", {"libgcc-s1"}},
      {"libgnutls.so.30", {"libgnutls30t64", "libgnutls30"}},
      {"libmnl.so.0", {"libmnl0"}},
      {"libsqlite3.so.0", {"libsqlite3-0"}},
      {"libssl.so.3", {"libssl3t64", "libssl3"}},
      {"libstdc++.so.6", {"libstdc++6"}},
      {"libz.so.1", {"zlib1g"}}};
  const auto entry = known.find(library);
  return entry == known.end() ? std::vector<std::string>() : entry->second;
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

absl::StatusOr<HostFacts> InspectHost(const HostShell& shell) {
  UC_ASSIGN_OR_RETURN(
      const std::string report,
      shell.RunScript(absl::StrCat("check_haproxy() {", kCheckHaproxyScript, "}", kInspection)));
  return HostFacts::Parse(report, absl::Now());
}

std::vector<std::string> FindHostProblems(const HostFacts& host, const HostRequirements& required) {
  if (host.system != "Linux") return {absl::StrCat("it runs ", host.system, ", and not Linux")};
  // Uncloud's ports and subnet would clash too, but listing them would not help.
  if (host.has.contains("uncloud")) {
    return {"uncloud runs there; take the host out of that cluster, and stop uncloudd"};
  }
  std::vector<std::string> found;
  FindTakenPorts(host, required, found);
  if (required.ingress && host.has.contains("haproxy") && !host.has.contains("fit-haproxy") &&
      !host.has.contains("unfinished-packages")) {
    found.push_back(absl::StrCat(kUnfitHaproxyMessage, ", or pass --no-ingress"));
  }
  for (const Ipv4Prefix& route : host.routes) {
    // A wider route, such as a VPN's 10.0.0.0/8, yields to ours.
    if (!required.network || route.length < required.network->length ||
        !route.Overlaps(*required.network))
      continue;
    found.push_back(absl::StrCat("it uses ", route.ToString(),
                                 ", which is in the cluster's network ",
                                 required.network->ToString(),
                                 "; free that range, or found the cluster with another --network"));
  }
  if (const absl::Duration skew = absl::AbsDuration(host.clock_skew); skew > kMaxClockSkew) {
    found.push_back(absl::StrCat("its clock is ",
                                 absl::FormatDuration(absl::Trunc(skew, absl::Seconds(1))),
                                 host.clock_skew == skew ? " ahead of" : " behind",
                                 " this computer's; set the wrong one (timedatectl set-ntp true)"));
  }
  return found;
}

std::vector<HostDependency> FindMissingDependencies(const HostFacts& host, bool ingress,
                                                    const std::vector<std::string>& libraries) {
  std::vector<HostDependency> needs = {{"dockerd", {"docker.io"}},
                                       {"etcd", {"etcd-server"}},
                                       {"wg", {"wireguard-tools"}},
                                       {"nft", {"nftables"}},
                                       {"iptables", {"iptables"}},
                                       {"ip", {"iproute2"}},
                                       {"ca-certificates", {"ca-certificates"}}};
  if (ingress) needs.push_back({"haproxy", {"haproxy"}});
  // Only snippets need Caddy.
  if (ingress && host.has.contains("apt-get"))
    needs.push_back({"caddy", {"caddy"}, /*optional=*/true});
  if (!host.has.contains("kernel-wireguard")) needs.push_back({"wireguard-go", {"wireguard-go"}});
  if (!host.has.contains("dockerd") && host.has.contains("apt-get")) {
    // Debian 13 has the docker command in a separate package.
    needs.push_back({"docker", {"docker-cli", "docker.io"}});
    // If the kernel has AppArmor, Docker needs the AppArmor tools to start a container.
    if (host.has.contains("kernel-apparmor")) needs.push_back({"apparmor", {"apparmor"}});
  }
  // If ldconfig lists nothing, missing libraries are found later, when the copy of ucd is run.
  if (host.has.contains("libc.so.6")) {
    for (const std::string& name : libraries) needs.push_back({name, PackagesOfLibrary(name)});
  }
  std::erase_if(needs, [&](const HostDependency& need) { return host.has.contains(need.what); });
  return needs;
}

}  // namespace uc
