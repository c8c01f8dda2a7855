#include "machine/ingress/proxy/ingress.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/exponential_backoff.h"
#include "base/files.h"
#include "base/log.h"
#include "base/status.h"
#include "base/threads.h"
#include "machine/host/process/managed_process.h"
#include "machine/host/process/sockets.h"
#include "machine/ingress/caddy/caddy_admin.h"
#include "machine/ingress/caddy/caddy_config.h"
#include "machine/ingress/caddy/caddy_program.h"
#include "machine/ingress/proxy/connection_reaper.h"
#include "machine/ingress/caddy/snippet_set.h"
#include "machine/network/dns/ingress_zone.h"
#include "resolver/global_options.h"

namespace uc::caddy {
namespace {

constexpr char kProcessName[] = "caddy";
constexpr absl::Duration kStartTimeout = absl::Seconds(30);
constexpr absl::Duration kSnippetRetryDelay = absl::Minutes(1);
constexpr absl::Duration kRestoreRetryDelay = absl::Seconds(2);
// Caddy counts a DNS answer's age from when it reads the answer, a little after the answer was
// sent.
constexpr absl::Duration kAnswerDelay = absl::Milliseconds(50);

// Only root may read the run folder and the data folder.
std::string RunFolder(const process::Folders& folders) { return folders.run + "/caddy"; }
std::string DataFolder(const process::Folders& folders) { return folders.data + "/caddy"; }
std::string ChallengeRoot(const process::Folders& folders) {
  return RunFolder(folders) + "/challenges";
}

// Returns CaddySettings::secret, creating it if needed. The secret lasts until the machine
// restarts.
absl::StatusOr<std::string> LoadSecret(const process::Folders& folders) {
  const std::string path = RunFolder(folders) + "/secret";
  if (!PathExists(path)) UC_RETURN_IF_ERROR(WriteFileAtomically(path, RandomId()));
  return ReadFile(path);
}

// Paces the polling of Caddy, which sends no notifications. The pauses start short and grow.
ExponentialBackoff PollBackoff() { return {absl::Milliseconds(4), absl::Milliseconds(100), 1.5}; }

// Implements Ingress. Caddy always starts with a minimal configuration, and gets the full one
// through its admin API. A background thread loads the full one again after each restart.
class CaddyIngress final : public Ingress {
 public:
  explicit CaddyIngress(Options options)
      : folders_(std::move(options.folders)),
        dns_address_(options.dns_address),
        admin_socket_(RunFolder(folders_) + "/admin.sock"),
        config_path_(RunFolder(folders_) + "/config.json"),
        startup_config_path_(RunFolder(folders_) + "/bare.json"),
        admin_(admin_socket_),
        program_(DataFolder(folders_), RunFolder(folders_)),
        snippets_(
            [this](const SnippetSet::Snippets& snippets) { return ValidateSnippets(snippets); }) {}

  // `process_` is destroyed after `restorer_`, and must no longer wake it.
  ~CaddyIngress() override {
    const absl::MutexLock lock(&health_mutex_);
    closing_ = true;
  }

  absl::Status Open(const routes::RoutingTable& routes) {
    UC_RETURN_IF_ERROR(MakeFolders(folders_.data));
    UC_RETURN_IF_ERROR(MakeFolders(DataFolder(folders_)));
    UC_RETURN_IF_ERROR(MakeFolders(RunFolder(folders_)));
    UC_ASSIGN_OR_RETURN(secret_, LoadSecret(folders_));
    const absl::MutexLock lock(&config_mutex_);
    if (!process::ManagedProcess::IsRunning(kProcessName, folders_.run)) {
      for (const uint16_t port : IngressPorts({})) {
        UC_RETURN_IF_ERROR(process::CheckPortIsFree(port, SOCK_STREAM));
      }
    }
    UC_ASSIGN_OR_RETURN(process_, StartProcess());
    UC_ASSIGN_OR_RETURN(config_, AwaitConfig());
    TrackDnsAnswers(routes);
    SetDesired(routes);
    LogIfError("the ingress", Apply());
    const absl::MutexLock health_lock(&health_mutex_);
    restorer_.emplace([this](const Cancellation&) { return Restore(); });
    return load_status_;
  }

  absl::Status SetRoutes(const routes::RoutingTable& routes) override {
    TrackDnsAnswers(routes);
    const absl::MutexLock lock(&config_mutex_);
    SetDesired(routes);
    return Apply();
  }

  absl::Status Health() override {
    if (process_->pid() == 0) return NotRunning();
    const absl::MutexLock lock(&health_mutex_);
    return restore_status_;
  }

