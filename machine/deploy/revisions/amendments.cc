#include "machine/deploy/revisions/amendments.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "machine/cluster/secrets/fill.h"
#include "machine/deploy/plan/explain/diff.h"
#include "machine/deploy/plan/explain/known_secrets.h"
#include "machine/deploy/revisions/kept_revisions.h"
#include "resolver/quote.h"

namespace uc::revisions {
namespace {

using Edits = v1::ServicePatch::Edits;
using TextMap = google::protobuf::Map<std::string, std::string>;

// Applies a patch's edits to a map of values and its map of secret names. Removals go first, so
// that one patch can turn a plain value into a secret, or back.
absl::Status ApplyEdits(const Edits& plain, const Edits& secret, TextMap& values,
                        TextMap& secrets) {
  for (const Edits* edits : {&plain, &secret}) {
    for (const std::string& key : edits->remove()) {
      values.erase(key);
      secrets.erase(key);
    }
  }
  for (const auto& [key, value] : plain.set()) {
    if (secret.set().contains(key))
      return absl::InvalidArgumentError(QuoteInput(key) + " is given both a value and a secret");
    values[key] = value;
    secrets.erase(key);
  }
  for (const auto& [key, name] : secret.set()) secrets[key] = name;
  return absl::OkStatus();
}

// Returns a container spec that has only the present values of the secrets that the patch sets.
absl::StatusOr<v1::ContainerSpec> FreshSecrets(const store::ClusterView& view,
                                               const std::string& project,
                                               const v1::ServicePatch& patch) {
  v1::Deployment touched;
  touched.set_project(project);
  v1::ServiceSpec& spec = *touched.add_services();
  spec.set_name(patch.service());
  *spec.mutable_container()->mutable_secret_environment() = patch.secret_environment().set();
  *spec.mutable_container()->mutable_logging()->mutable_secret_options() =
      patch.log_secret_options().set();
  UC_ASSIGN_OR_RETURN(const v1::Deployment filled, secrets::WithSecrets(view, std::move(touched)));
  return filled.services(0).container();
}

absl::StatusOr<v1::ServiceSpec> Patched(const store::ClusterView& view, const std::string& project,
                                        v1::ServiceSpec spec, const v1::ServicePatch& patch) {
  v1::ContainerSpec& container = *spec.mutable_container();
  v1::Logging& logging = *container.mutable_logging();
  UC_RETURN_IF_ERROR(ApplyEdits(patch.environment(), patch.secret_environment(),
                                *container.mutable_environment(),
                                *container.mutable_secret_environment()));
  UC_RETURN_IF_ERROR(ApplyEdits(patch.log_options(), patch.log_secret_options(),
                                *logging.mutable_options(), *logging.mutable_secret_options()));
  UC_ASSIGN_OR_RETURN(const v1::ContainerSpec fresh, FreshSecrets(view, project, patch));
  for (const auto& [key, value] : fresh.environment())
    (*container.mutable_environment())[key] = value;
  for (const auto& [key, value] : fresh.logging().options())
    (*logging.mutable_options())[key] = value;
  for (const auto* edits : {&patch.environment(), &patch.log_options()}) {
    for (const auto& [key, value] : edits->set()) plan::DeclarePlain(key, spec);
  }
  if (patch.has_log_driver()) logging.set_driver(patch.log_driver());
  if (logging.ByteSizeLong() == 0) container.clear_logging();
  if (patch.has_user()) container.set_user(patch.user());
  if (patch.has_replicas()) spec.set_replicas(patch.replicas());
  if (patch.has_image() && patch.image() != container.image()) {
    container.set_image(patch.image());
    spec.set_local_image(patch.local_image());
    *spec.mutable_placement()->mutable_platforms() = patch.platforms();
  }
  return spec;
}

// Works out the specs that patches or a reversion lead to, and adds them to the deployment. The
// view and the deployment must outlive it.
class Amender {
 public:
  Amender(const store::ClusterView& view, v1::Deployment& deployment)
      : view_(view),
        deployment_(deployment),
        project_(deployment.project()),
        kept_(KeptRevisions(view, project_)) {
    for (const auto& [service, rollout] : view.UncommittedServices(project_)) {
      if (!IsRelocation(*rollout)) unsettled_.insert(service);
    }
  }

