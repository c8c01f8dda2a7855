// Builds queue messages in the formats in which AWS sends them.
#pragma once

#include <string>

#include "tools/uc-aws/api/aws.h"
#include "tools/uc-aws/api/json.h"

namespace uc::aws {

inline Json Event(const std::string& source, const std::string& type, const Json& detail,
                  absl::Time time) {
  return {{"version", "0"},
          {"source", source},
          {"detail-type", type},
          {"time", absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone())},
          {"detail", detail}};
}

inline Json Direct(const LifecycleAction& action, const std::string& transition = kTerminating) {
  return {{"AutoScalingGroupName", action.group},
          {"LifecycleHookName", action.hook},
          {"EC2InstanceId", action.instance},
          {"LifecycleActionToken", action.token},
          {"LifecycleTransition", transition}};
}

inline Json Lifecycle(const Json& detail, absl::Time time) {
  const std::string verb = detail["LifecycleTransition"] == kLaunching ? "launch" : "terminate";
  return Event("aws.autoscaling", "EC2 Instance-" + verb + " Lifecycle Action", detail, time);
}

inline Json Spot(const std::string& instance, const std::string& action, absl::Time time) {
  return Event("aws.ec2", "EC2 Spot Instance Interruption Warning",
               {{"instance-id", instance}, {"instance-action", action}}, time);
}

inline Json Rebalance(const std::string& instance, absl::Time time) {
  return Event("aws.ec2", "EC2 Instance Rebalance Recommendation", {{"instance-id", instance}},
               time);
}

inline Json State(const std::string& instance, const std::string& state, absl::Time time) {
  return Event("aws.ec2", "EC2 Instance State-change Notification",
               {{"instance-id", instance}, {"state", state}}, time);
}

inline Json Health(const std::string& instance, const std::string& status, absl::Time start,
                   absl::Time time) {
  return Event(
      "aws.health", "AWS Health Event",
      {{"eventArn", "arn"},
       {"service", "EC2"},
       {"eventTypeCategory", "scheduledChange"},
       {"statusCode", status},
       {"startTime", absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT", start, absl::UTCTimeZone())},
       {"affectedEntities",
        Json::array({Json{{"entityValue", "vol-1"}}, Json{{"entityValue", instance}}})}},
      time);
}

inline Json BySns(const Json& message) {
  return {{"Type", "Notification"}, {"Message", message.dump()}};
}

}  // namespace uc::aws
