#include "machine/containers/streams/logs.h"

#include <map>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "base/threads.h"
#include "machine/containers/streams/access_log.h"
#include "machine/containers/streams/container_log.h"
#include "proto/convert.h"
#include "proto/stream_rules.h"
#include "re2/re2.h"

namespace uc::streams {
namespace {

// The container's timeout is the shorter, so that a machine gives up on a container before the
// machine itself is given up on.
constexpr LogTiming kContainerTiming = {.reorder_window = absl::Milliseconds(50),
                                        .silence_timeout = absl::Seconds(3)};
constexpr LogTiming kMachineTiming = {.reorder_window = absl::Milliseconds(150),
                                      .silence_timeout = absl::Seconds(4)};
constexpr absl::Duration kLogRetryDelay = absl::Seconds(1);
// Each log that is being read has a thread.
constexpr size_t kMaxRemovedLogs = 1000;
constexpr size_t kMaxPatternBytes = 1000;

// Returns the replicas and one-off containers that the request selects. An empty `machine_ids`
// means every machine.
std::vector<const v1::Replica*> SelectedReplicas(const store::ClusterView& view,
                                                 const v1::ReadLogsRequest& request,
                                                 const std::set<std::string>& machine_ids) {
  std::vector<const v1::Replica*> replicas;
  for (const auto* table : {&view.replicas, &view.one_offs}) {
    for (const auto& [id, row] : table->rows) {
      if ((machine_ids.empty() || machine_ids.contains(row.value.machine_id())) &&
          Selects(request, row.value)) {
        replicas.push_back(&row.value);
      }
    }
  }
  return replicas;
}

// Tells readers that their containers have started, ended or been removed. Each container has at
// most one Listener. Thread-safe.
class ContainerChanges {
 public:
  // Collects the changes to one container, for as long as it lives.
  class Listener {
   public:
    Listener(ContainerChanges& changes, const std::string& name) : changes_(changes), name_(name) {
      const absl::MutexLock lock(&changes_.mutex_);
      changes_.changed_[name_] = false;
    }
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    ~Listener() {
      const absl::MutexLock lock(&changes_.mutex_);
      changes_.changed_.erase(name_);
    }

    // Returns whether the container has changed since the last call, waiting up to a second for a
    // change.
    bool Await() {
      const absl::MutexLock lock(&changes_.mutex_);
      bool& changed = changes_.changed_[name_];
      changes_.mutex_.AwaitWithTimeout(absl::Condition(&changed), absl::Seconds(1));
      return std::exchange(changed, false);
    }

   private:
    ContainerChanges& changes_;
    const std::string name_;
  };

  // Reports a change to the container, or to all containers if the name is empty.
  void Notify(const std::string& name) {
    const absl::MutexLock lock(&mutex_);
    for (auto& [listener, changed] : changed_)
      changed = changed || name.empty() || name == listener;
  }

 private:
  absl::Mutex mutex_;
  std::map<std::string, bool> changed_ ABSL_GUARDED_BY(mutex_);
};

// Reads one replica's log into a feed, through all the runs of its container. It is used on one
// source's thread.
class ReplicaReader {
 public:
  ReplicaReader(const LocalLogDependencies& deps, const v1::ReadLogsRequest& request,
                const std::string& name, LogFeed& feed)
      : engine_(*deps.engine.streams()),
        archive_(deps.archive),
        log_(engine_, request, name),
        name_(name),
        feed_(feed) {
    const std::optional<LogArchive::Entry> kept = FindKept();
    const auto local = std::ranges::find(deps.replicas, name, &v1::Replica::name);
    deps.mirror.Read([&](const store::ClusterView& view) {
      const v1::Replica* found = view.replicas.Find(name);
      if (found == nullptr && (kept || local != deps.replicas.end())) log_.StartAtTail();
      const v1::Replica& replica = found != nullptr ? *found
                                   : kept           ? kept->replica
                                   : local != deps.replicas.end()
                                       ? *local
                                       : view.one_offs.Get(deps.machine_id + "/" + name);
      origin_.set_replica(name);
      origin_.set_project(replica.project());
      origin_.set_service(replica.service());
      origin_.set_slot(replica.slot());
      origin_.set_revision(replica.revision());
      origin_.set_role(replica.role());
      origin_.set_machine(view.MachineName(deps.machine_id));
    });
  }