  absl::Status SnippetStatus(const std::string& project, const std::string& service) override {
    const absl::MutexLock lock(&config_mutex_);
    if (snippets_.problems().contains({project, service})) {
      // A file that the snippet names may have been fixed since the last attempt.
      retry_snippets_at_ = absl::InfinitePast();
      Apply().IgnoreError();
    }
    const auto problem = snippets_.problems().find({project, service});
    return problem == snippets_.problems().end() ? load_status_ : problem->second;
  }

  std::map<std::string, bool> SnippetHostnames() override {
    const absl::MutexLock lock(&config_mutex_);
    return snippets_.adapted().secure_hostnames;
  }

  absl::StatusOr<std::vector<Sites>> CheckSnippets(const SnippetSet::Snippets& changes) override {
    const SnippetSet snippets = [this] {
      const absl::MutexLock lock(&config_mutex_);
      return snippets_;
    }();
    UC_ASSIGN_OR_RETURN(auto checked, snippets.Check(changes));
    std::vector<Sites> sites(changes.size());
    for (size_t i = 0; i < changes.size(); ++i) {
      const std::string own =
          routes::PoolName(changes[i].project, absl::AsciiStrToLower(changes[i].service));
      for (auto& [site, pools] : checked[i]) sites[i][site] = pools[own];
    }
    return sites;
  }

  absl::StatusOr<Description> Describe() override {
    UC_ASSIGN_OR_RETURN(const std::string version, program_.Version());
    const absl::MutexLock lock(&config_mutex_);
    UC_RETURN_IF_ERROR(load_status_);
    return Description{version, absl::StrReplaceAll(config_, {{secret_, "(hidden)"}}),
                       snippets_.accepted()};
  }

  bool Listens(uint16_t port) override {
    const absl::MutexLock lock(&config_mutex_);
    return listeners_.contains(port);
  }

  absl::Status AwaitDrain(const std::vector<Ipv4Address>& retired, absl::Time deadline) override {
    const absl::Time fresh = AnswersFreshAt();
    absl::SleepFor(std::min(fresh, deadline) - absl::Now());
    if (fresh > std::max(deadline, absl::Now())) {
      return absl::DeadlineExceededError("Caddy may not have the new routes yet");
    }
    ExponentialBackoff backoff = PollBackoff();
    absl::Status drained = CheckDrained(retired);
    while (!drained.ok() && backoff.Wait(deadline)) drained = CheckDrained(retired);
    return drained.ok() ? drained : absl::DeadlineExceededError(drained.message());
  }

 private:
  using Answers =
      std::tuple<decltype(routes::RoutingTable::sites), decltype(routes::RoutingTable::names),
                 decltype(routes::RoutingTable::snippet_backends)>;

  std::string ConfigFor(const Listeners& listeners, const AdaptedSnippets& snippets) const {
    return CaddyConfig({.admin_socket = admin_socket_,
                        .storage_folder = DataFolder(folders_),
                        .dns_address = dns_address_,
                        .listeners = listeners,
                        .certificate_folder = CertificateFolder(folders_),
                        .challenge_root = ChallengeRoot(folders_),
                        .secret = secret_,
                        .snippets = snippets.config});
  }

  // Has Caddy adapt and validate the snippets as one configuration, without loading it.
  absl::StatusOr<AdaptedSnippets> ValidateSnippets(const SnippetSet::Snippets& snippets) const {
    const bool has_global = !snippets.empty() && snippets.front().service.empty();
    UC_ASSIGN_OR_RETURN(const GlobalOptions options,
                        ReadGlobalOptions(has_global ? snippets.front().text : ""));
    UC_ASSIGN_OR_RETURN(const std::string json, program_.Adapt(snippets));
    UC_ASSIGN_OR_RETURN(AdaptedSnippets adapted,
                        ReadAdaptedSnippets(json, options.acme_ca, dns_address_));
    routes::RoutingTable routes;
    for (const auto& [site, pools] : adapted.sites) routes.sites[site];
    const Listeners listeners = ListenersFor(routes);
    UC_RETURN_IF_ERROR(CheckSites(routes, listeners));
    UC_RETURN_IF_ERROR(program_.Validate(ConfigFor(listeners, adapted)));
    return adapted;
  }

  void SetDesired(const routes::RoutingTable& routes) ABSL_EXCLUSIVE_LOCKS_REQUIRED(config_mutex_) {
    if (routes.snippets != desired_.snippets) retry_snippets_at_ = absl::InfinitePast();
    desired_.snippets = routes.snippets;
    desired_.sites = routes.sites;
  }

