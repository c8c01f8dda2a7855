#include "tools/uc-aws/api/aws.h"

#include <pugixml.hpp>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "tools/uc-aws/api/json.h"
#include "tools/uc-aws/api/transport.h"

namespace uc::aws {
namespace {

constexpr absl::Duration kCallTimeout = absl::Seconds(10);
constexpr absl::Duration kLongPoll = absl::Seconds(20);
constexpr size_t kMaxPages = 1000;

StringMap ToStringMap(const Json& object) {
  StringMap strings;
  for (const auto& item : object.items()) strings[item.key()] = Text(object, item.key());
  return strings;
}

Json TagList(const StringMap& tags) {
  Json list = Json::array();
  for (const auto& [key, value] : tags) list.push_back({{"Key", key}, {"Value", value}});
  return list;
}

// Calls `page` with an empty token, then with each token that it returns, until it returns an empty
// one.
absl::Status ReadPages(
    const std::function<absl::StatusOr<std::string>(const std::string& token)>& page) {
  std::set<std::string> seen;
  for (std::string token; seen.insert(token).second && seen.size() <= kMaxPages;) {
    UC_ASSIGN_OR_RETURN(token, page(token));
    if (token.empty()) return absl::OkStatus();
  }
  return absl::DataLossError("the pages of a list do not end");
}

StringMap Fields(const LifecycleAction& action) {
  StringMap fields = {{"AutoScalingGroupName", action.group},
                      {"LifecycleHookName", action.hook},
                      {"InstanceId", action.instance}};
  if (!action.token.empty()) fields["LifecycleActionToken"] = action.token;
  return fields;
}

// Implements Aws over HTTP. SQS and EventBridge speak JSON; Auto Scaling takes forms and answers in
// XML.
class HttpAws final : public Aws {
 public:
  explicit HttpAws(Transport& transport) : transport_(transport) {}

  absl::StatusOr<Queue> GetQueue(const std::string& name) override {
    UC_ASSIGN_OR_RETURN(const Json found, CallSqs("GetQueueUrl", {{"QueueName", name}}));
    const std::string url = Text(found, "QueueUrl");
    UC_ASSIGN_OR_RETURN(const Json attributes,
                        CallSqs("GetQueueAttributes",
                                {{"QueueUrl", url}, {"AttributeNames", Json::array({"All"})}}));
    UC_ASSIGN_OR_RETURN(const Json tags, CallSqs("ListQueueTags", {{"QueueUrl", url}}));
    return Queue{url, ToStringMap(Member(attributes, "Attributes")),
                 ToStringMap(Member(tags, "Tags"))};
  }

  absl::Status CreateQueue(const std::string& name, const StringMap& attributes,
                           const StringMap& tags) override {
    return CallSqs("CreateQueue", {{"QueueName", name}, {"Attributes", attributes}, {"tags", tags}})
        .status();
  }

  absl::Status SetQueueAttributes(const std::string& url, const StringMap& attributes) override {
    return CallSqs("SetQueueAttributes", {{"QueueUrl", url}, {"Attributes", attributes}}).status();
  }

  absl::Status TagQueue(const std::string& url, const StringMap& tags) override {
    return CallSqs("TagQueue", {{"QueueUrl", url}, {"Tags", tags}}).status();
  }

  absl::Status DeleteQueue(const std::string& url) override {
    return CallSqs("DeleteQueue", {{"QueueUrl", url}}).status();
  }

  absl::StatusOr<std::vector<Message>> Receive(const std::string& url, absl::Duration hide_for,
                                               const Cancellation& cancellation) override {
    UC_ASSIGN_OR_RETURN(
        const Json response,
        CallSqs("ReceiveMessage",
                {{"QueueUrl", url},
                 {"MaxNumberOfMessages", 10},
                 {"VisibilityTimeout", absl::ToInt64Seconds(hide_for)},
                 {"WaitTimeSeconds", absl::ToInt64Seconds(kLongPoll)}},
                {.timeout = kLongPoll + kCallTimeout, .cancellation = &cancellation}));
    std::vector<Message> messages;
    for (const Json& one : Items(response, "Messages"))
      messages.push_back({Text(one, "MessageId"), Text(one, "ReceiptHandle"), Text(one, "Body")});
    return messages;
  }

  absl::Status HideMessage(const std::string& url, const std::string& receipt,
                           absl::Duration from_now) override {
    return CallSqs("ChangeMessageVisibility",
                   {{"QueueUrl", url},
                    {"ReceiptHandle", receipt},
                    {"VisibilityTimeout", absl::ToInt64Seconds(from_now)}})
        .status();
  }

