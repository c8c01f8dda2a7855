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
constexpr size_t kMaxHeld = 1000;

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
      if (messages_.size() >= kMaxHeld) continue;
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

absl::Duration HideFor(const Timing& timing) { return 2 * timing.takeover_after; }

void Watcher::Accept(const Message& message) {
  const absl::Time now = world_.now();
  if (held_.size() >= kMaxHeld && !held_.contains(message.id)) return;
  const auto [place, added] = held_.try_emplace(message.id);
  Held& held = place->second;
  // Only the latest receipt is sure to delete the message.
  held.receipt = message.receipt;
  held.hide_again = now + HideFor(world_.timing) / 3;
  if (!added) return;
  held.received = now;
  const absl::StatusOr<Reading> reading = ReadMessage(message.body, now);
  if (!reading.ok()) {
    world_.warn(absl::StrCat("dropping the malformed message ", Excerpt(message.id), ": ",
                             reading.status().message()));
  } else if (reading->notices.empty()) {
    world_.info("skipping " + reading->skipped);
  } else {
    held.unrecorded = reading->notices;
    held.broadcast = reading->broadcast;
  }
}

absl::Duration Watcher::Tick() {
  const bool news = std::any_of(held_.begin(), held_.end(),
                                [](const auto& held) { return !held.second.unrecorded.empty(); });
  const absl::Status refreshed = cases_.Refresh(news);
  if (refreshed.ok()) {
    for (auto& [id, held] : held_) RecordNotices(held);
    cases_.Advance();
  } else {
    world_.warn(absl::StrCat("reading the cluster: ", refreshed.message()));
  }
  SendHeartbeats();
  for (auto held = held_.begin(); held != held_.end();)
    held = Tend(held->second) ? held_.erase(held) : std::next(held);
  return held_.empty() && !cases_.AnyAtWork() ? kIdleTick : kBusyTick;
}

absl::StatusOr<bool> Watcher::IsOurs(const Notice& notice, bool broadcast) {
  const bool launch = notice.kind == Notice::Kind::kLaunch;
  // An instance that is being launched has a record before it has a machine.
  const Record* record = cases_.FindRecord(notice.instance);
  const bool known =
      cases_.FindMachine(notice.instance) != nullptr || (record != nullptr && !record->Closed());
  if (!launch && !known) return false;
  if (!notice.HasAction() || owner_.OwnsHook(notice.action.hook) || (!launch && !broadcast))
    return true;
  const absl::StatusOr<std::vector<Hook>> hooks = world_.aws.ListHooks(notice.action.group);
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
  if (broadcast && others_hook && (our_group || !queue_.given)) return false;
  return !launch || our_group;
}

void Watcher::RecordNotices(Held& held) {
  if (held.unrecorded.empty() || world_.now() < held.pause.until) return;
  for (const Notice& notice : std::exchange(held.unrecorded, {})) {
    const std::string what = absl::StrCat("the ", KindName(notice.kind), " of ", notice.instance);
    const absl::StatusOr<bool> ours = IsOurs(notice, held.broadcast);
    if (ours.ok() && !*ours) {
      world_.info(
          absl::StrCat("skipping ", what,
                       notice.HasAction() ? " at the hook " + Excerpt(notice.action.hook) : "",
                       ": it is not this cluster's"));
    } else if (const absl::Status status = ours.ok() ? cases_.Add(notice) : ours.status();
               !status.ok()) {
      held.unrecorded.push_back(notice);
      if (absl::IsAborted(status)) continue;
      world_.warn(absl::StrCat("recording ", what, ": ", status.message()));
      held.pause.Grow(world_.now());
    } else if (notice.HasAction()) {
      held.awaited.push_back(notice);
    }
  }
}

void Watcher::SendHeartbeats() {
  std::vector<Entry> waiting = cases_.OwnPending();
  // Notices that could not be recorded yet get heartbeats too. A cluster that cannot store a record
  // must not lose another machine.
  for (const auto& [id, held] : held_) {
    for (const Notice& notice : held.unrecorded) {
      if (notice.HasAction() &&
          (owner_.OwnsHook(notice.action.hook) || cases_.FindMachine(notice.instance) != nullptr)) {
        waiting.push_back({.notice = notice, .received = held.received});
      }
    }
  }
  std::map<std::string, Pulse> before = std::exchange(pulses_, {});
  for (const Entry& entry : waiting) {
    const std::string key = entry.notice.instance + entry.notice.id;
    Beat(entry, pulses_.try_emplace(key, before[key]).first->second);
  }
}