  // Implements LogSources::read.
  bool Run(ContainerChanges& changes) {
    ContainerChanges::Listener change_listener(changes, name_);
    const Cancellation::Hook wake(feed_.following(), [&] { changes.Notify(name_); });
    std::optional<docker::RemovalHolds::Hold> hold;
    for (bool first = true; !feed_.reading().cancelled(); first = false) {
      if (!hold) hold.emplace(engine_.holds(), name_);
      const bool last = feed_.following().cancelled();
      const bool wanted = feed_.IsWanted();
      const absl::Time began = absl::Now();
      const absl::StatusOr<bool> running = ReadRun(/*follow=*/!first && !last);
      const bool gone =
          absl::IsNotFound(running.status()) || absl::IsFailedPrecondition(running.status());
      const bool failed = !running.ok() && !gone && !absl::IsCancelled(running.status());
      if (failed && !warned_) Warn(running.status());
      warned_ = failed;
      if (last || removed_ || absl::IsUnimplemented(running.status())) return false;
      feed_.MarkCaughtUp();
      // The engine can end a following read before the last lines, so the log is read once more
      // after the run has ended.
      if (running.value_or(false)) {
        if (!first) feed_.following().Sleep(began + absl::Milliseconds(50) - absl::Now());
        continue;
      }
      hold.reset();
      if (!wanted) return true;
      while (!change_listener.Await() && !failed && feed_.IsWanted()) {
      }
    }
    return false;
  }

  void Warn(const absl::Status& failure) {
    feed_.Warn(absl::StrCat("the log of ", name_, " on ", origin_.machine(),
                            " cannot be read: ", failure.message()));
  }

 private:
  // Reads the container's new lines, and returns whether the container was running.
  absl::StatusOr<bool> ReadRun(bool follow) {
    absl::StatusOr<docker::StreamTarget> container = engine_.InspectTarget(name_);
    if (const auto kept = container.ok() ? std::nullopt : FindKept()) {
      removed_ = true;
      log_.SwitchTo(*archive_);
      container = docker::StreamTarget{.terminal = kept->terminal};
    }
    if (log_.position().pending() && absl::IsNotFound(container.status())) {
      log_.StartAtBeginning();
      feed_.SetPosition(name_, log_.position());
    }
    UC_RETURN_IF_ERROR(container.status());
    if (log_.position().pending()) {
      UC_RETURN_IF_ERROR(log_.FindStart(container->terminal, feed_.reading()));
      feed_.SetPosition(name_, log_.position());
    }
    follow = follow && container->running;
    const auto push = [&](v1::LogLine line) {
      line.MergeFrom(origin_);
      return feed_.Push(std::move(line));
    };
    UC_RETURN_IF_ERROR(
        log_.Read(container->terminal, follow, push, follow ? feed_.following() : feed_.reading()));
    return container->running;
  }

  std::optional<LogArchive::Entry> FindKept() const {
    return archive_ == nullptr ? std::nullopt : archive_->Find(name_);
  }

