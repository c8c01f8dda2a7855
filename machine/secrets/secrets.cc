#include "machine/secrets/secrets.h"

#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "machine/secrets/fill.h"
#include "proto/convert.h"
#include "resolver/validate.h"

namespace uc {
namespace {

// Every machine holds them all in memory.
constexpr size_t kMaxSecrets = 1000;

// For each secret, the services that use it: as committed, or as an open or paused rollout has
// them.
using Users = std::map<std::string, std::set<std::string>>;

Users FindUsers(const ClusterView& view) {
  Users users;
  const auto add = [&](const std::string& project, const v1::ProjectRecord& record) {
    for (const auto& [service, revision] : record.services()) {
      for (const std::string& secret :
           SecretsOf(view.specs.Get(keys::SpecId(project, revision, service))))
        users[secret].insert(absl::StrCat(service, ".", project));
    }
  };
  for (const auto& [project, row] : view.projects.rows) add(project, row.value);
  for (const auto& [id, row] : view.rollouts.rows) {
    const v1::RolloutRecord& rollout = row.value;
    const bool open =
        !rollout.has_outcome() || rollout.outcome().result() == v1::Outcome::RESULT_PAUSED;
    if (open && view.LastRollout(rollout.project()) == &rollout)
      add(rollout.project(), rollout.target());
  }
  return users;
}

v1::SecretInfo Describe(const ClusterView& view, const std::string& name, Users& users) {
  v1::SecretInfo info;
  info.set_name(name);
  *info.mutable_updated_at() = view.secrets.Get(name).updated_at();
  info.mutable_used_by()->Add(users[name].begin(), users[name].end());
  return info;
}

}  // namespace

absl::StatusOr<v1::SecretInfo> SetSecret(const Mirror& mirror, const v1::SetSecretRequest& request,
                                         absl::Time now) {
  const std::string& name = request.name();
  UC_RETURN_IF_ERROR(ValidateSecretName(name));
  UC_RETURN_IF_ERROR(ValidateSecretValue(request.value()));
  v1::SecretRecord record;
  record.set_value(request.value());
  *record.mutable_updated_at() = ToProto(now);
  UC_RETURN_IF_ERROR(mirror.Update([&](const ClusterView& view, Transaction& write) {
    if (view.secrets.rows.size() >= kMaxSecrets && view.secrets.Find(name) == nullptr) {
      return absl::ResourceExhaustedError(
          absl::StrCat("a cluster keeps at most ", kMaxSecrets, " secrets"));
    }
    write.puts = {mirror.codec().Put(keys::kSecrets + name, record)};
    return absl::OkStatus();
  }));
  return mirror.Read([&](const ClusterView& view) {
    Users users = FindUsers(view);
    return Describe(view, name, users);
  });
}

v1::ListSecretsResponse ListSecrets(const ClusterView& view) {
  Users users = FindUsers(view);
  v1::ListSecretsResponse response;
  for (const auto& [name, row] : view.secrets.rows)
    *response.add_secrets() = Describe(view, name, users);
  return response;
}

absl::Status RemoveSecrets(const Mirror& mirror, const v1::RemoveSecretsRequest& request) {
  return mirror.Update([&](const ClusterView& view, Transaction& write) -> absl::Status {
    Users users = FindUsers(view);
    for (const std::string& name : std::set(request.names().begin(), request.names().end())) {
      UC_RETURN_IF_ERROR(ValidateSecretName(name));
      if (view.secrets.Find(name) == nullptr)
        return absl::NotFoundError("the cluster has no secret " + name);
      if (!users[name].empty())
        return absl::FailedPreconditionError(
            absl::StrCat("the secret ", name, " is in use by ", absl::StrJoin(users[name], ", ")));
      write.deletes.push_back({keys::kSecrets + name});
    }
    write.guards.push_back(
        {keys::kAdmission, Transaction::Guard::kChangedAt, view.admission.ModRevision("")});
    return absl::OkStatus();
  });
}

}  // namespace uc