void Watcher::Beat(const Entry& entry, Pulse& pulse) {
  const absl::Time now = world_.now();
  const Timing& timing = world_.timing;
  const LifecycleAction& action = entry.notice.action;
  if (now < pulse.next) return;
  pulse.next = absl::InfiniteFuture();
  if (now >= entry.received + timing.heartbeat_until) {
    world_.warn(action.instance + ": no more heartbeats: --heartbeat-until has passed");
    return;
  }
  const absl::Status status = world_.aws.Heartbeat(action);
  if (absl::IsInvalidArgument(status)) {
    world_.warn(absl::StrCat(action.instance, ": no more heartbeats: ", status.message()));
    return;
  }
  pulse.next = now + timing.heartbeat_interval;
  if (status.ok()) {
    pulse.pause = {};
  } else {
    world_.warn(absl::StrCat(action.instance, ": ", status.message()));
    pulse.pause.Grow(now);
    pulse.next = std::min(pulse.next, pulse.pause.until);
  }
  if (pulse.hook_checked) return;
  const absl::StatusOr<std::vector<Hook>> hooks = world_.aws.ListHooks(action.group);
  pulse.hook_checked = !IsTransient(hooks.status());
  for (const Hook& hook : hooks.value_or(std::vector<Hook>())) {
    if (hook.name != action.hook || timing.heartbeat_interval < hook.timeout) continue;
    world_.warn(absl::StrCat("--heartbeat-interval is not below the timeout of the hook ",
                             Excerpt(hook.name), ", ", absl::FormatDuration(hook.timeout), ": ",
                             action.instance, " may not wait"));
  }
}

bool Watcher::Tend(Held& held) {
  const absl::Time now = world_.now();
  std::erase_if(held.awaited, [&](const Notice& notice) {
    const Record* record = cases_.FindRecord(notice.instance);
    const Entry* entry = record == nullptr ? nullptr : record->Find(notice.id);
    return entry == nullptr || !entry->Pending();
  });
  if (held.unrecorded.empty() && held.awaited.empty()) {
    if (now < held.pause.until) return false;
    const absl::Status status = world_.aws.DeleteMessage(queue_.url, held.receipt);
    if (!status.ok()) world_.warn(std::string(status.message()));
    held.pause.Grow(now);
    // If the message is still in the queue, it arrives again and is recognised as a repeat.
    return !IsTransient(status);
  }
  if (now >= held.hide_again) {
    const absl::Duration hide_for = HideFor(world_.timing);
    const absl::Status status = world_.aws.HideMessage(queue_.url, held.receipt, hide_for);
    // A refusal means that the message has expired, or that another reader has it. The record
    // remains either way.
    held.hide_again =
        status.ok() || IsTransient(status) ? now + hide_for / 3 : absl::InfiniteFuture();
    if (!status.ok()) world_.warn(std::string(status.message()));
  }
  return false;
}

void Watcher::Stop() {
  cases_.Release();
  for (const auto& [id, held] : std::exchange(held_, {})) {
    if (IsTransient(world_.aws.HideMessage(queue_.url, held.receipt, absl::ZeroDuration()))) return;
  }
}

void Watch(Aws& aws, Cluster& cluster, const Owner& owner, const Source& queue,
           const Timing& timing, const Cancellation& stopping) {
  Inbox inbox;
  const Cancellation::Hook wake(stopping, [&] { inbox.Wake(); });
  TaskGroup tasks;
  tasks.Run([&](const Cancellation&) {
    for (Pause pause; !stopping.cancelled();) {
      const absl::StatusOr<std::vector<Message>> messages =
          aws.Receive(queue.url, HideFor(timing), stopping);
      if (messages.ok() && !messages->empty()) {
        inbox.Deliver(*messages, stopping);
        pause = {};
      } else if (messages.ok()) {
        // Avoid a busy loop if the server does not wait for messages.
        stopping.Sleep(absl::Milliseconds(100));
        pause = {};
      } else if (!stopping.cancelled()) {
        LogIfError("reading the queue", messages.status());
        pause.Grow(absl::Now());
        stopping.Sleep(pause.length);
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
       .watcher = name,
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
