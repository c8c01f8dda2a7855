#include "base/host_setup/host_packages.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/host_setup/package_scripts.h"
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

std::vector<HostDependency> FindMissingDependencies(const HostFacts& host, bool ingress,
                                                    const std::vector<std::string>& libraries) {
  std::vector<HostDependency> needs = {{"dockerd", {"docker.io"}, false, "20.10"},
                                       {"wg", {"wireguard-tools"}},
                                       {"nft", {"nftables"}, false, "1.0"},
                                       {"iptables", {"iptables"}},
                                       {"ip", {"iproute2"}},
                                       {"ca-certificates", {"ca-certificates"}}};
  if (ingress) needs.push_back({"haproxy", {"haproxy"}, false, "2.6"});
  // Only snippets need Caddy.
  if (ingress && host.has.contains("apt-get"))
    needs.push_back({"caddy", {"caddy"}, /*optional=*/true});
  // Only backups need restic, and only schedules need time zones.
  if (host.has.contains("apt-get")) {
    needs.push_back({"restic", {"restic"}, /*optional=*/true});
    needs.push_back({"tzdata", {"tzdata"}, /*optional=*/true});
  }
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

absl::Status CheckInstallable(const HostFacts& host, const std::vector<HostDependency>& needs) {
  std::vector<std::string> uninstallable;
  for (const HostDependency& need : needs) {
    if (need.packages.empty() || !host.has.contains("apt-get")) uninstallable.push_back(need.what);
  }
  if (uninstallable.empty()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("it lacks ", absl::StrJoin(uninstallable, ", "),
                   ", which uc cannot install there; do so first"));
}

bool HasPackagesToInstall(const HostFacts& host, const std::vector<HostDependency>& needs) {
  return !needs.empty() || host.has.contains("unfinished-packages");
}

absl::Status InstallPackages(const ScriptRunner& run, const HostFacts& host,
                             const std::vector<HostDependency>& needs) {
  if (!HasPackagesToInstall(host, needs)) return absl::OkStatus();
  std::vector<std::string> packages;
  packages.reserve(needs.size());
  for (const HostDependency& need : needs) {
    packages.push_back(absl::StrCat(absl::StrJoin(need.packages, ","), need.optional ? ",-" : "",
                                    ":", need.oldest_version));
  }
  UC_RETURN_IF_ERROR(
      Annotate(run(kInstallPackagesScript, packages).status(), "installing packages"));
  if (std::ranges::count(needs, "haproxy", &HostDependency::what) == 0) return absl::OkStatus();
  absl::Status fit = run(kCheckHaproxyScript, {}).status();
  if (fit.ok() || IsTransient(fit) || absl::IsCancelled(fit)) return fit;
  return absl::FailedPreconditionError(kUnfitHaproxyMessage);
}

absl::Status StartDocker(const ScriptRunner& run) {
  return Annotate(run(kStartDocker, {}).status(), "starting Docker");
}

}  // namespace uc
