#include "machine/ingress/caddy/snippet_server.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "base/exponential_backoff.h"
#include "base/log.h"
#include "base/status.h"
#include "base/threads.h"
#include "machine/ingress/caddy/caddy_process.h"
#include "machine/ingress/caddy/replica_tracker.h"
#include "machine/ingress/caddy/snippet_set.h"
#include "machine/network/routes/ingress_names.h"
#include "resolver/global_options.h"

namespace uc::caddy {
namespace {

constexpr absl::Duration kSnippetRetryDelay = absl::Minutes(1);
constexpr absl::Duration kLoadRetryDelay = absl::Seconds(2);
// A caller that asks once a minute finds the files read again each time.
constexpr absl::Duration kFileRefresh = absl::Seconds(55);
// After its last site has gone, Caddy runs until HAProxy has followed and its requests have ended,
// but no longer than the limit.
constexpr absl::Duration kIdleDelay = absl::Seconds(2);
constexpr absl::Duration kIdleLimit = absl::Minutes(5);

// Implements SnippetServer. A call that brings a change applies it. A background thread does the
// rest: it tries again after a failure, restores a restarted Caddy, and stops an idle one.
class CaddySnippetServer final : public SnippetServer {
 public:
  explicit CaddySnippetServer(Ipv4Address dns_address)
      : dns_address_(dns_address),
        chosen_([this](const SnippetSet::Snippets& snippets) { return Validate(snippets); }),
        published_(chosen_) {}

  // `caddy_` is destroyed after `worker_`, and must no longer wake it.
  ~CaddySnippetServer() override {
    const absl::MutexLock lock(&mutex_);
    closing_ = true;
  }

  absl::Status Init(const process::Folders& folders) {
    UC_ASSIGN_OR_RETURN(caddy_, CaddyProcess::Open(folders, [this] { OnRestart(); }));
    worker_.emplace([this](const Cancellation&) { return Maintain(); });
    return absl::OkStatus();
  }

  absl::Status SetRoutes(const routes::RoutingTable& routes) override {
    {
      const absl::MutexLock lock(&mutex_);
      const bool changed = wanted_ != routes.snippets;
      if (changed) {
        wanted_ = routes.snippets;
        // A rejected snippet keeps its earlier text, and so its earlier services.
        SnippetSet::Snippets possible = published_.accepted();
        possible.insert(possible.end(), routes.snippets.begin(), routes.snippets.end());
        tracker_.SetSnippets(possible);
      }
      tracker_.SetRoutes(routes, absl::Now());
      if (!changed) return Problem();
    }
    Apply(/*choose=*/true);
    const absl::MutexLock lock(&mutex_);
    return Problem();
  }

  std::map<routes::RoutingTable::Site, ServedSite> Sites() override {
    const absl::MutexLock lock(&mutex_);
    if (absl::Now() >= files_read_at_ + kFileRefresh) ReadSites();
    return sites_;
  }

  std::string Secret() const override { return caddy_->settings().secret; }

  absl::Status Health() override {
    const absl::MutexLock lock(&mutex_);
    if (published_.adapted().sites.empty()) return load_status_;
    UC_RETURN_IF_ERROR(caddy_->CheckRunning());
    return restarted_ ? absl::UnavailableError("Caddy has ended, and is starting again")
                      : load_status_;
  }

  absl::Status SnippetStatus(const std::string& project, const std::string& service) override {
    const auto status = [&] {
      const absl::MutexLock lock(&mutex_);
      const auto problem = problems_.find({project, service});
      if (problem != problems_.end()) return problem->second;
      const auto is_own = [&](const routes::RoutingTable::Snippet& snippet) {
        return snippet.project == project && snippet.service == service;
      };
      return wanted_ && std::ranges::any_of(*wanted_, is_own) ? load_status_ : absl::OkStatus();
    };
    // A file that the snippet names may have been fixed since the last attempt.
    if (!status().ok()) Apply(/*choose=*/true);
    return status();
  }

  absl::StatusOr<std::vector<SitePorts>> CheckSnippets(
      const SnippetSet::Snippets& changes) override {
    const SnippetSet snippets = [this] {
      const absl::MutexLock lock(&mutex_);
      return published_;
    }();
    UC_ASSIGN_OR_RETURN(auto checked, snippets.Check(changes));
    std::vector<SitePorts> sites(changes.size());
    for (size_t i = 0; i < changes.size(); ++i) {
      const std::string own =
          routes::PoolName(changes[i].project, absl::AsciiStrToLower(changes[i].service));
      for (auto& [site, pools] : checked[i]) sites[i][site] = pools[own];
    }
    return sites;
  }

  absl::StatusOr<Description> Describe() override {
    Description description = {.version = caddy_->program().Version().value_or(""), .config = "{}"};
    const absl::MutexLock lock(&mutex_);
    description.snippets = published_.accepted();
    if (!published_.adapted().sites.empty()) {
      description.config = absl::StrReplaceAll(
          CaddyConfig(caddy_->settings(), published_.adapted().config), {{Secret(), "(hidden)"}});
    }
    return description;
  }

