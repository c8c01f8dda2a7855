#include "base/host_setup/host_checks.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/host_setup/package_scripts.h"
#include "base/version_order.h"

namespace uc {
namespace {

// Certificates are checked against each machine's own clock.
constexpr absl::Duration kMaxClockSkew = absl::Minutes(1);

struct OldestVersion {
  const char* key;
  const char* name;
  const char* version;
  const char* remedy;
};

constexpr std::array<OldestVersion, 3> kOldestVersions = {{
    {"kernel", "Linux", "5.4", "boot a newer kernel"},
    {"dockerd", "Docker", "20.10", "upgrade Docker"},
    {"nft", "nftables", "1.0", "upgrade the package nftables"},
}};

// The first etcd whose data the etcd in ucd cannot open.
constexpr char kTooNewEtcd[] = "3.6";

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

}  // namespace

std::vector<std::string> FindHostProblems(const HostFacts& host, const HostRequirements& required) {
  if (host.system != "Linux") return {absl::StrCat("it runs ", host.system, ", and not Linux")};
  // Uncloud's ports and subnet would clash too, but listing them would not help.
  if (host.has.contains("uncloud")) {
    return {"uncloud runs there; take the host out of that cluster, and stop uncloudd"};
  }
  std::vector<std::string> found = FindVersionProblems(host, required.ingress);
  FindTakenPorts(host, required, found);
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

std::vector<std::string> FindVersionProblems(const HostFacts& host, bool ingress) {
  std::vector<std::string> found;
  for (const OldestVersion& oldest : kOldestVersions) {
    const auto has = host.versions.find(oldest.key);
    if (has == host.versions.end() || !IsOlderVersion(has->second, oldest.version)) continue;
    found.push_back(absl::StrCat("it has ", oldest.name, " ", has->second, ", and uc needs ",
                                 oldest.version, " or later; ", oldest.remedy));
  }
  if (ingress && host.has.contains("haproxy") && !host.has.contains("fit-haproxy") &&
      !host.has.contains("unfinished-packages")) {
    found.push_back(absl::StrCat(kUnfitHaproxyMessage, ", or set it up with --no-ingress"));
  }
  if (host.has.contains("noexec-data")) {
    found.emplace_back(
        "/var/lib/uc is on a file system that is mounted noexec, and etcd is run from there; mount "
        "that folder with exec");
  }
  if (const auto etcd = host.versions.find("etcd");
      etcd != host.versions.end() && !IsOlderVersion(etcd->second, kTooNewEtcd)) {
    found.push_back(absl::StrCat(
        "its store runs on etcd ", etcd->second, ", whose data the etcd 3.5 in ucd cannot open; ",
        "move the cluster with `uc cluster backup`, `uc machine reset` and `uc cluster restore`"));
  }
  return found;
}

absl::Status RefuseHost(const std::string& heading, const std::vector<std::string>& problems) {
  if (problems.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(heading, problems.size() == 1 ? ": " : ":\n  ",
                                                    absl::StrJoin(problems, "\n  ")));
}

}  // namespace uc
