#include "tools/uc-aws/watch/watcher.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "base/crypto.h"
#include "base/log.h"
#include "base/status.h"
#include "base/threads.h"
#include "tools/uc-aws/api/json.h"

namespace uc::aws {
namespace {

constexpr absl::Duration kBusyTick = absl::Milliseconds(500);
constexpr absl::Duration kIdleTick = absl::Seconds(5);
// Messages beyond this limit stay in the queue, and are received again later.
constexpr size_t kMaxInFlight = 1000;

std::string WatcherName() {
  std::array<char, 256> host = {};
  gethostname(host.data(), host.size() - 1);
  return absl::StrCat(Excerpt(host.data()), "/", RandomId().substr(0, 8));
}

// Passes messages and wake-ups from the other threads to the thread that drives the Watcher.
// Thread-safe.
class Inbox {
 public:
  // Adds the messages, and blocks while the inbox is full.
  void Deliver(const std::vector<Message>& messages, const Cancellation& stopping) {
    do {
      const absl::MutexLock lock(&mutex_);
      if (messages_.size() >= kMaxInFlight) continue;
      messages_.insert(messages_.end(), messages.begin(), messages.end());
      woken_ = true;
      return;
    } while (stopping.Sleep(kBusyTick));
  }

  void Wake() {
    const absl::MutexLock lock(&mutex_);
    woken_ = true;
  }

  std::vector<Message> Await(absl::Duration timeout) {
    const absl::MutexLock lock(&mutex_);
    mutex_.AwaitWithTimeout(absl::Condition(&woken_), timeout);
    woken_ = false;
    return std::exchange(messages_, {});
  }