  // Puts as much of `desired_` in force as possible.
  absl::Status Apply() ABSL_EXCLUSIVE_LOCKS_REQUIRED(config_mutex_) {
    Listeners listeners = ListenersFor(desired_);
    absl::Status status = CheckSites(desired_, listeners);
    const bool choose = absl::Now() >= retry_snippets_at_;
    if (choose) {
      snippets_.Choose(desired_.snippets);
      retry_snippets_at_ =
          snippets_.problems().empty() ? absl::InfiniteFuture() : absl::Now() + kSnippetRetryDelay;
    }
    if (!snippets_.problems().empty()) status.Update(snippets_.problems().begin()->second);
    if (!choose && load_status_.ok() && listeners == listeners_) return status;
    status.Update(DropTakenPorts(listeners));
    load_status_ = Configure(listeners);
    // Caddy may have refused a snippet that it accepted earlier.
    if (absl::IsFailedPrecondition(load_status_)) retry_snippets_at_ = absl::InfinitePast();
    return load_status_.ok() ? status : load_status_;
  }

  absl::StatusOr<std::unique_ptr<process::ManagedProcess>> StartProcess() {
    // Caddy starts with only ports 80 and 443, so that no site's port and no snippet can stop it
    // from starting.
    const auto argv = [this]() -> absl::StatusOr<std::vector<std::string>> {
      UC_RETURN_IF_ERROR(
          WriteFileAtomically(startup_config_path_, ConfigFor(ListenersFor({}), {})));
      return std::vector<std::string>{CaddyProgram::Path(), "run", "--config",
                                      startup_config_path_};
    };
    return process::ManagedProcess::Start({.name = kProcessName,
                                           .run_folder = folders_.run,
                                           .log_folder = folders_.log,
                                           .argv = argv,
                                           .environment = program_.Environment(),
                                           .on_restart = [this] { OnRestart(); }});
  }

  void OnRestart() {
    const absl::MutexLock lock(&health_mutex_);
    restarted_ = true;
    if (restore_status_.ok())
      restore_status_ = absl::UnavailableError("Caddy has ended, and is starting again");
    if (restorer_ && !closing_) restorer_->Wake();
  }

  // Gives a restarted Caddy its ports and snippets again, and retries until Caddy has them all.
  absl::Duration Restore() {
    bool restarted = false;
    {
      const absl::MutexLock lock(&health_mutex_);
      if (restore_status_.ok()) return absl::InfiniteDuration();
      restarted = std::exchange(restarted_, false);
    }
    const absl::StatusOr<std::string> running = AwaitConfig();
    absl::Status status = running.status();
    if (running.ok()) {
      const absl::MutexLock lock(&config_mutex_);
      // Another thread may have loaded a configuration since `running` was read.
      config_ = admin_.Config().value_or(*running);
      if (restarted) retry_snippets_at_ = absl::InfinitePast();
      status = Apply();
    }
    const absl::MutexLock lock(&health_mutex_);
    if (!running.ok()) restarted_ = true;
    restore_status_ = status;
    if (status.ok() && restarted_) restore_status_ = absl::UnavailableError("Caddy keeps ending");
    return restore_status_.ok() ? absl::InfiniteDuration() : kRestoreRetryDelay;
  }

  absl::Status NotRunning() const {
    return absl::UnavailableError(absl::StrCat("Caddy does not run: ", process_->LastOutput()));
  }

  absl::StatusOr<std::string> AwaitConfig() const {
    const absl::Time deadline = absl::Now() + kStartTimeout;
    ExponentialBackoff backoff = PollBackoff();
    do {
      if (absl::StatusOr<std::string> config = admin_.Config(); config.ok()) return config;
    } while (process_->quick_exits() < 2 && backoff.Wait(deadline));
    return NotRunning();
  }

  // Removes the ports that other programs hold. Caddy itself would share a port with another Caddy,
  // and would refuse the whole configuration because of one port that it cannot bind.
  absl::Status DropTakenPorts(Listeners& listeners) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(config_mutex_) {
    const std::vector<uint16_t> own = PublicPortsIn(config_);
    absl::Status first;
    std::erase_if(listeners, [&](const auto& listener) {
      if (std::ranges::count(own, listener.first) != 0) return false;
      const absl::Status free = process::CheckPortIsFree(listener.first, SOCK_STREAM);
      first.Update(free);
      return !free.ok();
    });
    return first;
  }

  absl::Status Configure(const Listeners& listeners) ABSL_EXCLUSIVE_LOCKS_REQUIRED(config_mutex_) {
    const std::string config = ConfigFor(listeners, snippets_.adapted());
    if (config != config_) {
      UC_RETURN_IF_ERROR(admin_.Load(config));
      config_ = config;
    }
    if (ReadFile(config_path_).value_or("") != config) {
      UC_RETURN_IF_ERROR(WriteFileAtomically(config_path_, config));
    }
    listeners_ = listeners;
    return absl::OkStatus();
  }