  absl::Status Patch(const v1::ServicePatch& patch) {
    const std::string& service = patch.service();
    const v1::ServiceSpec* from = CurrentSpec(service);
    if (from == nullptr) {
      return absl::NotFoundError(
          absl::StrCat("the project ", project_, " has no service ", QuoteInput(service)));
    }
    UC_RETURN_IF_ERROR(CheckBase(service, LastChange(kept_, service), patch.base_revision()));
    v1::ServiceSpec spec = *from;
    if (patch.from_revision() != 0) {
      UC_ASSIGN_OR_RETURN(const KeptRevision older,
                          FindRevision(kept_, project_, patch.from_revision()));
      from = SpecIn(view_, project_, *older.state, service);
      if (from == nullptr) return NoSuchServiceError(older, service);
      spec = RestoredSpec(*from);
    }
    UC_ASSIGN_OR_RETURN(spec, Patched(view_, project_, std::move(spec), patch));
    if (!IsUnchanged(service, &spec)) *deployment_.add_services() = std::move(spec);
    return absl::OkStatus();
  }

  absl::Status Revert(v1::Reversion& reversion) {
    if (kept_.empty())
      return absl::NotFoundError(absl::StrCat("the project ", project_, " has no revision"));
    const std::set<std::string> named(reversion.services().begin(), reversion.services().end());
    if (named.empty())
      UC_RETURN_IF_ERROR(CheckBase(project_, kept_.back().number(), reversion.base_revision()));
    for (const std::string& service : named)
      UC_RETURN_IF_ERROR(CheckBase(service, LastChange(kept_, service), reversion.base_revision()));
    UC_ASSIGN_OR_RETURN(const KeptRevision target,
                        reversion.to_revision() == 0
                            ? PreviousRevision(named)
                            : FindRevision(kept_, project_, reversion.to_revision()));
    if (reversion.to_revision() == 0) UC_RETURN_IF_ERROR(CheckNotOnlySecrets(named, target));
    reversion.set_to_revision(target.number());
    for (const std::string& service : ServicesInScope(named, target)) {
      const v1::ServiceSpec* spec = SpecIn(view_, project_, *target.state, service);
      if (spec == nullptr && !named.empty()) return NoSuchServiceError(target, service);
      if (spec == nullptr) {
        deployment_.add_remove(service);
      } else if (v1::ServiceSpec old = RestoredSpec(*spec);
                 !IsUnchanged(service, &old) || RestartsWithAnother(old)) {
        *deployment_.add_services() = std::move(old);
      }
    }
    return absl::OkStatus();
  }

 private:
  const v1::ServiceSpec* CurrentSpec(const std::string& service) const {
    return SpecIn(view_, project_, view_.projects.Get(project_), service);
  }

  // Returns the spec with which an old revision comes back. An old password is usually invalid by
  // now, so the spec gets the present values of the cluster's secrets. A service that differs in
  // nothing else keeps its current spec.
  v1::ServiceSpec RestoredSpec(const v1::ServiceSpec& old) const {
    if (deployment_.reversion().old_secrets()) return old;
    if (SameButForSecrets(old)) return *CurrentSpec(old.name());
    return secrets::WithCurrentSecrets(view_, project_, old);
  }

  bool SameButForSecrets(const v1::ServiceSpec& old) const {
    const v1::ServiceSpec* current = CurrentSpec(old.name());
    return current != nullptr &&
           plan::Diff(secrets::WithoutSecretValues(*current), secrets::WithoutSecretValues(old))
               .empty();
  }

  // Refuses a rollback to a revision that differs only in the values of secrets. The user may mean
  // those values, or an earlier release.
  absl::Status CheckNotOnlySecrets(const std::set<std::string>& named,
                                   const KeptRevision& target) const {
    if (deployment_.reversion().old_secrets()) return absl::OkStatus();
    for (const std::string& service : ServicesInScope(named, target)) {
      const v1::ServiceSpec* spec = SpecIn(view_, project_, *target.state, service);
      if (spec == nullptr || unsettled_.contains(service) || !SameButForSecrets(*spec))
        return absl::OkStatus();
    }
    return absl::FailedPreconditionError(
        absl::StrCat("revision ", target.number(),
                     " differs only in the values of the cluster's secrets, which a rollback keeps",
                     "\nTo bring those old values back, add --old-secrets",
                     "\nTo go further back, see `uc history` and give --to"));
  }

  // An unchanged service is left out of the deployment. Otherwise the planner would also replace
  // its unhealthy replicas, and make a revision of that.
  bool IsUnchanged(const std::string& service, const v1::ServiceSpec* spec) const {
    return !deployment_.recreate() && !unsettled_.contains(service) &&
           SameSpec(CurrentSpec(service), spec);
  }

