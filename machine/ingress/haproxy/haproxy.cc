#include "machine/ingress/haproxy/haproxy.h"

#include <sys/socket.h>

#include <algorithm>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/exponential_backoff.h"
#include "base/log.h"
#include "base/status.h"
#include "base/threads.h"
#include "machine/host/process/sockets.h"
#include "machine/ingress/haproxy/backend_config.h"
#include "machine/ingress/haproxy/commands.h"
#include "machine/ingress/haproxy/config_files.h"
#include "machine/ingress/haproxy/frontend_config.h"
#include "machine/ingress/haproxy/instance.h"

namespace uc::haproxy {
namespace {

constexpr absl::Duration kRetryDelay = absl::Seconds(2);
// How long HAProxy is spared a configuration that it has rejected.
constexpr absl::Duration kRejectionDelay = absl::Minutes(5);

// HAProxy listens on both families, so a program on an IPv6 address is in its way too.
absl::Status CheckPortIsFree(uint16_t port) {
  UC_RETURN_IF_ERROR(process::CheckPortIsFree(port, SOCK_STREAM));
  UC_ASSIGN_OR_RETURN(const auto any, process::SocketAddress::Parse("::", port));
  if (!absl::IsAlreadyExists(process::Listen(any, SOCK_STREAM).status())) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("TCP port ", port,
                   " is taken by another program, on IPv6; see which with: ss -lnpt sport ", port));
}

// Returns the services whose pools do not have the desired settings in `layout`.
std::set<Haproxy::Service> OutdatedServices(const Layout& layout, const DesiredState& desired) {
  std::set<Haproxy::Service> services;
  for (const auto& [key, pool] : desired.pools) {
    const auto group = layout.groups.find(key);
    if (group == layout.groups.end() || group->second.settings != pool.settings)
      services.emplace(pool.project, pool.service);
  }
  return services;
}

// Returns whether two layouts differ only in their servers and routes.
bool HasSameSettings(const Layout& a, const Layout& b) {
  const auto same = [](const auto& one, const auto& other) {
    return one.first == other.first && one.second.settings == other.second.settings;
  };
  return a.frontends == b.frontends && a.certificates == b.certificates &&
         a.certified == b.certified && std::ranges::equal(a.groups, b.groups, same);
}

// Marks the draining servers that have no connection left as free.
void FreeIdleServers(const std::vector<ServerConnections>& connections, Layout& layout) {
  std::set<std::pair<std::string, std::string>> in_use;
  for (const ServerConnections& server : connections) {
    if (server.busy + server.idle > 0) in_use.emplace(server.backend, server.server);
  }
  for (auto& [key, group] : layout.groups) {
    for (size_t index = 0; index < group.servers.size(); ++index) {
      if (group.servers[index].state != Server::kDraining) continue;
      const auto uses = [&](const BackendSection& section) {
        return in_use.contains({section.name, absl::StrCat(index + 1)});
      };
      if (std::ranges::none_of(SectionsOf(key, group), uses))
        group.servers[index].state = Server::kFree;
    }
  }
}

bool HasDrainingServers(const Layout& layout) {
  return std::ranges::any_of(layout.groups, [](const auto& entry) {
    return std::ranges::count(entry.second.servers, Server::kDraining, &Server::state) != 0;
  });
}

// Implements Haproxy. `layout_` mirrors the current worker for as long as every command succeeds.
// After any failure or restart the worker's state is unknown, and only a reload restores it.
class SupervisedHaproxy final : public Haproxy {
 public:
  explicit SupervisedHaproxy(Options options)
      : share_ports_(options.share_ports), instance_(std::move(options.folders)) {}

  // `instance_` is destroyed after `retrier_`, and must no longer wake it.
  ~SupervisedHaproxy() override {
    const absl::MutexLock lock(&mutex_);
    closing_ = true;
  }

  absl::Status Open(DesiredState desired) {
    const absl::MutexLock apply_lock(&apply_mutex_);
    const bool adopted = instance_.IsRunning();
    SetDesired(std::move(desired));
    if (!adopted) {
      for (const uint16_t port : {kHttpPort, kHttpsPort}) {
        if (!share_ports_) UC_RETURN_IF_ERROR(CheckPortIsFree(port));
      }
      DesiredState first = *Desired();
      DropTakenPorts(first.frontends).IgnoreError();
      UC_RETURN_IF_ERROR(instance_.WriteFiles(layout_.emplace(FreshLayout(first))));
    }
    UC_RETURN_IF_ERROR(instance_.Supervise([this] { OnRestart(); }));
    if (adopted) {
      RememberServersInUse();
    } else {
      UC_RETURN_IF_ERROR(instance_.AwaitMaster());
    }
    Apply().IgnoreError();
    share_ports_ = false;
    const absl::MutexLock lock(&mutex_);
    retrier_.emplace([this](const Cancellation&) { return Retry(); });
    return absl::OkStatus();
  }

