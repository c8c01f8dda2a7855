#include "client/deploy/cluster_images.h"

#include <utility>

#include "base/exponential_backoff.h"
#include "base/status.h"
#include "base/threads.h"
#include "client/logins.h"
#include "client/transport/calls.h"
#include "proto/convert.h"
#include "resolver/notice.h"
#include "uc/v1/cluster.grpc.pb.h"

namespace uc {
namespace {

// These retries of a lookup that a registry has refused with 429 take half a minute.
constexpr int kRateLimitRetries = 4;
constexpr size_t kMaxTriesAtOnce = 16;

}  // namespace

absl::Status ClusterImages::Ask(const v1::BroadcastRequest& request, const OnReply& on_reply) {
  ExponentialBackoff backoff(absl::Seconds(2), absl::InfiniteDuration());
  for (int retries = 0;; ++retries) {
    bool limited = false;
    bool answered = false;
    UC_RETURN_IF_ERROR(AskOnce(request, [&](const v1::MachineReply& reply) {
      answered = answered || reply.has_payload();
      limited = limited || absl::IsResourceExhausted(FromProto(reply.status()));
      return on_reply(reply);
    }));
    if (answered || !limited || retries == kRateLimitRetries ||
        !request.query().has_inspect_remote_image())
      return absl::OkStatus();
    if (!cancellation_.Sleep(backoff.Next())) return absl::CancelledError("interrupted");
  }
}

absl::Status ClusterImages::AskOnce(const v1::BroadcastRequest& request, const OnReply& on_reply) {
  bool refused = false;
  bool answered = false;
  const auto note = [&](const v1::MachineReply& reply) {
    answered = answered || reply.has_payload();
    refused = refused || !IsTransient(FromProto(reply.status()));
    return on_reply(reply);
  };
  UC_RETURN_IF_ERROR(client_.Broadcast(request, note, cancellation_));
  if (answered || !refused || !request.query().has_inspect_remote_image()) return absl::OkStatus();
  if (const auto reply = AskWithLogin(request.query().inspect_remote_image().image())) {
    on_reply(*reply);
  }
  return cancellation_.cancelled() ? absl::CancelledError("interrupted") : absl::OkStatus();
}

std::optional<v1::MachineReply> ClusterImages::AskWithLogin(const std::string& image) {
  const absl::StatusOr<ImageReference> reference = ImageReference::Parse(image);
  if (!reference.ok()) return std::nullopt;
  absl::StatusOr<std::optional<v1::Login>> login;
  {
    const absl::MutexLock lock(&mutex_);
    const auto [entry, added] = found_.try_emplace(reference->domain);
    if (added) entry->second = FindLogin(docker_config_, *reference, cancellation_);
    login = entry->second;
  }
  v1::MachineReply reply;
  reply.set_machine("with your Docker login");
  if (!login.ok()) {
    *reply.mutable_status() = ToProto(login.status());
    return reply;
  }
  const std::optional<v1::Login>& own = *login;
  if (!own) return std::nullopt;

  v1::TryLoginRequest request;
  request.set_image(image);
  *request.mutable_login() = *own;
  request.mutable_login()->set_repository(reference->FamiliarName());
  const absl::StatusOr<v1::InspectRemoteImageResponse> answer =
      client_.TryLogin(request, cancellation_);
  *reply.mutable_status() = ToProto(answer.status());
  if (!answer.ok()) return reply;
  *reply.mutable_payload()->mutable_inspect_remote_image() = *answer;
  const absl::MutexLock lock(&mutex_);
  logins_[request.login().repository()] = request.login();
  return reply;
}

void ClusterImages::TryLoginsFor(const v1::Plan& plan) {
  // One image stands for its repository.
  std::map<std::string, std::string> images;
  for (const v1::Step& step : plan.steps()) {
    if (step.kind() != v1::Step::KIND_FETCH_IMAGE || step.pull_policy() == v1::PULL_POLICY_NEVER)
      continue;
    if (const auto reference = ImageReference::Parse(step.image()); reference.ok())
      images.emplace(reference->FamiliarName(), step.image());
  }
  for (const v1::Login& login : logins()) images.erase(login.repository());
  std::vector<std::string> waiting;
  waiting.reserve(images.size());
  for (const auto& [repository, image] : images) waiting.push_back(image);
  ForEachInParallel(waiting.size(), kMaxTriesAtOnce,
                    [&](size_t index) { AskWithLogin(waiting[index]); });
}

absl::StatusOr<std::vector<std::string>> ClusterImages::MachinePlatforms() {
  const absl::MutexLock lock(&mutex_);
  if (platforms_) return *platforms_;
  UC_ASSIGN_OR_RETURN(const v1::ListMachinesResponse list,
                      ListStoredMachines(client_, cancellation_));
  std::vector<std::string>& platforms = platforms_.emplace();
  for (const auto& entry : list.machines()) platforms.push_back(entry.machine().platform());
  return platforms;
}

std::vector<v1::Login> ClusterImages::logins() const {
  const absl::MutexLock lock(&mutex_);
  std::vector<v1::Login> logins;
  for (const auto& [repository, login] : logins_) logins.push_back(login);
  return logins;
}

absl::StatusOr<v1::ListMachinesResponse> ListStoredMachines(Client& client,
                                                            const Cancellation& cancellation) {
  v1::ListMachinesRequest request;
  request.set_stored_only(true);
  return Call(TransportOf(client), &v1::Cluster::Stub::ListMachines, request, cancellation);
}

absl::StatusOr<v1::ResolveContext> GetResolveContext(Client& client, const std::string& project,
                                                     const Cancellation& cancellation) {
  v1::GetResolveContextRequest request;
  request.set_project(project);
  return Call(TransportOf(client), &v1::Cluster::Stub::GetResolveContext, request, cancellation);
}

v1::Notice LoginNotice(const v1::Login& login) {
  return MakeNotice(
      v1::Notice::LEVEL_NOTE, "",
      "the cluster will keep your Docker login, encrypted, to pull " + login.repository());
}

}  // namespace uc