  absl::Status DeleteMessage(const std::string& url, const std::string& receipt) override {
    return CallSqs("DeleteMessage", {{"QueueUrl", url}, {"ReceiptHandle", receipt}}).status();
  }

  absl::StatusOr<std::vector<Rule>> ListRules(const std::string& prefix) override {
    UC_ASSIGN_OR_RETURN(const Json::array_t listed,
                        ListAllEventBridgePages("ListRules", {{"NamePrefix", prefix}}, "Rules"));
    std::vector<Rule> rules;
    for (const Json& one : listed) {
      Rule& rule = rules.emplace_back(Rule{.name = Text(one, "Name"),
                                           .arn = Text(one, "Arn"),
                                           .pattern = Text(one, "EventPattern"),
                                           .enabled = Text(one, "State") != "DISABLED"});
      UC_ASSIGN_OR_RETURN(const Json tags,
                          CallEventBridge("ListTagsForResource", {{"ResourceARN", rule.arn}}));
      for (const Json& tag : Items(tags, "Tags")) rule.tags[Text(tag, "Key")] = Text(tag, "Value");
      UC_ASSIGN_OR_RETURN(
          const Json::array_t targets,
          ListAllEventBridgePages("ListTargetsByRule", {{"Rule", rule.name}}, "Targets"));
      for (const Json& target : targets) {
        rule.targets[Text(target, "Id")] = {
            .arn = Text(target, "Arn"),
            .transforms_input = target.contains("Input") || target.contains("InputPath") ||
                                target.contains("InputTransformer")};
      }
    }
    return rules;
  }

  absl::Status PutRule(const std::string& name, const std::string& pattern,
                       const StringMap& tags) override {
    return CallEventBridge("PutRule", {{"Name", name},
                                       {"EventPattern", pattern},
                                       {"State", "ENABLED"},
                                       {"Tags", TagList(tags)}})
        .status();
  }

  absl::Status TagRule(const std::string& arn, const StringMap& tags) override {
    return CallEventBridge("TagResource", {{"ResourceARN", arn}, {"Tags", TagList(tags)}}).status();
  }

  absl::Status PutTarget(const std::string& rule, const std::string& id,
                         const std::string& arn) override {
    const Json target = {{"Id", id}, {"Arn", arn}};
    return ChangeTargets("PutTargets", {{"Rule", rule}, {"Targets", Json::array({target})}});
  }

  absl::Status RemoveTarget(const std::string& rule, const std::string& id) override {
    return ChangeTargets("RemoveTargets", {{"Rule", rule}, {"Ids", Json::array({id})}});
  }

  absl::Status DeleteRule(const std::string& name) override {
    return CallEventBridge("DeleteRule", {{"Name", name}}).status();
  }

  absl::StatusOr<std::vector<std::string>> ListGroups() override {
    std::vector<std::string> groups;
    UC_RETURN_IF_ERROR(ReadPages([&](const std::string& token) -> absl::StatusOr<std::string> {
      StringMap fields = {{"MaxRecords", "100"}};
      if (!token.empty()) fields["NextToken"] = token;
      pugi::xml_document document;
      UC_ASSIGN_OR_RETURN(const pugi::xml_node result,
                          Describe("DescribeAutoScalingGroups", fields, document));
      for (const pugi::xml_node one : result.child("AutoScalingGroups").children("member"))
        groups.emplace_back(one.child_value("AutoScalingGroupName"));
      return std::string(result.child_value("NextToken"));
    }));
    return groups;
  }

  absl::StatusOr<std::vector<Hook>> ListHooks(const std::string& group) override {
    pugi::xml_document document;
    UC_ASSIGN_OR_RETURN(
        const pugi::xml_node result,
        Describe("DescribeLifecycleHooks", {{"AutoScalingGroupName", group}}, document));
    std::vector<Hook> hooks;
    for (const pugi::xml_node one : result.child("LifecycleHooks").children("member")) {
      hooks.push_back({.group = group,
                       .name = one.child_value("LifecycleHookName"),
                       .transition = one.child_value("LifecycleTransition"),
                       .default_result = one.child_value("DefaultResult"),
                       .timeout = absl::Seconds(one.child("HeartbeatTimeout").text().as_int())});
    }
    return hooks;
  }