  absl::Status AwaitDrain(const std::vector<Ipv4Address>& retired, absl::Time deadline) override {
    if (!caddy_->supervised()) return absl::OkStatus();
    std::vector<Ipv4Address> used;
    absl::Time fresh;
    {
      const absl::MutexLock lock(&mutex_);
      for (const Ipv4Address address : retired) {
        if (tracker_.Knows(address)) used.push_back(address);
      }
      fresh = tracker_.fresh_at();
    }
    if (used.empty() && !retired.empty()) return absl::OkStatus();
    absl::SleepFor(std::min(fresh, deadline) - absl::Now());
    if (fresh > std::max(deadline, absl::Now())) {
      return absl::DeadlineExceededError("Caddy may not have the new routes yet");
    }
    return used.empty() ? absl::OkStatus() : AwaitRequests(used, deadline);
  }

 private:
  // Has Caddy adapt and validate the snippets as one configuration, without loading it.
  absl::StatusOr<AdaptedSnippets> Validate(const SnippetSet::Snippets& snippets) const {
    if (snippets.empty()) return AdaptedSnippets();
    const CaddyProgram& program = caddy_->program();
    UC_ASSIGN_OR_RETURN(
        const GlobalOptions global,
        ReadGlobalOptions(snippets.front().service.empty() ? snippets.front().text : ""));
    UC_ASSIGN_OR_RETURN(const bool has_client_ip, program.HasModule("http.matchers.client_ip"));
    UC_ASSIGN_OR_RETURN(const std::string json, program.Adapt(snippets));
    UC_ASSIGN_OR_RETURN(AdaptedSnippets adapted,
                        ReadAdaptedSnippets(json, {global.acme_ca, dns_address_, has_client_ip}));
    for (const auto& [site, tls] : adapted.tls) UC_RETURN_IF_ERROR(LoadTlsSettings(tls).status());
    UC_RETURN_IF_ERROR(program.Validate(CaddyConfig(caddy_->settings(), adapted.config)));
    return adapted;
  }

  absl::Status Problem() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return load_status_.ok() && !problems_.empty() ? problems_.begin()->second : load_status_;
  }

  // Puts as many of the wanted snippets in force as possible. With `choose`, or if Caddy has
  // restarted, they are all checked again first.
  void Apply(bool choose) {
    const absl::MutexLock apply_lock(&apply_mutex_);
    std::optional<SnippetSet::Snippets> wanted;
    uint64_t restarts = 0;
    {
      const absl::MutexLock lock(&mutex_);
      wanted = wanted_;
      restarts = restarts_;
      choose = choose || restarted_;
    }
    if (!wanted) return;
    if (choose) chosen_.Choose(*wanted);
    if (!caddy_->supervised()) Adopt();
    const AdaptedSnippets& adapted = chosen_.adapted();
    const absl::Status loaded = adapted.sites.empty()
                                    ? absl::OkStatus()
                                    : caddy_->Load(CaddyConfig(caddy_->settings(), adapted.config));

    const absl::MutexLock lock(&mutex_);
    applied_at_ = absl::Now();
    if (choose) chosen_at_ = applied_at_;
    restarted_ = restarts != restarts_;
    load_status_ = loaded;
    problems_ = chosen_.problems();
    if (loaded.ok()) {
      published_ = chosen_;
      ReadSites();
    }
    idle_since_ =
        adapted.sites.empty() ? std::min(idle_since_, absl::Now()) : absl::InfiniteFuture();
    WakeWorker();
  }

  // Takes over an earlier daemon's Caddy, which may have requests at replicas that are draining.
  void Adopt() {
    LogIfError("adopting Caddy", caddy_->Adopt());
    if (!caddy_->supervised()) return;
    const auto requests = caddy_->admin().RequestsInFlight();
    if (!requests.ok()) return;
    const absl::MutexLock lock(&mutex_);
    for (const auto& [host, count] : *requests) {
      if (const auto address = Ipv4Address::Parse(host); address.ok()) tracker_.Add(*address);
    }
  }

  // Reads the files of the sites in force. A site whose files are unusable, as in the middle of a
  // renewal, stays as it was.
  void ReadSites() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const AdaptedSnippets& adapted = published_.adapted();
    decltype(sites_) sites;
    for (const auto& [site, pools] : adapted.sites) {
      absl::StatusOr<ServedSite> served =
          site.https ? LoadTlsSettings(adapted.tls.at(site)) : ServedSite();
      LogIfError("the snippet for " + site.hostname, served.status());
      if (served.ok()) {
        served->listener = ListenerFor(site.port);
        sites[site] = *std::move(served);
      } else if (sites_.contains(site)) {
        sites[site] = sites_[site];
      }
    }
    sites_ = std::move(sites);
    files_read_at_ = absl::Now();
  }

