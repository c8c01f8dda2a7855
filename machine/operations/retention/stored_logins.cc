#include "machine/operations/retention/stored_logins.h"

#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/containers/images/logins.h"
#include "machine/deploy/revisions/kept_revisions.h"
#include "resolver/image_reference.h"
#include "resolver/pre_start.h"
#include "resolver/quote.h"

namespace uc::retention {
namespace {

// Returns the projects that need each login, by the login's id. A project needs a login for a kept
// revision, or for an open or paused rollout. A spec's presence in the store proves no need,
// because it stays until its project's next rollout.
std::map<std::string, std::set<std::string>> ProjectsByLogin(const store::ClusterView& view) {
  std::map<std::string, std::set<std::string>> projects;
  for (const std::string& project : revisions::ProjectsWithSpecs(view)) {
    std::vector<const v1::ProjectRecord*> states = revisions::StatesInUse(view, project);
    for (const revisions::KeptRevision& kept : revisions::KeptRevisions(view, project))
      states.push_back(kept.state);
    for (const v1::ProjectRecord* state : states) {
      for (const auto& [service, spec] : store::SpecsOf(view, project, *state)) {
        for (const ServiceImageUse& use : ImagesOf(*spec)) {
          const auto image = ImageReference::Parse(use.image);
          if (image.ok() && !use.local) projects[images::LoginId(*image)].insert(project);
        }
      }
    }
  }
  return projects;
}

bool NamesLogin(const std::string& name, const std::string& id, const v1::LoginInfo& login) {
  const absl::StatusOr<ImageReference> image = ImageReference::Parse(name);
  return name == login.registry() || (image.ok() && images::LoginId(*image) == id);
}

}  // namespace

std::map<std::string, v1::LoginInfo> StoredLogins(const store::ClusterView& view) {
  std::map<std::string, v1::LoginInfo> logins;
  if (view.logins.rows.empty()) return logins;
  std::map<std::string, std::set<std::string>> projects = ProjectsByLogin(view);
  for (const auto& [id, row] : view.logins.rows) {
    const v1::Login& login = row.value;
    const ImageReference image =
        ImageReference::Parse(login.repository()).value_or(ImageReference());
    v1::LoginInfo& info = logins[id];
    info.set_registry(image.domain);
    info.set_repository(image.FamiliarName());
    info.set_username(login.username());
    if (login.has_saved_at()) *info.mutable_saved_at() = login.saved_at();
    info.mutable_projects()->Add(projects[id].begin(), projects[id].end());
  }
  return logins;
}

v1::ListLoginsResponse ListLogins(const store::ClusterView& view) {
  v1::ListLoginsResponse response;
  for (const auto& [id, login] : StoredLogins(view)) *response.add_logins() = login;
  return response;
}

absl::StatusOr<v1::RemoveLoginsResponse> RemoveLogins(const store::Mirror& mirror,
                                                      const v1::RemoveLoginsRequest& request) {
  v1::RemoveLoginsResponse response;
  UC_RETURN_IF_ERROR(mirror.Update([&](const store::ClusterView& view,
                                       store::Transaction& transaction) {
    response.Clear();
    std::set<std::string> unmatched(request.names().begin(), request.names().end());
    for (const auto& [id, login] : StoredLogins(view)) {
      bool named = false;
      for (const std::string& name : request.names()) {
        if (!NamesLogin(name, id, login)) continue;
        named = true;
        unmatched.erase(name);
      }
      if (!named) continue;
      transaction.deletes.push_back({store::keys::kLogins + id});
      *response.add_removed() = login;
    }
    if (unmatched.empty()) return absl::OkStatus();
    return absl::NotFoundError(absl::StrCat(
        "the cluster has no login for ", QuoteInput(*unmatched.begin()), "; see: uc registry ls"));
  }));
  return response;
}

}  // namespace uc::retention
