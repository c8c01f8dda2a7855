// What a lab is made of, and where it keeps its files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace uc::lab {

inline constexpr int kMaxMachines = 64;
inline constexpr char kLabsFolder[] = "/var/lib/uc-lab";

// 198.18.0.0/15 is set aside for test networks, so it clashes with neither the mesh nor Docker.
inline constexpr char kGatewayAddress[] = "198.18.0.1";
inline constexpr char kRegistryAddress[] = "198.18.0.1:5000";

// Paths as a host sees them.
inline constexpr char kBuildFolder[] = "/opt/uc-lab/build";  // The folder that holds uc-lab.
inline constexpr char kProgramLinksFolder[] = "/opt/uc-lab/bin";
inline constexpr char kClientConfig[] = "/etc/uc-lab/uc/config.yaml";
inline constexpr char kSystemPath[] =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

enum class Role {
  kRegistry,  // Also holds the bridge, and is the gateway that leads nowhere.
  kClient,
  kMachine,
};

struct Host {
  std::string name;
  Role role = Role::kMachine;
  int number = 0;      // The last byte of its addresses.
  std::string folder;  // Its disks, on the real host.
  std::string cgroup;  // The parent of its containers' cgroups.

  std::string Address() const;
  std::string DataFolder() const { return folder + "/data"; }
  // If this file exists, it is mounted over the data folder.
  std::string DataImage() const { return folder + "/data.img"; }
};

class Lab {
 public:
  // The lab that UC_LAB names, whether or not it exists. It has no hosts until Create or Load.
  static absl::StatusOr<Lab> FromEnvironment();

  // AlreadyExists if the lab does.
  absl::Status Create(int machines);
  absl::Status Load();

  const std::string& name() const { return name_; }
  std::string Folder() const;
  std::string Cgroup() const;

  // The registry, the client, then the machines.
  const std::vector<Host>& hosts() const { return hosts_; }
  const Host& registry() const { return hosts_[0]; }
  const Host& client() const { return hosts_[1]; }
  std::vector<Host> Machines() const { return {hosts_.begin() + 2, hosts_.end()}; }

  absl::StatusOr<Host> FindHost(absl::string_view name) const;
  absl::StatusOr<Host> FindMachine(absl::string_view name) const;

  // How the user types `uc-lab ARGUMENTS` for this lab.
  std::string CommandLine(absl::string_view arguments) const;

 private:
  explicit Lab(std::string name) : name_(std::move(name)) {}
  void NameHosts(int machines);

  std::string name_;
  std::vector<Host> hosts_;
};

// The folder that holds this program, and with it uc, ucd and the echo server.
std::string ProgramFolder();

}  // namespace uc::lab