  absl::Status Set(DesiredState desired) override {
    SetDesired(std::move(desired));
    {
      const absl::MutexLock lock(&mutex_);
      if (!in_step_) {
        WakeRetrier();
        return status_;
      }
    }
    const absl::MutexLock apply_lock(&apply_mutex_);
    absl::Status status = Apply();
    const absl::MutexLock lock(&mutex_);
    if (!status.ok()) WakeRetrier();
    return status;
  }

  absl::Status Health() override {
    if (!instance_.IsRunning()) return instance_.NotRunning();
    const absl::MutexLock lock(&mutex_);
    return status_;
  }

  absl::Status ServiceStatus(const Service& service) override {
    const absl::MutexLock lock(&mutex_);
    return outdated_.contains(service) ? status_ : absl::OkStatus();
  }

  bool Listens(uint16_t port) override {
    const absl::MutexLock lock(&mutex_);
    return ports_.contains(port);
  }

  absl::Status AwaitDrain(const std::vector<Ipv4Address>& retired, absl::Time deadline) override {
    std::set<Ipv4Address> open;
    {
      const absl::MutexLock lock(&mutex_);
      for (const Ipv4Address address : retired) {
        if (servers_.contains(address)) open.insert(address);
      }
    }
    ExponentialBackoff backoff(absl::Milliseconds(4), absl::Milliseconds(100), 1.5);
    absl::Status drained = CheckDrained(open);
    while (!drained.ok() && backoff.Wait(deadline)) drained = CheckDrained(open);
    if (!drained.ok()) return absl::DeadlineExceededError(drained.message());
    const absl::MutexLock lock(&mutex_);
    for (const Ipv4Address address : open) servers_.erase(address);
    RememberDesiredServers();
    return absl::OkStatus();
  }

  absl::StatusOr<Description> Describe() override {
    UC_ASSIGN_OR_RETURN(const std::string version, Instance::Version());
    if (!IsInStep()) return Health();
    const absl::MutexLock apply_lock(&apply_mutex_);
    if (!layout_) return Health();
    return Description{version, DescribeLayout(*layout_, instance_.folder())};
  }

  Traffic ReadTraffic() override {
    if (!IsInStep()) return {};
    const absl::MutexLock apply_lock(&apply_mutex_);
    return CountTraffic();
  }

 private:
  void SetDesired(DesiredState desired) {
    desired.frontends.ipv6 = Fd(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)).valid();
    const absl::MutexLock lock(&mutex_);
    desired_ = std::make_shared<const DesiredState>(std::move(desired));
    RememberDesiredServers();
  }

  std::shared_ptr<const DesiredState> Desired() {
    const absl::MutexLock lock(&mutex_);
    return desired_;
  }

  bool IsInStep() {
    const absl::MutexLock lock(&mutex_);
    return in_step_;
  }