  bool RestartsWithAnother(const v1::ServiceSpec& spec) const {
    return deployment_.reversion().services_size() != 1 &&
           std::ranges::any_of(spec.depends_on(),
                               [](const v1::Dependency& other) { return other.restart(); });
  }

  std::set<std::string> ServicesInScope(const std::set<std::string>& named,
                                        const KeptRevision& target) const {
    if (!named.empty()) return named;
    std::set<std::string> services = unsettled_;
    for (const v1::ProjectRecord* state : {target.state, kept_.back().state}) {
      for (const auto& [service, revision] : state->services()) services.insert(service);
    }
    return services;
  }

  // Returns the latest revision to which a rollback would change something. After a pause, that is
  // the current revision.
  absl::StatusOr<KeptRevision> PreviousRevision(const std::set<std::string>& named) const {
    for (const KeptRevision& revision : std::vector(kept_.rbegin(), kept_.rend())) {
      bool differs = false;
      bool complete = true;
      for (const std::string& service : ServicesInScope(named, revision)) {
        const v1::ServiceSpec* spec = SpecIn(view_, project_, *revision.state, service);
        differs = differs || unsettled_.contains(service) || !SameSpec(CurrentSpec(service), spec);
        complete = complete && (spec != nullptr || named.empty());
      }
      if (differs && complete) return revision;
    }
    return absl::FailedPreconditionError(absl::StrCat(
        "there is nothing to go back to: no earlier revision that is kept has ",
        named.size() == 1 ? QuoteInput(*named.begin()) : project_, " otherwise than it is now"));
  }

  // Refuses the change if `what` was changed after the revision `base`. A base of zero skips the
  // check.
  absl::Status CheckBase(const std::string& what, uint64_t last_change, uint64_t base) const {
    const v1::RolloutRecord* last = view_.LastRollout(project_);
    if (base > std::max(kept_.back().number(), last == nullptr ? 0 : last->revision()))
      return FindRevision(kept_, project_, base).status();
    if (base == 0 || last_change <= base) return absl::OkStatus();
    return absl::FailedPreconditionError(
        absl::StrCat(what, " was changed by revision ", last_change, ", after revision ", base));
  }

  absl::Status NoSuchServiceError(const KeptRevision& revision, const std::string& service) const {
    return absl::NotFoundError(absl::StrCat("revision ", revision.number(), " of ", project_,
                                            " has no service ", QuoteInput(service)));
  }

  const store::ClusterView& view_;
  v1::Deployment& deployment_;
  const std::string project_;
  const std::vector<KeptRevision> kept_;
  // The services that a running or paused rollout has partly changed.
  std::set<std::string> unsettled_;
};

}  // namespace

absl::StatusOr<v1::Deployment> WithAmendments(const store::ClusterView& view,
                                              v1::Deployment deployment) {
  const bool patches = !deployment.patches().empty();
  if (!patches && !deployment.has_reversion()) return deployment;
  if ((patches && deployment.has_reversion()) || !deployment.services().empty() ||
      !deployment.remove().empty() || !deployment.restore().empty() || deployment.whole_project()) {
    return absl::InvalidArgumentError(
        "patches, or a reversion, must be all that a deployment does");
  }
  Amender amender(view, deployment);
  std::set<std::string> patched;
  for (const v1::ServicePatch& patch : deployment.patches()) {
    if (!patched.insert(patch.service()).second)
      return absl::InvalidArgumentError(QuoteInput(patch.service()) + " is patched twice");
    UC_RETURN_IF_ERROR(amender.Patch(patch));
  }
  if (!patches) UC_RETURN_IF_ERROR(amender.Revert(*deployment.mutable_reversion()));
  return deployment;
}

void MarkAmended(const v1::Deployment& deployment, const v1::Plan& plan,
                 v1::ProjectRecord& target) {
  std::string command = deployment.author().command();
  if (command.empty()) command = deployment.has_reversion() ? "rollback" : "update";
  for (const v1::ServiceChange& change : plan.services()) {
    if (change.fields().empty() && change.action() != v1::ServiceChange::ACTION_CREATE &&
        change.action() != v1::ServiceChange::ACTION_REMOVE) {
      continue;
    }
    if (deployment.has_reversion() || !deployment.patches().empty()) {
      (*target.mutable_amended())[change.service()] = command;
    } else {
      target.mutable_amended()->erase(change.service());
    }
  }
}

}  // namespace uc::revisions