  // If `routes` change the DnsServer's answers to Caddy, records when Caddy's cached answers
  // expire.
  void TrackDnsAnswers(const routes::RoutingTable& routes) {
    const absl::MutexLock lock(&sites_mutex_);
    // Only snippets ask for the addresses of a service.
    Answers answers = {routes.sites, {}, routes.snippet_backends};
    if (!routes.snippets.empty()) std::get<1>(answers) = routes.names;
    if (answers == answers_) return;
    answers_ = std::move(answers);
    reaper_.SetRoutes(routes);
    answers_fresh_at_ = absl::Now() + kUpstreamRefresh + kAnswerDelay;
  }

  absl::Time AnswersFreshAt() {
    const absl::MutexLock lock(&sites_mutex_);
    return answers_fresh_at_;
  }

  absl::Status CheckDrained(const std::vector<Ipv4Address>& retired) const {
    if (retired.empty() || process_->pid() == 0) return absl::OkStatus();
    UC_ASSIGN_OR_RETURN(auto requests, admin_.RequestsInFlight());
    for (const Ipv4Address address : retired) {
      if (requests[dns::BackendName(address)] + requests[address.ToString()] > 0) {
        return absl::UnavailableError(
            absl::StrCat("requests to ", address.ToString(), " are still in flight"));
      }
    }
    return absl::OkStatus();
  }

  const process::Folders folders_;
  const Ipv4Address dns_address_;
  const std::string admin_socket_;
  // The file with the configuration in force, which is only for people to read, and the file that
  // Caddy starts with.
  const std::string config_path_;
  const std::string startup_config_path_;
  const CaddyAdmin admin_;
  const CaddyProgram program_;
  std::string secret_;
  ConnectionReaper reaper_;

  absl::Mutex config_mutex_;
  // The configuration and the listeners that are in force.
  std::string config_ ABSL_GUARDED_BY(config_mutex_);
  Listeners listeners_ ABSL_GUARDED_BY(config_mutex_);
  // The result of the last attempt to change the configuration.
  absl::Status load_status_ ABSL_GUARDED_BY(config_mutex_);
  SnippetSet snippets_ ABSL_GUARDED_BY(config_mutex_);
  // The routes to serve. Only the sites and the snippets are set.
  routes::RoutingTable desired_ ABSL_GUARDED_BY(config_mutex_);
  absl::Time retry_snippets_at_ ABSL_GUARDED_BY(config_mutex_) = absl::InfinitePast();

  absl::Mutex sites_mutex_;
  // Unset at first, because Caddy may hold answers from an earlier daemon process.
  std::optional<Answers> answers_ ABSL_GUARDED_BY(sites_mutex_);
  absl::Time answers_fresh_at_ ABSL_GUARDED_BY(sites_mutex_);

  absl::Mutex health_mutex_;
  // Whether Caddy has restarted since Restore last ran, and the result of restoring it.
  bool restarted_ ABSL_GUARDED_BY(health_mutex_) = false;
  absl::Status restore_status_ ABSL_GUARDED_BY(health_mutex_);
  bool closing_ ABSL_GUARDED_BY(health_mutex_) = false;

  // These members come last, because their threads use the other members.
  std::unique_ptr<process::ManagedProcess> process_;
  std::optional<Worker> restorer_;
};

}  // namespace

std::vector<uint16_t> IngressPorts(const routes::RoutingTable& routes) {
  std::vector<uint16_t> ports;
  for (const auto& [port, https] : ListenersFor(routes)) ports.push_back(port);
  return ports;
}

std::string CertificateFolder(const process::Folders& folders) {
  return RunFolder(folders) + "/certificates";
}

std::string ChallengeFolder(const process::Folders& folders) {
  return ChallengeRoot(folders) + "/.well-known/acme-challenge";
}

absl::Status MarkDrained(const process::Folders& folders, bool drained) {
  const std::string path = ChallengeRoot(folders) + kDrainedFile;
  if (PathExists(path) == drained) return absl::OkStatus();
  if (!drained) return RemoveAll(path);
  UC_RETURN_IF_ERROR(MakeFolders(ChallengeRoot(folders)));
  return WriteFileAtomically(path, "");
}

absl::StatusOr<std::unique_ptr<Ingress>> Ingress::Start(Options options) {
  const auto routes = options.routes ? options.routes : std::make_shared<routes::RoutingTable>();
  auto ingress = std::make_unique<CaddyIngress>(std::move(options));
  UC_RETURN_IF_ERROR(Annotate(ingress->Open(*routes), "starting the ingress"));
  return ingress;
}

absl::Status Ingress::Remove(const process::Folders& folders) {
  UC_RETURN_IF_ERROR(process::ManagedProcess::Terminate(kProcessName, folders.run));
  UC_RETURN_IF_ERROR(RemoveAll(DataFolder(folders)));
  return RemoveAll(RunFolder(folders));
}

}  // namespace uc::caddy
