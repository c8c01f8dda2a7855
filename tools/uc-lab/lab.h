// Describes the hosts of a lab, and where the lab keeps its files.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace uc::lab {

inline constexpr int kMaxMachines = 64;
inline constexpr char kLabsFolder[] = "/var/lib/uc-lab";
inline constexpr char kCacheFolder[] = "/var/cache/uc-lab";

// 198.18.0.0/15 is set aside for test networks, so it clashes with neither the mesh nor Docker.
inline constexpr char kGatewayAddress[] = "198.18.0.1";
inline constexpr char kRegistryAddress[] = "198.18.0.1:5000";

// These paths are as a host of the lab sees them. kBuildFolder shows the folder that holds uc-lab.
inline constexpr char kBuildFolder[] = "/opt/uc-lab/build";
inline constexpr char kProgramLinksFolder[] = "/opt/uc-lab/bin";
inline constexpr char kClientConfig[] = "/etc/uc-lab/uc/config.yaml";
inline constexpr char kSystemPath[] =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

enum class Role {
  // The registry's host also holds the bridge, and is a gateway with no route out.
  kRegistry,
  kClient,
  kMachine,
};

// Which hosts run a current Docker in place of the real host's.
enum class DockerKind {
  kSystem,
  kCurrent,
  // The client and the machines with an odd number.
  kMixed,
};

// One simulated computer of the lab: a set of namespaces with its own init process and file system.
struct Host {
  std::string name;
  Role role = Role::kMachine;
  // The last byte of the host's IP and MAC addresses.
  int number = 0;
  // The folder on the real host that holds this host's disks.
  std::string folder;
  // The parent cgroup of the host's containers.
  std::string cgroup;
  // Whether the host gets a current Docker at its first boot. A loaded lab does not know this.
  bool current_docker = false;

  std::string Address() const;
  std::string DataFolder() const { return folder + "/data"; }
  // Returns the path of the data disk's image. If that file exists, it is mounted over the data
  // folder.
  std::string DataImage() const { return folder + "/data.img"; }
};

// A named set of hosts on one Linux machine: a registry, a client and the machines. The class only
// describes the lab and keeps its record on disk; lifecycle.h starts and removes it.
class Lab {
 public:
  // Returns the lab that UC_LAB names, whether or not it exists. It has no hosts until Create or
  // Load is called.
  static absl::StatusOr<Lab> FromEnvironment();

  // Create makes the lab's folders and record, and returns AlreadyExists if the lab exists. Load
  // reads the record of an existing lab.
  absl::Status Create(int machines, DockerKind docker);
  absl::Status Load();

  const std::string& name() const { return name_; }
  std::string Folder() const;
  std::string Cgroup() const;

  // Returns all hosts in order: the registry, the client, then the machines.
  const std::vector<Host>& hosts() const { return hosts_; }
  const Host& registry() const { return hosts_[0]; }
  const Host& client() const { return hosts_[1]; }
  std::vector<Host> Machines() const { return {hosts_.begin() + 2, hosts_.end()}; }

  absl::StatusOr<Host> FindHost(absl::string_view name) const;
  absl::StatusOr<Host> FindMachine(absl::string_view name) const;

  // Returns the command that the user types to run `uc-lab ARGUMENTS` on this lab.
  std::string CommandLine(absl::string_view arguments) const;

 private:
  explicit Lab(std::string name) : name_(std::move(name)) {}
  void DefineHosts(int machines);

  std::string name_;
  std::vector<Host> hosts_;
};

// Returns the folder that holds this program, and with it uc, ucd and the echo server.
std::string ProgramFolder();

}  // namespace uc::lab
