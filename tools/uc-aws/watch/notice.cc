#include "tools/uc-aws/watch/notice.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "base/status.h"
#include "tools/uc-aws/api/json.h"

namespace uc::aws {
namespace {

using enum Notice::Kind;

// This is SQS's own limit.
constexpr size_t kMaxMessageBytes = 1 << 20;
constexpr size_t kMaxNameBytes = 255;
constexpr absl::Duration kSpotWarning = absl::Minutes(2);
constexpr char kTest[] = "autoscaling:TEST_NOTIFICATION";

constexpr std::array kKindNames = {"termination",
                                   "launch",
                                   "spot interruption",
                                   "rebalance recommendation",
                                   "scheduled change",
                                   "end of a scheduled change",
                                   "stop",
                                   "shutdown",
                                   "end of the instance",
                                   "start"};

std::string Digest(const std::string& text) { return Sha256Hex(text).substr(0, 24); }

bool IsInstanceId(const std::string& id) {
  return absl::StartsWith(id, "i-") && id.size() > 2 && id.size() <= 64 &&
         std::ranges::all_of(id, [](char c) { return absl::ascii_isalnum(c) || c == '-'; });
}

absl::Status Malformed(const std::string& key) {
  return absl::InvalidArgumentError(key + " is missing or malformed");
}

// Returns the time under `key`, or `otherwise` if it cannot be parsed. A drain must not depend on
// how a date is spelt.
absl::Time TimeAt(const Json& object, const std::string& key, absl::Time otherwise) {
  absl::Time time;
  for (const char* format : {absl::RFC3339_full, "%a, %d %b %Y %H:%M:%S GMT"}) {
    if (absl::ParseTime(format, Text(object, key), &time, nullptr) && time > absl::UnixEpoch() &&
        time < absl::FromUnixSeconds(int64_t{1} << 33)) {
      return time;
    }
  }
  return otherwise;
}

absl::StatusOr<ParsedMessage> ReadAction(const Json& detail, Notice notice, bool broadcast) {
  const std::string transition = Text(detail, "LifecycleTransition");
  if (transition == kTest || Text(detail, "Event") == kTest)
    return ParsedMessage{.skipped = "a test notification"};
  if (transition != kTerminating && transition != kLaunching)
    return Malformed("LifecycleTransition");
  notice.kind = transition == kLaunching ? kLaunch : kTerminate;
  notice.permanent = notice.kind == kTerminate && Text(detail, "Destination") != "WarmPool";
  notice.instance = Text(detail, "EC2InstanceId");
  if (!IsInstanceId(notice.instance)) return Malformed("EC2InstanceId");
  notice.action = {Text(detail, "AutoScalingGroupName"), Text(detail, "LifecycleHookName"),
                   notice.instance, Text(detail, "LifecycleActionToken")};
  const LifecycleAction& action = notice.action;
  const auto fits = [](const std::string& text) {
    return text.size() <= kMaxNameBytes && std::ranges::none_of(text, absl::ascii_iscntrl);
  };
  if (action.group.empty() || !fits(action.group)) return Malformed("AutoScalingGroupName");
  if (action.hook.empty() || !fits(action.hook)) return Malformed("LifecycleHookName");
  if (!fits(action.token)) return Malformed("LifecycleActionToken");
  // One action may arrive both from EventBridge and from its hook, and must get the same id both
  // times.
  if (!action.token.empty()) notice.id = Digest(transition + action.hook + action.token);
  return ParsedMessage{.notices = {notice}, .broadcast = broadcast};
}

absl::StatusOr<ParsedMessage> ReadEc2(const std::string& type, const Json& detail, Notice notice) {
  if (type == "EC2 Spot Instance Interruption Warning") {
    const std::string action = Text(detail, "instance-action");
    notice.kind = action == "hibernate" ? kStopping : kSpot;
    notice.due = notice.until =
        notice.time + (notice.kind == kSpot ? kSpotWarning : absl::Seconds(0));
    notice.permanent = action == "terminate";
  } else if (type == "EC2 Instance Rebalance Recommendation") {
    notice.kind = kRebalance;
  } else if (type == "EC2 Instance State-change Notification") {
    const std::map<std::string, Notice::Kind> kinds = {{"stopping", kStopping},
                                                       {"stopped", kStopping},
                                                       {"shutting-down", kShuttingDown},
                                                       {"terminated", kTerminated},
                                                       {"running", kRunning}};
    const std::string state = Text(detail, "state");
    if (state.empty()) return Malformed("state");
    if (!kinds.contains(state)) return ParsedMessage{.skipped = "an instance is " + Excerpt(state)};
    notice.kind = kinds.at(state);
    notice.due = notice.time;
    notice.permanent = notice.kind == kShuttingDown || notice.kind == kTerminated;
  } else {
    return ParsedMessage{.skipped = "an event of the type " + Excerpt(type)};
  }
  notice.instance = Text(detail, "instance-id");
  if (!IsInstanceId(notice.instance)) return Malformed("instance-id");
  return ParsedMessage{.notices = {notice}};
}

ParsedMessage ReadHealth(const Json& event, Notice notice) {
  const Json& detail = Member(event, "detail");
  if (Text(detail, "service") != "EC2" || Text(detail, "eventTypeCategory") != "scheduledChange")
    return {.skipped = "a health event that is no scheduled change of EC2"};
  notice.topic = Digest(Text(detail, "eventArn"));
  notice.due = TimeAt(detail, "startTime", notice.time);
  notice.until = TimeAt(detail, "endTime", notice.due);
  // Either `affectedEntities` or `resources` may be missing.
  Json::array_t entities = Items(detail, "affectedEntities");
  if (entities.empty()) {
    for (const Json& name : Items(event, "resources")) entities.push_back({{"entityValue", name}});
  }
  ParsedMessage parsed;
  for (const Json& entity : entities) {
    const std::string value = Text(entity, "entityValue");
    // The value is an instance id, or an ARN that ends in one.
    notice.instance = value.substr(value.rfind('/') + 1);
    const bool over =
        Text(detail, "statusCode") == "closed" || Text(entity, "status") == "RESOLVED";
    notice.kind = over ? kUnscheduled : kScheduled;
    if (IsInstanceId(notice.instance)) parsed.notices.push_back(notice);
  }
  if (parsed.notices.empty()) parsed.skipped = "a scheduled change that names no instance";
  return parsed;
}

}  // namespace

std::string KindName(Notice::Kind kind) { return kKindNames.at(static_cast<size_t>(kind)); }

absl::StatusOr<Notice::Kind> ParseKind(const std::string& name) {
  const auto* found = std::ranges::find(kKindNames, name);
  if (found == kKindNames.end()) return absl::InvalidArgumentError("no kind " + Excerpt(name));
  return static_cast<Notice::Kind>(found - kKindNames.begin());
}

absl::StatusOr<ParsedMessage> ParseMessage(const std::string& body, absl::Time now) {
  if (body.size() > kMaxMessageBytes) return absl::InvalidArgumentError("it is over 1 MiB");
  Json event = ParseObject(body);
  if (Member(event, "Message").is_string() && !event.contains("source")) {
    if (absl::EndsWith(Text(event, "Type"), "Confirmation"))
      return ParsedMessage{.skipped = "SNS's confirmation of a subscription"};
    event = ParseObject(Text(event, "Message"));
  }
  if (event.is_null()) {
    return absl::InvalidArgumentError(
        absl::StrCat("it is not a JSON object of at most ", kMaxJsonDepth, " levels"));
  }
  Notice notice = {.id = Digest(Dump(event))};
  notice.time = notice.until = TimeAt(event, event.contains("time") ? "time" : "Time", now);
  if (event.contains("LifecycleTransition") || Text(event, "Event") == kTest)
    return ReadAction(event, notice, /*broadcast=*/false);
  if (const std::string name = Text(event, "Event"); !name.empty())
    return ParsedMessage{.skipped = "a notification of " + Excerpt(name)};

  const std::string source = Text(event, "source");
  const std::string type = Text(event, "detail-type");
  const Json& detail = Member(event, "detail");
  if (source.empty()) return Malformed("source");
  if (!detail.is_object()) return Malformed("detail");
  if (source == "aws.autoscaling" &&
      (absl::EndsWith(type, "Lifecycle Action") || detail.contains("LifecycleTransition"))) {
    return ReadAction(detail, notice, /*broadcast=*/true);
  }
  if (source == "aws.ec2") return ReadEc2(type, detail, notice);
  if (source == "aws.health") return ReadHealth(event, notice);
  return ParsedMessage{.skipped = Excerpt(absl::StrCat("an event of ", source, ": ", type))};
}

}  // namespace uc::aws