  docker::EngineStreams& engine_;
  const LogArchive* const archive_;
  ContainerLog log_;
  const std::string name_;
  LogFeed& feed_;
  v1::LogLine origin_;
  bool warned_ = false;
  bool removed_ = false;
};

// Implements LogSources::read for one machine. `request` is a copy, whose cursor advances with the
// lines.
bool ReadMachine(const ReadMachineLogs& read_machine, const std::string& id,
                 const std::string& name, v1::ReadLogsRequest request, LogFeed& feed) {
  bool warned = false;
  const auto take = [&](const v1::LogBatch& batch) {
    if (std::exchange(warned, false)) feed.Warn("the logs on " + name + " are read again");
    Advance(*request.mutable_cursor(), batch);
    for (const auto& [replica, position] : batch.positions()) feed.SetPosition(replica, position);
    for (const std::string& warning : batch.warnings()) feed.Warn(warning);
    for (const v1::LogLine& line : batch.lines()) UC_RETURN_IF_ERROR(feed.Push(line));
    if (batch.caught_up() && !feed.following().cancelled()) feed.MarkCaughtUp();
    return absl::OkStatus();
  };
  while (true) {
    const absl::Status status = read_machine(id, request, take, feed.reading());
    if (status.ok() || feed.reading().cancelled()) return false;
    if (!feed.IsWanted()) return true;
    if (!std::exchange(warned, true))
      feed.Warn(absl::StrCat("the logs on ", name, " cannot be read: ", status.message()));
    feed.MarkCaughtUp();
    if (!feed.following().Sleep(kLogRetryDelay)) return false;
  }
}

absl::Status CheckLogsRequest(const v1::ReadLogsRequest& request) {
  if (request.selectors().empty()) return absl::InvalidArgumentError("no replica is selected");
  if (request.tail() > kMaxLogTail) {
    return absl::InvalidArgumentError(
        absl::StrCat("the tail may be at most ", kMaxLogTail, " lines, or all"));
  }
  if (request.has_until() && FromProto(request.until()) < FromProto(request.since()))
    return absl::InvalidArgumentError("`until` is before `since`");
  if (request.grep().size() > kMaxPatternBytes)
    return absl::InvalidArgumentError(
        absl::StrCat("a pattern has at most ", kMaxPatternBytes, " bytes"));
  if (const RE2 pattern(request.grep(), RE2::Quiet); !pattern.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("--grep takes a regular expression: ", pattern.error(),
                     "; put \\ before such a character"));
  }
  return absl::OkStatus();
}

absl::Status ReadLocalAccessLog(const LocalLogDependencies& deps,
                                const v1::ReadLogsRequest& request, const LogSink& send,
                                const Cancellation& cancellation) {
  v1::LogLine origin;
  origin.set_machine(deps.mirror.Read(
      [&](const store::ClusterView& view) { return view.MachineName(deps.machine_id); }));
  origin.set_replica("access." + origin.machine());
  const auto list = [&](const store::ClusterView&) { return std::set{origin.replica()}; };
  const auto read = [&](const std::string&, LogFeed& feed) {
    const absl::Status status = ReadAccessLog(deps.access_log, request, origin, feed);
    if (!status.ok() && !absl::IsCancelled(status))
      feed.Warn(absl::StrCat("the access log on ", origin.machine(),
                             " cannot be read: ", status.message()));
    return false;
  };
  return MergeLogs({.mirror = deps.mirror, .list = list, .read = read, .timing = kContainerTiming},
                   request, send, cancellation);
}

// Returns the names of the removed containers whose logs are to be read, and warns of any others.
absl::StatusOr<std::set<std::string>> SelectRemoved(const LocalLogDependencies& deps,
                                                    const v1::ReadLogsRequest& request,
                                                    const LogSink& send) {
  std::set<std::string> names;
  if (!request.removed() || deps.archive == nullptr) return names;
  // The earliest are taken, so that a later `since` reaches the rest.
  for (const auto& [removed_at, name] : deps.archive->Select(request)) {
    if (names.size() == kMaxRemovedLogs) {
      v1::LogBatch batch;
      batch.add_warnings(
          absl::StrCat("only ", kMaxRemovedLogs,
                       " removed containers of a machine are read at once; for the rest: --since ",
                       absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", removed_at, absl::UTCTimeZone())));
      UC_RETURN_IF_ERROR(send(batch));
      break;
    }
    names.insert(name);
  }
  for (const v1::Replica& replica : deps.replicas) {
    if (Selects(request, replica)) names.insert(replica.name());
  }
  return names;
}

// Returns the ids of the machines that may have a part of the logs.
std::set<std::string> MachinesWithLogs(const store::ClusterView& view,
                                       const v1::ReadLogsRequest& request,
                                       const std::set<std::string>& machine_ids) {
  std::set<std::string> ids;
  if (!request.has_access()) {
    for (const v1::Replica* replica : SelectedReplicas(view, request, machine_ids))
      ids.insert(replica->machine_id());
    if (!request.removed()) return ids;
  }
  for (const auto& [id, row] : view.machines.rows) {
    if ((machine_ids.empty() || machine_ids.contains(id)) &&
        row.value.membership() == v1::Machine::MEMBERSHIP_ACTIVE &&
        (row.value.ingress() || !request.has_access()))
      ids.insert(id);
  }
  return ids;
}

}  // namespace

absl::Status ReadLocalLogs(const LocalLogDependencies& deps, const v1::ReadLogsRequest& request,
                           const LogSink& send, const Cancellation& cancellation) {
  if (request.has_access()) return ReadLocalAccessLog(deps, request, send, cancellation);
  if (deps.engine.streams() == nullptr) return absl::UnimplementedError("its engine gives no logs");
  UC_ASSIGN_OR_RETURN(const std::set<std::string> removed, SelectRemoved(deps, request, send));
  ContainerChanges changes;
  absl::Time watched_until = absl::Now();
  const Worker watcher([&](const Cancellation& stopping) {
    if (!request.follow()) return absl::InfiniteDuration();
    const auto notify = [&](const std::string& name) { changes.Notify(name); };
    deps.engine.WatchContainers(deps.label, watched_until, absl::Minutes(1), notify, stopping)
        .IgnoreError();
    // Events can be lost, so every reader checks its container now and then.
    watched_until = absl::Now();
    changes.Notify("");
    return absl::Milliseconds(250);
  });
  const auto list = [&](const store::ClusterView& view) {
    std::set<std::string> names = removed;
    for (const v1::Replica* replica : SelectedReplicas(view, request, {deps.machine_id}))
      names.insert(replica->name());
    return names;
  };
  const auto read = [&](const std::string& name, LogFeed& feed) {
    ReplicaReader reader(deps, request, name, feed);
    if (const ConcurrencyLimit::Permit permit = deps.reader_limit.TryAcquire())
      return reader.Run(changes);
    reader.Warn(absl::ResourceExhaustedError(absl::StrCat(
        "the machine is at its limit of ", deps.reader_limit.limit(), " logs at once")));
    return false;
  };
  return MergeLogs({.mirror = deps.mirror, .list = list, .read = read, .timing = kContainerTiming},
                   request, send, cancellation);
}

absl::Status GatherLogs(store::Mirror& mirror, const ReadMachineLogs& read_machine,
                        v1::ReadLogsRequest request, const LogSink& send,
                        const Cancellation& cancellation) {
  UC_RETURN_IF_ERROR(CheckLogsRequest(request));
  std::set<std::string> machine_ids;
  v1::LogBatch opening;
  const auto open = [&](const store::ClusterView& view) -> absl::Status {
    for (const std::string& name : request.machines()) {
      UC_ASSIGN_OR_RETURN(const v1::Machine machine, store::FindMachine(view, name));
      machine_ids.insert(machine.id());
    }
    if (request.has_cursor() || request.has_access()) return absl::OkStatus();
    for (const v1::Replica* replica : SelectedReplicas(view, request, machine_ids))
      (*opening.mutable_positions())[replica->name()].set_pending(true);
    return absl::OkStatus();
  };
  UC_RETURN_IF_ERROR(mirror.Read(open));
  Advance(*request.mutable_cursor(), opening);
  UC_RETURN_IF_ERROR(send(opening));

  const auto list = [&](const store::ClusterView& view) {
    return MachinesWithLogs(view, request, machine_ids);
  };
  const auto read = [&](const std::string& id, LogFeed& feed) {
    const std::string name =
        mirror.Read([&](const store::ClusterView& view) { return view.MachineName(id); });
    return ReadMachine(read_machine, id, name, request, feed);
  };
  bool any_read = opening.positions().empty();
  bool any_failed = false;
  const auto track_and_send = [&](const v1::LogBatch& batch) {
    any_read = any_read || !batch.positions().empty() || !batch.lines().empty();
    any_failed = any_failed || !batch.warnings().empty();
    return send(batch);
  };
  UC_RETURN_IF_ERROR(
      MergeLogs({.mirror = mirror, .list = list, .read = read, .timing = kMachineTiming}, request,
                track_and_send, cancellation));
  return any_read || !any_failed ? absl::OkStatus()
                                 : absl::FailedPreconditionError("none of the logs can be read");
}

}  // namespace uc::streams
