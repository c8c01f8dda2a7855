#include "machine/cluster/secrets/secrets.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "machine/cluster/secrets/fill.h"
#include "machine/cluster/secrets/owners.h"
#include "proto/convert.h"
#include "resolver/validate.h"

namespace uc::secrets {
namespace {

// The secrets are limited because every machine holds all of them in memory.
constexpr size_t kMaxSecrets = 1000;

// For each secret's id, the services that use it, either in their committed spec or in the target
// of an open or paused rollout.
using Users = std::map<std::string, std::set<std::string>>;

Users FindUsers(const store::ClusterView& view, SecretOwners& owners) {
  Users users;
  const auto add = [&](const std::string& project, const v1::ProjectRecord& record) {
    for (const auto& [service, revision] : record.services()) {
      for (const std::string& secret :
           SecretsOf(view.specs.Get(store::keys::SpecId(project, revision, service))))
        users[owners.IdFor(secret, project)].insert(absl::StrCat(service, ".", project));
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

v1::SecretInfo Describe(const store::ClusterView& view, const std::string& id, SecretOwners& owners,
                        Users& users) {
  v1::SecretInfo info;
  info.set_name(NameOfSecret(id));
  *info.mutable_updated_at() = view.secrets.Get(id).updated_at();
  info.mutable_used_by()->Add(users[id].begin(), users[id].end());
  for (const std::string& project : owners.ProjectsOf(id)) info.add_projects(project);
  return info;
}

v1::SecretInfo DescribeNow(const store::Mirror& mirror, const std::string& id) {
  return mirror.Read([&](const store::ClusterView& view) {
    SecretOwners owners(view);
    Users users = FindUsers(view, owners);
    return Describe(view, id, owners, users);
  });
}

absl::Status ValidateNames(const std::string& name, const std::string& project) {
  UC_RETURN_IF_ERROR(ValidateSecretName(name));
  return project.empty() ? absl::OkStatus() : ValidateProjectName(project);
}

// Returns the id of the value that a request refers to, or NotFound.
absl::StatusOr<std::string> FindSecret(const store::ClusterView& view, SecretOwners& owners,
                                       const std::string& name, const std::string& project) {
  UC_RETURN_IF_ERROR(ValidateNames(name, project));
  const std::string id = project.empty() ? name : owners.IdFor(name, project);
  if (view.secrets.Find(id) != nullptr &&
      (project.empty() || owners.ProjectsOf(id).contains(project))) {
    return id;
  }
  if (!project.empty())
    return absl::NotFoundError(
        absl::StrCat(project, " has no secret ", name, "; see: uc secret ls"));
  const auto own = view.secrets.Under(name + "/");
  if (own.empty()) return absl::NotFoundError("the cluster has no secret " + name);
  return absl::NotFoundError(absl::StrCat("only projects have a secret ", name,
                                          " of their own; add --project-name ",
                                          own.begin()->second.value.projects(0)));
}

store::Transaction::Put PutWithProjects(const store::Codec& codec, const std::string& id,
                                        v1::SecretRecord record,
                                        const std::set<std::string>& projects) {
  record.mutable_projects()->Assign(projects.begin(), projects.end());
  return codec.Put(store::keys::kSecrets + id, record);
}

// Returns the id for a value that only `project` gets. If the project has shared a value so far,
// this adds a put to `write` that leaves the shared value to the other projects.
std::string SeparateValue(const store::ClusterView& view, const store::Codec& codec,
                          const std::string& name, const std::string& project,
                          store::Transaction& write) {
  SecretOwners owners(view);
  const std::string had = owners.IdFor(name, project);
  std::set<std::string> others = had.empty() ? std::set<std::string>() : owners.ProjectsOf(had);
  std::string own = SecretId(name, project);
  if (others.erase(project) == 0) return own;
  if (others.empty()) return had;
  const std::string theirs = had == own ? SecretId(name, *others.begin()) : had;
  write.puts.push_back(PutWithProjects(codec, theirs, view.secrets.Get(had), others));
  return own;
}

}  // namespace

absl::StatusOr<v1::SecretInfo> SetSecret(const store::Mirror& mirror,
                                         const v1::SetSecretRequest& request, absl::Time now) {
  const std::string& project = request.project();
  UC_RETURN_IF_ERROR(ValidateNames(request.name(), project));
  UC_RETURN_IF_ERROR(ValidateSecretValue(request.value()));
  std::string id = request.name();
  UC_RETURN_IF_ERROR(mirror.Update([&](const store::ClusterView& view, store::Transaction& write) {
    if (!project.empty()) id = SeparateValue(view, mirror.codec(), request.name(), project, write);
    if (view.secrets.rows.size() >= kMaxSecrets && view.secrets.Find(id) == nullptr) {
      return absl::ResourceExhaustedError(
          absl::StrCat("a cluster keeps at most ", kMaxSecrets, " secrets"));
    }
    v1::SecretRecord record = view.secrets.Get(id);
    record.set_value(request.value());
    *record.mutable_updated_at() = ToProto(now);
    if (!project.empty()) {
      record.clear_projects();
      record.add_projects(project);
    }
    write.puts.push_back(mirror.codec().Put(store::keys::kSecrets + id, record));
    return absl::OkStatus();
  }));
  return DescribeNow(mirror, id);
}

v1::ListSecretsResponse ListSecrets(const store::ClusterView& view) {
  SecretOwners owners(view);
  Users users = FindUsers(view, owners);
  v1::ListSecretsResponse response;
  for (const auto& [id, row] : view.secrets.rows)
    *response.add_secrets() = Describe(view, id, owners, users);
  std::stable_sort(response.mutable_secrets()->pointer_begin(),
                   response.mutable_secrets()->pointer_end(),
                   [](const auto* a, const auto* b) { return a->name() < b->name(); });
  return response;
}

absl::Status RemoveSecrets(const store::Mirror& mirror, const v1::RemoveSecretsRequest& request) {
  const std::string& project = request.project();
  return mirror.Update([&](const store::ClusterView& view,
                           store::Transaction& write) -> absl::Status {
    SecretOwners owners(view);
    Users users = FindUsers(view, owners);
    for (const std::string& name : std::set(request.names().begin(), request.names().end())) {
      UC_ASSIGN_OR_RETURN(std::string id, FindSecret(view, owners, name, project));
      std::set<std::string> affected = users[id];
      if (!project.empty()) {
        std::erase_if(affected, [&](const auto& user) { return !user.ends_with("." + project); });
        id = SeparateValue(view, mirror.codec(), name, project, write);
      }
      if (!affected.empty())
        return absl::FailedPreconditionError(
            absl::StrCat("the secret ", name, " is in use by ", absl::StrJoin(affected, ", ")));
      write.deletes.push_back({store::keys::kSecrets + id});
    }
    write.guards.push_back({store::keys::kAdmission, store::Transaction::Guard::kChangedAt,
                            view.admission.ModRevision("")});
    return absl::OkStatus();
  });
}

absl::StatusOr<v1::SecretInfo> ShareSecret(const store::Mirror& mirror,
                                           const v1::ShareSecretRequest& request) {
  const std::string& name = request.name();
  if (request.with_projects().empty()) return absl::InvalidArgumentError("name a project");
  std::string id;
  UC_RETURN_IF_ERROR(mirror.Update([&](const store::ClusterView& view, store::Transaction& write) {
    SecretOwners owners(view);
    UC_ASSIGN_OR_RETURN(id, FindSecret(view, owners, name, request.project()));
    std::set<std::string> projects = owners.ProjectsOf(id);
    for (const std::string& project : request.with_projects()) {
      UC_RETURN_IF_ERROR(ValidateProjectName(project));
      const std::string had = owners.IdFor(name, project);
      if (!had.empty() && had != id && owners.ProjectsOf(had).contains(project)) {
        return absl::FailedPreconditionError(absl::StrCat(project, " has another value of ", name,
                                                          "; to change that: uc secret set ", name,
                                                          " --project-name ", project, " < FILE"));
      }
      projects.insert(project);
    }
    write.puts.push_back(PutWithProjects(mirror.codec(), id, view.secrets.Get(id), projects));
    return absl::OkStatus();
  }));
  return DescribeNow(mirror, id);
}

absl::Status ClaimSecrets(const store::Mirror& mirror, const v1::Deployment& deployment) {
  const std::string& project = deployment.project();
  for (const std::string& name : SecretsOf(deployment)) {
    const auto claim = [&](const store::ClusterView& view, store::Transaction& write) {
      SecretOwners owners(view);
      const std::string id = owners.IdFor(name, project);
      // The next plan fails with an error that names the new owner.
      if (id.empty()) return absl::AbortedError("the secret " + name + " has changed hands");
      if (!view.secrets.Get(id).projects().empty()) return absl::OkStatus();
      std::set<std::string> projects = owners.ProjectsOf(id);
      projects.insert(project);
      write.puts.push_back(PutWithProjects(mirror.codec(), id, view.secrets.Get(id), projects));
      return absl::OkStatus();
    };
    // Most deploys claim nothing, so a trial run on the mirror saves them the wait for the store.
    store::Transaction needed;
    UC_RETURN_IF_ERROR(
        mirror.Read([&](const store::ClusterView& view) { return claim(view, needed); }));
    if (!needed.puts.empty()) UC_RETURN_IF_ERROR(mirror.Update(claim));
  }
  return absl::OkStatus();
}

}  // namespace uc::secrets