  absl::Status PutHook(const Hook& hook) override {
    return CallAutoScaling("PutLifecycleHook",
                           {{"AutoScalingGroupName", hook.group},
                            {"LifecycleHookName", hook.name},
                            {"LifecycleTransition", hook.transition},
                            {"DefaultResult", hook.default_result},
                            {"HeartbeatTimeout", absl::StrCat(absl::ToInt64Seconds(hook.timeout))}})
        .status();
  }

  absl::Status DeleteHook(const std::string& group, const std::string& name) override {
    return CallAutoScaling("DeleteLifecycleHook",
                           {{"AutoScalingGroupName", group}, {"LifecycleHookName", name}})
        .status();
  }

  absl::Status Heartbeat(const LifecycleAction& action) override {
    return CallAutoScaling("RecordLifecycleActionHeartbeat", Fields(action)).status();
  }

  absl::Status Complete(const LifecycleAction& action, const std::string& result) override {
    StringMap fields = Fields(action);
    fields["LifecycleActionResult"] = result;
    return CallAutoScaling("CompleteLifecycleAction", fields).status();
  }

 private:
  absl::StatusOr<Json> CallSqs(const std::string& call, const Json& body,
                               HttpRequest request = {.timeout = kCallTimeout}) {
    request.headers = {"Content-Type: application/x-amz-json-1.0",
                       "X-Amz-Target: AmazonSQS." + call};
    return Annotate(PostJson(kSqs, body, request), call);
  }

  absl::StatusOr<Json> CallEventBridge(const std::string& call, const Json& body) {
    const HttpRequest request = {
        .headers = {"Content-Type: application/x-amz-json-1.1", "X-Amz-Target: AWSEvents." + call},
        .timeout = kCallTimeout};
    return Annotate(PostJson(kEventBridge, body, request), call);
  }

  absl::StatusOr<Json> PostJson(const Service& service, const Json& json, HttpRequest request) {
    request.body = Dump(json);
    UC_ASSIGN_OR_RETURN(const std::string body, transport_.Post(service, request));
    Json response = ParseObject(body.empty() || body == "null" ? "{}" : body);
    if (response.is_null()) return absl::DataLossError("the answer is not a JSON object");
    return response;
  }

  absl::StatusOr<Json::array_t> ListAllEventBridgePages(const std::string& call, Json body,
                                                        const std::string& key) {
    Json::array_t all;
    UC_RETURN_IF_ERROR(ReadPages([&](const std::string& token) -> absl::StatusOr<std::string> {
      if (!token.empty()) body["NextToken"] = token;
      UC_ASSIGN_OR_RETURN(const Json page, CallEventBridge(call, body));
      for (const Json& item : Items(page, key)) all.push_back(item);
      return Text(page, "NextToken");
    }));
    return all;
  }

  // Calls PutTargets or RemoveTargets, which report failures in the body of a successful response.
  absl::Status ChangeTargets(const std::string& call, const Json& body) {
    UC_ASSIGN_OR_RETURN(const Json response, CallEventBridge(call, body));
    const Json& count = Member(response, "FailedEntryCount");
    if (count.is_null() || count == 0) return absl::OkStatus();
    return absl::FailedPreconditionError(
        absl::StrCat(call, ": ", Excerpt(Dump(Member(response, "FailedEntries")))));
  }

  absl::StatusOr<std::string> CallAutoScaling(const std::string& call, const StringMap& fields) {
    HttpRequest request = {.headers = {"Content-Type: application/x-www-form-urlencoded"},
                           .body = absl::StrCat("Action=", call, "&Version=2011-01-01"),
                           .timeout = kCallTimeout};
    for (const auto& [key, value] : fields)
      absl::StrAppend(&request.body, "&", key, "=", UrlEncode(value));
    return Annotate(transport_.Post(kAutoScaling, request), call);
  }

  // Makes an Auto Scaling call, parses the response into `document`, and returns its result
  // element.
  absl::StatusOr<pugi::xml_node> Describe(const std::string& call, const StringMap& fields,
                                          pugi::xml_document& document) {
    UC_ASSIGN_OR_RETURN(const std::string body, CallAutoScaling(call, fields));
    const bool whole = document.load_buffer(body.data(), body.size());
    const pugi::xml_node result = document.first_child().child((call + "Result").c_str());
    if (!whole || !result) return absl::DataLossError(call + ": the answer is not its XML");
    return result;
  }

  Transport& transport_;
};

}  // namespace

std::unique_ptr<Aws> MakeAws(Transport& transport) { return std::make_unique<HttpAws>(transport); }

}  // namespace uc::aws