  void RememberDesiredServers() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (const auto& [key, pool] : desired_->pools) {
      for (const routes::Backend& server : pool.servers) servers_.insert(server.address);
    }
  }

  // An adopted HAProxy may have streams to replicas that this daemon never routed to.
  void RememberServersInUse() {
    const std::set<Ipv4Address> busy = BusyAddresses().value_or(std::set<Ipv4Address>());
    const absl::MutexLock lock(&mutex_);
    servers_.insert(busy.begin(), busy.end());
  }

  void WakeRetrier() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (retrier_ && !closing_) retrier_->Wake();
  }

  void OnRestart() {
    const absl::MutexLock lock(&mutex_);
    restarted_ = true;
    WakeRetrier();
  }

  absl::Duration Retry() {
    {
      const absl::MutexLock lock(&mutex_);
      if (status_.ok() && applied_ == desired_ && !restarted_) return absl::InfiniteDuration();
    }
    const absl::MutexLock apply_lock(&apply_mutex_);
    const absl::Status status = Apply();
    LogIfError("the ingress", status);
    return status.ok() ? absl::InfiniteDuration() : kRetryDelay;
  }

  absl::Status Apply() ABSL_EXCLUSIVE_LOCKS_REQUIRED(apply_mutex_) {
    std::shared_ptr<const DesiredState> wanted;
    {
      const absl::MutexLock lock(&mutex_);
      if (std::exchange(restarted_, false)) {
        layout_.reset();
        in_step_ = false;
        status_ = absl::UnavailableError("HAProxy has ended, and is starting again");
      }
      wanted = desired_;
    }
    DesiredState desired = *wanted;
    absl::Status status = DropTakenPorts(desired.frontends);
    const absl::Status applied = Converge(desired);
    if (!applied.ok()) status = applied;
    // An HAProxy that is restarted reads these files, so they follow even if the worker cannot.
    status.Update(instance_.WriteFiles(layout_ ? *layout_ : FreshLayout(desired)));
    const absl::MutexLock lock(&mutex_);
    ports_ = layout_ ? layout_->frontends.ports : desired.frontends.ports;
    in_step_ = layout_.has_value();
    outdated_ = layout_ ? OutdatedServices(*layout_, desired) : std::set<Service>();
    if (in_step_) applied_ = wanted;
    status_ = status;
    return status;
  }

  // Brings the worker to `desired`. Afterwards `layout_` is unset if the worker's state is unknown.
  absl::Status Converge(const DesiredState& desired) ABSL_EXCLUSIVE_LOCKS_REQUIRED(apply_mutex_) {
    if (layout_ && HasDrainingServers(*layout_)) {
      const absl::StatusOr<std::vector<ServerConnections>> connections =
          instance_.api().ListConnections();
      if (!connections.ok()) return Forget(connections.status());
      FreeIdleServers(*connections, *layout_);
    }
    if (!layout_) return Reload(desired);
    AdjustedLayout adjusted = AdjustLayout(*layout_, desired);
    absl::Status status;
    if (!adjusted.complete) {
      status = Reload(desired);
      // What HAProxy rejects must not keep the other sites from following their replicas.
      if (!absl::IsInvalidArgument(status)) return status;
    }
    for (const Command& command :
         CommandsBetween(layout_.value_or(Layout()), adjusted.layout, instance_.folder())) {
      const absl::Status ran = instance_.api().Run(command);
      if (ran.ok()) continue;
      if (absl::IsUnavailable(ran)) return Forget(ran);
      LogWarning(ran.message(), "; reloading it");
      layout_.reset();
      return Reload(desired);
    }
    layout_ = std::move(adjusted.layout);
    return status;
  }

  absl::Status Reload(const DesiredState& desired) ABSL_EXCLUSIVE_LOCKS_REQUIRED(apply_mutex_) {
    Layout fresh = FreshLayout(desired);
    if (absl::Now() < rejected_until_ && HasSameSettings(fresh, rejected_)) return rejection_;
    Traffic counted = CountTraffic();
    absl::Status status = instance_.WriteFiles(fresh);
    if (status.ok()) status = instance_.Reload();
    if (absl::IsInvalidArgument(status)) {
      rejected_ = std::move(fresh);
      rejected_until_ = absl::Now() + kRejectionDelay;
      return rejection_ = status;
    }
    if (!status.ok()) return Forget(status);
    for (auto& [service, counters] : counted) counters = {.responses = counters.responses};
    earlier_traffic_ = std::move(counted);
    layout_ = std::move(fresh);
    return absl::OkStatus();
  }

  absl::Status Forget(absl::Status failure) ABSL_EXCLUSIVE_LOCKS_REQUIRED(apply_mutex_) {
    layout_.reset();
    return failure;
  }

  // Removes the ports that other programs hold. HAProxy would share such a port with another
  // HAProxy, and would refuse its whole configuration because of one port that it cannot bind.
  absl::Status DropTakenPorts(Frontends& frontends) ABSL_EXCLUSIVE_LOCKS_REQUIRED(apply_mutex_) {
    const std::string config = layout_ ? "" : instance_.ReadConfig();
    absl::Status first;
    const auto is_taken = [&](const auto& entry) ABSL_NO_THREAD_SAFETY_ANALYSIS {
      const uint16_t port = entry.first;
      if (share_ports_ || port == kHttpPort || port == kHttpsPort) return false;
      if (layout_ && layout_->frontends.ports.contains(port)) return false;
      const absl::Status free = CheckPortIsFree(port);
      if (free.ok() || (ConfigListensOn(config, port) && instance_.IsRunning())) return false;
      first.Update(free);
      return true;
    };
    std::erase_if(frontends.ports, is_taken);
    return first;
  }

  absl::StatusOr<std::set<Ipv4Address>> BusyAddresses() const {
    const RuntimeApi& api = instance_.api();
    UC_ASSIGN_OR_RETURN(const Processes processes, api.ListProcesses());
    UC_ASSIGN_OR_RETURN(std::vector<ServerConnections> servers, api.ListConnections());
    for (const pid_t worker : processes.old_workers) {
      // An old worker may have just ended. One that hangs finishes no request either.
      if (const auto more = api.ListConnections(worker); more.ok())
        servers.insert(servers.end(), more->begin(), more->end());
    }
    UC_ASSIGN_OR_RETURN(const Processes after, api.ListProcesses());
    if (after.worker != processes.worker) return absl::UnavailableError("HAProxy is reloading");
    std::set<Ipv4Address> busy;
    for (const ServerConnections& server : servers) {
      if (server.busy > 0) busy.insert(server.address);
    }
    return busy;
  }

  absl::Status CheckDrained(const std::set<Ipv4Address>& retired) {
    if (retired.empty() || !instance_.IsRunning()) return absl::OkStatus();
    {
      const absl::MutexLock lock(&mutex_);
      if (applied_ != desired_) return absl::UnavailableError("HAProxy lacks the new routes");
    }
    UC_ASSIGN_OR_RETURN(const std::set<Ipv4Address> busy, BusyAddresses());
    const auto open = std::ranges::find_first_of(retired, busy);
    if (open == retired.end()) return absl::OkStatus();
    return absl::UnavailableError(
        absl::StrCat("requests to ", open->ToString(), " are still in flight"));
  }

  // Adds the current worker's counters to those of the earlier workers.
  Traffic CountTraffic() ABSL_EXCLUSIVE_LOCKS_REQUIRED(apply_mutex_) {
    if (!layout_) return earlier_traffic_;
    absl::StatusOr<std::map<std::string, Counters>> backends = instance_.api().ReadCounters();
    if (!backends.ok()) return earlier_traffic_;
    Traffic traffic;
    const std::shared_ptr<const DesiredState> desired = Desired();
    for (const auto& [key, group] : layout_->groups) {
      const std::pair service(group.project, group.service);
      if (group.service.empty() || !desired->pools.contains(key)) continue;
      const auto earlier = earlier_traffic_.find(service);
      Counters& sum =
          traffic.emplace(service, earlier == earlier_traffic_.end() ? Counters() : earlier->second)
              .first->second;
      for (const std::string& name : {group.name, group.name + kGrpcSuffix}) {
        const Counters& own = (*backends)[name];
        for (const auto& [kind, count] : own.responses) sum.responses[kind] += count;
        sum.open += own.open;
        sum.latency = std::max(sum.latency, own.latency);
      }
    }
    return traffic;
  }

  // Held while HAProxy is being changed, which can take seconds.
  absl::Mutex apply_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  std::optional<Layout> layout_ ABSL_GUARDED_BY(apply_mutex_);
  bool share_ports_ ABSL_GUARDED_BY(apply_mutex_);
  Traffic earlier_traffic_ ABSL_GUARDED_BY(apply_mutex_);
  // The last layout that HAProxy rejected, the reason, and when it is worth trying again.
  Layout rejected_ ABSL_GUARDED_BY(apply_mutex_);
  absl::Status rejection_ ABSL_GUARDED_BY(apply_mutex_);
  absl::Time rejected_until_ ABSL_GUARDED_BY(apply_mutex_) = absl::InfinitePast();

  absl::Mutex mutex_;
  std::shared_ptr<const DesiredState> desired_ ABSL_GUARDED_BY(mutex_);
  // The last state that the worker is known to have taken up.
  std::shared_ptr<const DesiredState> applied_ ABSL_GUARDED_BY(mutex_);
  // The result of the last Apply, and whether it left the worker's state known.
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
  bool in_step_ ABSL_GUARDED_BY(mutex_) = false;
  std::map<uint16_t, bool> ports_ ABSL_GUARDED_BY(mutex_) = Frontends().ports;
  // The services whose new settings HAProxy has rejected.
  std::set<Service> outdated_ ABSL_GUARDED_BY(mutex_);
  // The addresses that are servers, or have been and are not yet known to be drained.
  std::set<Ipv4Address> servers_ ABSL_GUARDED_BY(mutex_);
  bool restarted_ ABSL_GUARDED_BY(mutex_) = false;
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;

  // These members come last, because their threads use the other members.
  Instance instance_;
  std::optional<Worker> retrier_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Haproxy>> Haproxy::Start(Options options, DesiredState desired) {
  auto haproxy = std::make_unique<SupervisedHaproxy>(std::move(options));
  UC_RETURN_IF_ERROR(haproxy->Open(std::move(desired)));
  return haproxy;
}

absl::Status Haproxy::Remove(const process::Folders& folders) { return Instance::Remove(folders); }

}  // namespace uc::haproxy
