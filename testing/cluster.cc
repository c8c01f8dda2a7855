#include "testing/cluster.h"

#include <sys/un.h>

#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/log.h"
#include "base/version.h"
#include "grpcpp/generic/async_generic_service.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "machine/cluster/store/memory/memory_cluster.h"
#include "machine/server/control/services.h"
#include "resolver/validate.h"
#include "testing/machines.h"

namespace uc::testing {
namespace {

constexpr int kMaxMachines = 256;
constexpr char kEntryMachine[] = "id-m1";

// Refuses unsupported calls with a clear message. Otherwise a client would report that the daemon
// is too old.
class OtherServices final : public grpc::CallbackGenericService {
  struct Refusal final : grpc::ServerGenericBidiReactor {
    explicit Refusal(const std::string& method) {
      Finish({grpc::UNIMPLEMENTED, "a cluster in memory does not support " + method});
    }
    void OnDone() override { delete this; }
  };

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override {
    return new Refusal(context->method());
  }
};

// The one machine that answers clients and leads rollouts.
class EntryMember final : public control::ClusterMember {
 public:
  EntryMember(store::Mirror& mirror, peers::Peers& peers)
      : mirror_(mirror),
        peers_(peers),
        session_(mirror, kEntryMachine),
        deployer_(mirror, session_, peers) {}

  absl::Status RequireQuorum() const override { return mirror_.Sync(); }
  const v1::LocalMembership& membership() const override {
    return v1::LocalMembership::default_instance();
  }
  v1::Machine machine() const override {
    return mirror_.Read(
        [](const store::ClusterView& view) { return view.machines.Get(kEntryMachine); });
  }
  store::Mirror& mirror() const override { return mirror_; }
  peers::Peers& peers() const override { return peers_; }
  rollout::Deployer& deployer() const override { return deployer_; }

  // Waits for the session, because a new session takes over its machine's lease, and for a moment
  // the machine has none.
  absl::Status AwaitSession() {
    UC_RETURN_IF_ERROR(session_.TryLock(".opened").status());
    return mirror_.Sync();
  }

 private:
  store::Mirror& mirror_;
  peers::Peers& peers_;
  store::Session session_;
  mutable rollout::Deployer deployer_;
};

// Writes the records that real machines write when they join.
absl::Status WriteMachineRecords(const store::Mirror& mirror, const ClusterOptions& options) {
  return mirror.Update([&](const store::ClusterView& view, store::Transaction& transaction) {
    v1::ClusterSettings settings = view.settings.Get("");
    settings.set_id(RandomId());
    settings.set_domain(options.domain);
    transaction.puts = {mirror.codec().Put(store::keys::kSettings, settings)};
    const int voters = options.machines < 3 ? 1 : 3;
    v1::EtcdMembers members;
    for (const auto& [id, row] : view.machines.rows) {
      v1::Machine machine = row.value;
      machine.set_platform(kPlatform);
      machine.set_daemon_version(std::string(Version()));
      machine.set_ingress(true);
      machine.set_voter(members.members_size() < voters);
      if (machine.voter()) members.add_members()->set_machine_id(id);
      transaction.puts.push_back(mirror.codec().Put(store::keys::kMachines + id, machine));
    }
    transaction.puts.push_back(mirror.codec().Put(store::keys::kEtcdMembers, members));
    return absl::OkStatus();
  });
}

absl::StatusOr<std::string> MakeSocketFolder() {
  const char* const setting = std::getenv("TMPDIR");
  std::string parent = setting == nullptr ? "" : setting;
  // A socket's path must be short, and gRPC parses it as a URI.
  if (!parent.starts_with('/') || parent.size() > sizeof(sockaddr_un::sun_path) - 32 ||
      parent.find_first_of("%?#") != std::string::npos) {
    parent = "/tmp";
  }
  std::string folder = parent + "/uc-cluster-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return ErrnoError(folder);
  return folder;
}

}  // namespace

struct Cluster::Parts {
  Parts(int machine_count, std::string socket_folder)
      : folder(std::move(socket_folder)), state(machine_count), machines(*state.mirror, registry) {}

  ~Parts() {
    state.mirror->Close();
    if (server != nullptr) server->Shutdown(absl::ToChronoTime(absl::Now()));
    RemoveAll(folder).IgnoreError();
  }

  std::string socket() const { return folder + "/uc.sock"; }

  // Each member may use the members that are declared before it.
  const std::string folder;
  store::MemoryCluster state;
  Registry registry;
  Machines machines;
  std::shared_ptr<EntryMember> member;
  std::vector<std::unique_ptr<grpc::Service>> services;
  OtherServices other_services;
  std::unique_ptr<grpc::Server> server;
};

absl::StatusOr<std::unique_ptr<Cluster>> Cluster::Start(const ClusterOptions& options) {
  if (options.machines < 1 || options.machines > kMaxMachines) {
    return absl::InvalidArgumentError(absl::StrCat("machines: give from 1 to ", kMaxMachines));
  }
  if (!options.domain.empty()) {
    UC_RETURN_IF_ERROR(Annotate(ValidateHostname(options.domain), "domain"));
  }
  KeepLogOffStderr();
  UC_ASSIGN_OR_RETURN(std::string folder, MakeSocketFolder());
  auto parts = std::make_unique<Parts>(options.machines, std::move(folder));
  UC_RETURN_IF_ERROR(WriteMachineRecords(*parts->state.mirror, options));
  parts->member = std::make_shared<EntryMember>(*parts->state.mirror, parts->machines);
  UC_RETURN_IF_ERROR(parts->member->AwaitSession());
  parts->services =
      control::MakeControlServices({.member = [member = parts->member] { return member; }});

  grpc::ServerBuilder builder;
  builder.AddListeningPort("unix:" + parts->socket(), grpc::InsecureServerCredentials());
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  for (const auto& service : parts->services) builder.RegisterService(service.get());
  builder.RegisterCallbackGenericService(&parts->other_services);
  parts->server = builder.BuildAndStart();
  if (parts->server == nullptr)
    return absl::UnavailableError("cannot listen on " + parts->socket());
  return std::unique_ptr<Cluster>(new Cluster(std::move(parts)));
}

Cluster::Cluster(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Cluster::~Cluster() = default;

Connection Cluster::connection() const { return {.unix_socket = parts_->socket()}; }

absl::StatusOr<std::string> Cluster::Publish(const std::string& name, const Image& image) {
  return parts_->registry.Publish(name, image);
}

absl::Status Cluster::CreateVolume(const std::string& machine, const std::string& volume) {
  UC_ASSIGN_OR_RETURN(const v1::Machine found,
                      parts_->state.mirror->Read([&](const store::ClusterView& view) {
                        return store::FindMachine(view, machine);
                      }));
  parts_->machines.CreateVolume(found.id(), volume);
  return absl::OkStatus();
}

}  // namespace uc::testing