 private:
  absl::Mutex mutex_;
  std::vector<Message> messages_ ABSL_GUARDED_BY(mutex_);
  bool woken_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace

absl::Duration VisibilityTimeout(const Timing& timing) { return 2 * timing.takeover_after; }

void Watcher::Accept(const Message& message) {
  const absl::Time now = deps_.now();
  if (in_flight_.size() >= kMaxInFlight && !in_flight_.contains(message.id)) return;
  const auto [place, added] = in_flight_.try_emplace(message.id);
  InFlightMessage& in_flight = place->second;
  // Only the latest receipt is sure to delete the message.
  in_flight.receipt = message.receipt;
  in_flight.hide_again = now + VisibilityTimeout(deps_.timing) / 3;
  if (!added) return;
  in_flight.received = now;
  const absl::StatusOr<ParsedMessage> parsed = ParseMessage(message.body, now);
  if (!parsed.ok()) {
    deps_.warn(absl::StrCat("dropping the malformed message ", Excerpt(message.id), ": ",
                            parsed.status().message()));
  } else if (parsed->notices.empty()) {
    deps_.info("skipping " + parsed->skipped);
  } else {
    in_flight.unrecorded = parsed->notices;
    in_flight.broadcast = parsed->broadcast;
  }
}

absl::Duration Watcher::Tick() {
  const bool has_new_notices = std::ranges::any_of(
      in_flight_, [](const auto& in_flight) { return !in_flight.second.unrecorded.empty(); });
  const absl::Status refreshed = records_.Refresh(has_new_notices);
  if (refreshed.ok()) {
    for (auto& [id, in_flight] : in_flight_) RecordNotices(in_flight);
    records_.Reconcile();
  } else {
    deps_.warn(absl::StrCat("reading the cluster: ", refreshed.message()));
  }
  SendHeartbeats();
  for (auto in_flight = in_flight_.begin(); in_flight != in_flight_.end();)
    in_flight =
        DeleteOrKeepHidden(in_flight->second) ? in_flight_.erase(in_flight) : std::next(in_flight);
  return in_flight_.empty() && !records_.AnyRecordClaimed() ? kIdleTick : kBusyTick;
}

absl::StatusOr<bool> Watcher::IsOurs(const Notice& notice, bool broadcast) {
  const bool launch = notice.kind == Notice::Kind::kLaunch;
  // An instance that is being launched has a record before it has a machine.
  const Record* record = records_.FindRecord(notice.instance);
  const bool known =
      records_.FindMachine(notice.instance) != nullptr || (record != nullptr && !record->Closed());
  if (!launch && !known) return false;
  if (!notice.HasAction() || owner_.OwnsHook(notice.action.hook) || (!launch && !broadcast))
    return true;
  const absl::StatusOr<std::vector<Hook>> hooks = deps_.aws.ListHooks(notice.action.group);
  if (IsTransient(hooks.status()) ||
      (launch && !hooks.ok() && !absl::IsInvalidArgument(hooks.status())))
    return hooks.status();
  // If AWS refuses to list the hooks, a machine that is being terminated is still drained.
  bool our_group = false;
  bool others_hook = false;
  for (const Hook& hook : hooks.value_or(std::vector<Hook>())) {
    our_group |= owner_.OwnsHook(hook.name);
    others_hook |= hook.name == notice.action.hook;
  }
  // Someone else's hook, such as one that waits for a backup, is for its owner to complete.
  if (broadcast && others_hook && (our_group || !queue_.from_flag)) return false;
  return !launch || our_group;
}

void Watcher::RecordNotices(InFlightMessage& in_flight) {
  if (in_flight.unrecorded.empty() || deps_.now() < in_flight.backoff.until) return;
  for (const Notice& notice : std::exchange(in_flight.unrecorded, {})) {
    const std::string what = absl::StrCat("the ", KindName(notice.kind), " of ", notice.instance);
    const absl::StatusOr<bool> ours = IsOurs(notice, in_flight.broadcast);
    if (ours.ok() && !*ours) {
      deps_.info(
          absl::StrCat("skipping ", what,
                       notice.HasAction() ? " at the hook " + Excerpt(notice.action.hook) : "",
                       ": it is not this cluster's"));
    } else if (const absl::Status status = ours.ok() ? records_.Add(notice) : ours.status();
               !status.ok()) {
      in_flight.unrecorded.push_back(notice);
      if (absl::IsAborted(status)) continue;
      deps_.warn(absl::StrCat("recording ", what, ": ", status.message()));
      in_flight.backoff.Grow(deps_.now());
    } else if (notice.HasAction()) {
      in_flight.awaited.push_back(notice);
    }
  }
}

void Watcher::SendHeartbeats() {
  std::vector<Entry> waiting = records_.ClaimedPendingActions();
  // Notices that could not be recorded yet get heartbeats too. A cluster that cannot store a record
  // must not lose another machine.
  for (const auto& [id, in_flight] : in_flight_) {
    for (const Notice& notice : in_flight.unrecorded) {
      if (notice.HasAction() && (owner_.OwnsHook(notice.action.hook) ||
                                 records_.FindMachine(notice.instance) != nullptr)) {
        waiting.push_back({.notice = notice, .received = in_flight.received});
      }
    }
  }
  std::map<std::string, HeartbeatState> before = std::exchange(heartbeats_, {});
  for (const Entry& entry : waiting) {
    const std::string key = entry.notice.instance + entry.notice.id;
    SendHeartbeatIfDue(entry, heartbeats_.try_emplace(key, before[key]).first->second);
  }
}

void Watcher::SendHeartbeatIfDue(const Entry& entry, HeartbeatState& heartbeat) {
  const absl::Time now = deps_.now();
  const Timing& timing = deps_.timing;
  const LifecycleAction& action = entry.notice.action;
  if (now < heartbeat.next) return;
  heartbeat.next = absl::InfiniteFuture();
  if (now >= entry.received + timing.heartbeat_until) {
    deps_.warn(action.instance + ": no more heartbeats: --heartbeat-until has passed");
    return;
  }
  const absl::Status status = deps_.aws.Heartbeat(action);
  if (absl::IsInvalidArgument(status)) {
    deps_.warn(absl::StrCat(action.instance, ": no more heartbeats: ", status.message()));
    return;
  }
  heartbeat.next = now + timing.heartbeat_interval;
  if (status.ok()) {
    heartbeat.backoff = {};
  } else {
    deps_.warn(absl::StrCat(action.instance, ": ", status.message()));
    heartbeat.backoff.Grow(now);
    heartbeat.next = std::min(heartbeat.next, heartbeat.backoff.until);
  }
  if (heartbeat.hook_checked) return;
  const absl::StatusOr<std::vector<Hook>> hooks = deps_.aws.ListHooks(action.group);
  heartbeat.hook_checked = !IsTransient(hooks.status());
  for (const Hook& hook : hooks.value_or(std::vector<Hook>())) {
    if (hook.name != action.hook || timing.heartbeat_interval < hook.timeout) continue;
    deps_.warn(absl::StrCat("--heartbeat-interval is not below the timeout of the hook ",
                            Excerpt(hook.name), ", ", absl::FormatDuration(hook.timeout), ": ",
                            action.instance, " may not wait"));
  }
}

bool Watcher::DeleteOrKeepHidden(InFlightMessage& in_flight) {
  const absl::Time now = deps_.now();
  std::erase_if(in_flight.awaited, [&](const Notice& notice) {
    const Record* record = records_.FindRecord(notice.instance);
    const Entry* entry = record == nullptr ? nullptr : record->Find(notice.id);
    return entry == nullptr || !entry->Pending();
  });
  if (in_flight.unrecorded.empty() && in_flight.awaited.empty()) {
    if (now < in_flight.backoff.until) return false;
    const absl::Status status = deps_.aws.DeleteMessage(queue_.url, in_flight.receipt);
    if (!status.ok()) deps_.warn(std::string(status.message()));
    in_flight.backoff.Grow(now);
    // If the message is still in the queue, it arrives again and is recognised as a repeat.
    return !IsTransient(status);
  }
  if (now >= in_flight.hide_again) {
    const absl::Duration hide_for = VisibilityTimeout(deps_.timing);
    const absl::Status status = deps_.aws.HideMessage(queue_.url, in_flight.receipt, hide_for);
    // A refusal means that the message has expired, or that another reader has it. The record
    // remains either way.
    in_flight.hide_again =
        status.ok() || IsTransient(status) ? now + hide_for / 3 : absl::InfiniteFuture();
    if (!status.ok()) deps_.warn(std::string(status.message()));
  }
  return false;
}

void Watcher::Stop() {
  records_.Release();
  for (const auto& [id, in_flight] : std::exchange(in_flight_, {})) {
    if (IsTransient(deps_.aws.HideMessage(queue_.url, in_flight.receipt, absl::ZeroDuration())))
      return;
  }
}

void Watch(Aws& aws, Cluster& cluster, const Owner& owner, const WatchedQueue& queue,
           const Timing& timing, const Cancellation& stopping) {
  Inbox inbox;
  const Cancellation::Hook wake(stopping, [&] { inbox.Wake(); });
  TaskGroup tasks;
  tasks.Run([&](const Cancellation&) {
    for (RetryBackoff backoff; !stopping.cancelled();) {
      const absl::StatusOr<std::vector<Message>> messages =
          aws.Receive(queue.url, VisibilityTimeout(timing), stopping);
      if (messages.ok() && !messages->empty()) {
        inbox.Deliver(*messages, stopping);
        backoff = {};
      } else if (messages.ok()) {
        // Avoid a busy loop if the server does not wait for messages.
        stopping.Sleep(absl::Milliseconds(100));
        backoff = {};
      } else if (!stopping.cancelled()) {
        LogIfError("reading the queue", messages.status());
        backoff.Grow(absl::Now());
        stopping.Sleep(backoff.length);
      }
    }
  });
  const auto spawn = [&](const std::function<void()>& call) {
    tasks.Run([&inbox, call](const Cancellation&) {
      call();
      inbox.Wake();
    });
  };
  const std::string name = WatcherName();
  Watcher watcher(
      {.aws = aws,
       .cluster = cluster,
       .watcher_name = name,
       .timing = timing,
       .now = absl::Now,
       .spawn = spawn,
       .info = [](const std::string& line) { LogInfo(line); },
       // LogIfError suppresses repeated lines.
       .warn = [](const std::string& line) { LogIfError("watch", absl::UnknownError(line)); }},
      owner, queue);
  LogInfo("watching ", queue.url, " as ", name);
  for (absl::Duration delay; !stopping.cancelled();) {
    for (const Message& message : inbox.Await(delay)) watcher.Accept(message);
    if (!stopping.cancelled()) delay = watcher.Tick();
  }
  watcher.Stop();
}

}  // namespace uc::aws