  void WakeWorker() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (worker_ && !closing_) worker_->Wake();
  }

  void OnRestart() {
    const absl::MutexLock lock(&mutex_);
    restarted_ = true;
    ++restarts_;
    applied_at_ = absl::InfinitePast();
    WakeWorker();
  }

  // Runs on the worker, and returns the time until there is more to do.
  absl::Duration Maintain() {
    absl::Time choose_at = absl::InfiniteFuture();
    absl::Time load_at = absl::InfiniteFuture();
    {
      const absl::MutexLock lock(&mutex_);
      // Caddy may have refused a snippet that it accepted earlier.
      if (!problems_.empty() || absl::IsFailedPrecondition(load_status_)) {
        choose_at = chosen_at_ + kSnippetRetryDelay;
      }
      if (restarted_ || !load_status_.ok()) load_at = applied_at_ + kLoadRetryDelay;
    }
    const absl::Time now = absl::Now();
    if (now < std::min(choose_at, load_at)) {
      return std::min(std::min(choose_at, load_at) - now, StopIfIdle());
    }
    Apply(/*choose=*/now >= choose_at);
    return absl::ZeroDuration();
  }

  // Returns the time until the next call is due.
  absl::Duration StopIfIdle() {
    const absl::MutexLock apply_lock(&apply_mutex_);
    if (idle_since_ == absl::InfiniteFuture() || !caddy_->supervised()) {
      return absl::InfiniteDuration();
    }
    const absl::Duration idle = absl::Now() - idle_since_;
    if (idle < kIdleDelay) return kIdleDelay - idle;
    // A Caddy that does not answer is restarted by its probe, and stopped after that.
    const auto requests = caddy_->admin().RequestsInFlight();
    if (absl::IsDeadlineExceeded(requests.status())) return kIdleDelay;
    const auto busy = [](const auto& upstream) { return upstream.second > 0; };
    if (requests.ok() && idle < kIdleLimit && std::ranges::any_of(*requests, busy)) {
      return kIdleDelay;
    }
    LogIfError("stopping Caddy", caddy_->Stop());
    return absl::InfiniteDuration();
  }

  absl::Status AwaitRequests(const std::vector<Ipv4Address>& retired, absl::Time deadline) const {
    // Caddy sends no notifications, so it is polled.
    ExponentialBackoff backoff(absl::Milliseconds(4), absl::Milliseconds(100), 1.5);
    while (true) {
      auto requests = caddy_->admin().RequestsInFlight();
      // A Caddy that does not listen has ended, and so have its requests.
      if (absl::IsUnavailable(requests.status())) return absl::OkStatus();
      UC_RETURN_IF_ERROR(requests.status());
      const auto busy = std::ranges::find_if(
          retired, [&](Ipv4Address address) { return (*requests)[address.ToString()] > 0; });
      if (busy == retired.end()) return absl::OkStatus();
      if (!backoff.Wait(deadline)) {
        return absl::DeadlineExceededError(
            absl::StrCat("requests to ", busy->ToString(), " are still in flight"));
      }
    }
  }

  const Ipv4Address dns_address_;

  // This mutex is held while Caddy is changed. Calls that change nothing never wait for it.
  absl::Mutex apply_mutex_ ABSL_ACQUIRED_BEFORE(mutex_);
  SnippetSet chosen_ ABSL_GUARDED_BY(apply_mutex_);
  // Since when no site has needed Caddy.
  absl::Time idle_since_ ABSL_GUARDED_BY(apply_mutex_) = absl::InfiniteFuture();

  absl::Mutex mutex_;
  // The snippets from the last SetRoutes. Not set before the first.
  std::optional<SnippetSet::Snippets> wanted_ ABSL_GUARDED_BY(mutex_);
  // The snippets that were last put in force, and their sites.
  SnippetSet published_ ABSL_GUARDED_BY(mutex_);
  std::map<routes::RoutingTable::Site, ServedSite> sites_ ABSL_GUARDED_BY(mutex_);
  absl::Time files_read_at_ ABSL_GUARDED_BY(mutex_);
  // The results and the times of the last choice of snippets, and of the last attempt to load them.
  std::map<std::pair<std::string, std::string>, absl::Status> problems_ ABSL_GUARDED_BY(mutex_);
  absl::Status load_status_ ABSL_GUARDED_BY(mutex_);
  absl::Time chosen_at_ ABSL_GUARDED_BY(mutex_);
  absl::Time applied_at_ ABSL_GUARDED_BY(mutex_);
  // How often Caddy has restarted, and whether it has since the last attempt began.
  uint64_t restarts_ ABSL_GUARDED_BY(mutex_) = 0;
  bool restarted_ ABSL_GUARDED_BY(mutex_) = false;
  ReplicaTracker tracker_ ABSL_GUARDED_BY(mutex_);
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;

  // These members come last, because their threads use the other members.
  std::unique_ptr<CaddyProcess> caddy_;
  std::optional<Worker> worker_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<SnippetServer>> SnippetServer::Open(process::Folders folders,
                                                                   Ipv4Address dns_address) {
  auto server = std::make_unique<CaddySnippetServer>(dns_address);
  UC_RETURN_IF_ERROR(server->Init(folders));
  return server;
}

absl::Status SnippetServer::Remove(const process::Folders& folders) {
  return CaddyProcess::Remove(folders);
}

}  // namespace uc::caddy
