#include "tools/uc-aws/commands.h"

#include <algorithm>
#include <istream>
#include <ostream>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/log.h"
#include "base/status.h"
#include "client/client.h"
#include "tools/uc-aws/api/json.h"
#include "tools/uc-aws/api/transport.h"
#include "tools/uc-aws/resources/apply.h"
#include "tools/uc-aws/watch/watcher.h"

namespace uc::aws {
namespace {

// Fills in the cluster's name in AWS, which by default is the context's. If `connect` is true, also
// returns the cluster to connect to.
absl::StatusOr<Target> ChooseCluster(Arguments& arguments, bool connect) {
  std::string& name = arguments.resources.owner.name;
  if (!connect && !name.empty()) return Target();
  absl::StatusOr<Target> chosen = ChooseTarget(arguments.settings);
  if (!chosen.ok() && arguments.command != "watch") {
    const char* id = arguments.command == "policy" ? "" : " --cluster-id ID";
    return absl::Status(
        chosen.status().code(),
        absl::StrCat(chosen.status().message(), "; or, to ask no machine, --cluster NAME", id));
  }
  UC_ASSIGN_OR_RETURN(Target target, chosen);
  // A watcher needs the name only to find its queue.
  if (!name.empty() || !arguments.queue_url.empty()) return target;
  if (target.context.empty())
    return absl::InvalidArgumentError("with no context, name the cluster with --cluster NAME");
  name = target.context;
  UC_RETURN_IF_ERROR(Annotate(ValidateClusterName(name), "pass --cluster in the context's place"));
  return target;
}

absl::StatusOr<std::string> ClusterId(Client& client, const Cancellation& stopping) {
  UC_ASSIGN_OR_RETURN(const v1::GetClusterResponse cluster, client.GetCluster(stopping));
  return cluster.settings().id();
}

absl::Status Confirm(const Arguments& arguments, const Console& console) {
  bool yes = arguments.yes;
  const std::string setting = SettingFromEnvironment(console.environment, "AUTO_CONFIRM");
  if (!yes && !setting.empty() && !absl::SimpleAtob(setting, &yes))
    return absl::InvalidArgumentError("UC_AUTO_CONFIRM must be true or false");
  if (yes) return absl::OkStatus();
  if (!console.in_is_terminal) {
    return absl::FailedPreconditionError(
        "nothing was changed, because there is no terminal to confirm at; pass -y to go ahead");
  }
  console.err << "This deletes resources. Go ahead? [y/N] " << std::flush;
  std::string answer;
  std::getline(console.in, answer);
  answer = absl::AsciiStrToLower(absl::StripAsciiWhitespace(answer));
  if (answer == "y" || answer == "yes") return absl::OkStatus();
  return absl::CancelledError("not confirmed; nothing was changed");
}

void Print(const Changes& changes, const Arguments& arguments, const Console& console) {
  for (const std::string& warning : changes.warnings) console.err << "Warning: " << warning << "\n";
  if (!arguments.json) {
    for (const Change& change : changes.steps) console.out << change.ToString() << "\n";
    console.out << (changes.steps.empty() ? "No changes.\n" : "") << std::flush;
    return;
  }
  Json json = {{"cluster", arguments.resources.owner.name},
               {"cluster_id", arguments.resources.owner.id},
               {"changes", Json::array()},
               {"warnings", changes.warnings}};
  for (const Change& change : changes.steps) {
    json["changes"].push_back({{"action", change.ActionName()},
                               {"resource", change.ResourceName()},
                               {"name", change.name},
                               {"group", change.group},
                               {"drift", change.drift}});
  }
  console.out << Dump(json, 2) << std::endl;
}

// Runs `plan`, `apply` or `destroy`.
absl::StatusOr<ExitCode> Reconcile(Aws& aws, const Arguments& arguments, const Console& console) {
  const ResourceOptions& options = arguments.resources;
  UC_ASSIGN_OR_RETURN(const ObservedResources observed, Observe(aws, options.owner));
  UC_ASSIGN_OR_RETURN(const Changes changes, arguments.command == "destroy"
                                                 ? PlanDestroy(options.owner, observed)
                                                 : PlanApply(options, observed));
  Print(changes, arguments, console);
  if (arguments.command == "plan" || changes.steps.empty()) return kDone;
  // Deleting a hook releases the instances that wait at it, and forgetting one --group is enough to
  // delete a hook.
  const auto needs_confirmation = [&](const Change& change) {
    return change.action == Change::Action::kDelete &&
           (change.resource == Change::Resource::kHook || arguments.command == "destroy");
  };
  if (std::ranges::any_of(changes.steps, needs_confirmation))
    UC_RETURN_IF_ERROR(Confirm(arguments, console));
  size_t made = 0;
  const absl::Status status = MakeChanges(aws, options, observed, changes, [&](auto&) { ++made; });
  if (!status.ok()) console.err << "Error: " << status.message() << "\n";
  console.err << "Made " << made << " of " << changes.steps.size() << " changes."
              << (status.ok() ? "\n" : " Run this again for the rest.\n");
  return status.ok() ? kDone : kUnfinished;
}

// Repeats `call` while its error is transient. A watcher starts at boot, perhaps before the network
// or its daemon is up.
absl::StatusOr<std::string> RetryWhileTransient(
    const std::function<absl::StatusOr<std::string>()>& call, const Cancellation& stopping) {
  for (RetryBackoff backoff;;) {
    absl::StatusOr<std::string> result = call();
    if (!IsTransient(result.status())) return result;
    LogIfError("starting", result.status());
    backoff.Grow(absl::Now());
    if (!stopping.Sleep(backoff.length)) return absl::CancelledError("interrupted");
  }
}

absl::StatusOr<std::string> FindQueue(Aws& aws, const Owner& owner) {
  const std::string name = QueueName(owner.name);
  const absl::StatusOr<Queue> queue = aws.GetQueue(name);
  if (absl::IsNotFound(queue.status()))
    return absl::NotFoundError("the region has no queue " + name + "; make it with uc-aws apply");
  UC_RETURN_IF_ERROR(queue.status());
  UC_RETURN_IF_ERROR(RequireOwned(owner, "queue " + name, queue->tags));
  return queue->url;
}

absl::StatusOr<ExitCode> RunWatch(Aws& aws, Client& client, Arguments& arguments,
                                  const Cancellation& stopping) {
  Owner& owner = arguments.resources.owner;
  if (arguments.timing.heartbeat_interval >= kHookTimeout) {
    LogWarning("--heartbeat-interval is not below the hooks' timeout of ",
               absl::ToInt64Seconds(kHookTimeout), "s: an instance may not wait for its drain");
  }
  UC_ASSIGN_OR_RETURN(owner.id,
                      RetryWhileTransient([&] { return ClusterId(client, stopping); }, stopping));
  WatchedQueue source = {.url = arguments.queue_url, .from_flag = !arguments.queue_url.empty()};
  if (!source.from_flag) {
    UC_ASSIGN_OR_RETURN(source.url,
                        RetryWhileTransient([&] { return FindQueue(aws, owner); }, stopping));
  }
  Watch(aws, *MakeCluster(client), owner, source, arguments.timing, stopping);
  return kDone;
}

absl::StatusOr<ExitCode> Dispatch(Arguments& arguments, const Console& console,
                                  const Cancellation& stopping) {
  Owner& owner = arguments.resources.owner;
  const bool watch = arguments.command == "watch";
  const bool policy = arguments.command == "policy";
  UC_ASSIGN_OR_RETURN(const Target target, ChooseCluster(arguments, !policy && owner.id.empty()));
  UC_ASSIGN_OR_RETURN(const Config config, LoadConfig(console.environment, arguments.profile));
  UC_ASSIGN_OR_RETURN(const std::string region, FindRegion(arguments.region, config, SendHttp));
  if (policy) {
    console.out << IamPolicy({.cluster = owner.name,
                              .region = region,
                              .account = arguments.account.empty() ? "*" : arguments.account,
                              .groups = arguments.resources.groups,
                              .apply = arguments.policy_for != "watch",
                              .watch = arguments.policy_for != "apply"})
                << "\n";
    return kDone;
  }
  for (const Service& service : {kSqs, kEventBridge, kAutoScaling})
    UC_RETURN_IF_ERROR(EndpointOf(config, service, region).status());
  // The watcher gets no retries here, because it retries by itself and does other work in between.
  Transport transport(
      {.config = config, .region = region, .retry = watch ? nullptr : RetryWithBackoff},
      [&]() -> absl::StatusOr<Credentials> {
        UC_ASSIGN_OR_RETURN(const Config current,
                            LoadConfig(console.environment, arguments.profile));
        return FindCredentials(current, SendHttp);
      });
  const std::unique_ptr<Aws> aws = MakeAws(transport);
  Client client({.connections = target.connections, .on_warning = [&](const std::string& line) {
                   watch ? LogWarning(line) : void(console.err << "Warning: " << line << "\n");
                 }});
  if (watch) return RunWatch(*aws, client, arguments, stopping);
  if (owner.id.empty()) {
    UC_ASSIGN_OR_RETURN(owner.id, Annotate(ClusterId(client, stopping),
                                           "reading the cluster's id (or pass --cluster-id)"));
  }
  return Reconcile(*aws, arguments, console);
}

}  // namespace

ExitCode Run(Arguments arguments, const Console& console, const Cancellation& stopping) {
  arguments.settings = WithEnvironment(arguments.settings, console.environment);
  const absl::StatusOr<ExitCode> code = Dispatch(arguments, console, stopping);
  if (stopping.cancelled()) return kDone;
  if (!code.ok()) console.err << "Error: " << code.status().message() << "\n";
  if (console.out.flush()) return code.value_or(kFailed);
  console.err << "Error: could not write all of the output\n";
  return kFailed;
}

}  // namespace uc::aws
