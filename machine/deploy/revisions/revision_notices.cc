#include "machine/deploy/revisions/revision_notices.h"

#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "machine/cluster/secrets/fill.h"
#include "machine/deploy/plan/explain/diff.h"
#include "machine/deploy/plan/explain/notices.h"
#include "machine/deploy/revisions/kept_revisions.h"
#include "resolver/notice.h"
#include "resolver/traits.h"

namespace uc::revisions {
namespace {

using Change = v1::ServiceChange;

// Implements ExplainRevisions for one plan.
class Explainer {
 public:
  Explainer(const store::ClusterView& view, const v1::Deployment& deployment, v1::Plan& plan)
      : view_(view),
        deployment_(deployment),
        project_(deployment.project()),
        head_(view.projects.Get(project_)),
        kept_(KeptRevisions(view, project_)),
        plan_(plan) {}

  void Run() {
    AddUnchangedServices();
    for (Change& change : *plan_.mutable_services()) {
      change.set_base_revision(LastChange(kept_, change.service()));
      if (change.action() == Change::ACTION_UNCHANGED) continue;
      if (deployment_.has_reversion()) {
        AddRevertedServiceNotices(change);
      } else if (deployment_.patches().empty()) {
        AddOverwriteNotices(change);
      }
    }
    for (const v1::ServicePatch& patch : deployment_.patches()) {
      if (patch.from_revision() != 0 && !patch.has_image()) AddOldImageNotices(patch.service());
    }
    if (deployment_.has_reversion()) AddReversionNotices();
  }

 private:
  void Add(v1::Notice::Level level, const std::string& service, const std::string& message) {
    *plan_.add_notices() = MakeNotice(level, service, message);
  }

  template <typename... Parts>
  void Warn(const std::string& service, const Parts&... parts) {
    Add(v1::Notice::LEVEL_WARNING, service, absl::StrCat(parts...));
  }

  // Returns the deployment's spec for the service, or null if the deployment has none.
  const v1::ServiceSpec* DeployedSpec(const std::string& service) const {
    const auto spec = std::ranges::find(deployment_.services(), service, &v1::ServiceSpec::name);
    return spec == deployment_.services().end() ? nullptr : &*spec;
  }

  void AddUnchangedServices() {
    const auto& named = deployment_.reversion().services();
    std::set<std::string> services(named.begin(), named.end());
    for (const v1::ServicePatch& patch : deployment_.patches()) services.insert(patch.service());
    if (deployment_.has_reversion() && named.empty()) {
      for (const auto& [service, revision] : head_.services()) services.insert(service);
    }
    for (const Change& change : plan_.services()) services.erase(change.service());
    for (const std::string& service : services) {
      const v1::ServiceSpec* spec = SpecIn(view_, project_, head_, service);
      if (spec == nullptr) continue;
      Change& change = *plan_.add_services();
      change.set_service(service);
      change.set_action(Change::ACTION_UNCHANGED);
      change.set_image(spec->container().image());
      change.set_mode(spec->mode());
      change.set_replicas(spec->replicas());
      *change.mutable_ports() = spec->ports();
    }
    std::sort(plan_.mutable_services()->pointer_begin(), plan_.mutable_services()->pointer_end(),
              [](const Change* a, const Change* b) { return a->service() < b->service(); });
  }

  // Warns of the amendments since the service's last deploy that this deploy overwrites. Each field
  // is attributed to the latest amendment that changed it.
  void AddOverwriteNotices(const Change& change) {
    const std::string& service = change.service();
    if (!head_.amended().contains(service) || change.action() == Change::ACTION_REMOVE) return;
    if (change.action() == Change::ACTION_CREATE)
      return Warn(service, "a rollback has removed it, and this deploy brings it back");
    std::set<std::string> fields;
    for (const v1::FieldChange& field : change.fields()) fields.insert(field.field());
    for (size_t at = kept_.size() - 1; kept_[at].state->amended().contains(service); --at) {
      if (fields.empty()) return;
      if (at == 0) {
        return Warn(service, "this may overwrite an earlier ",
                    kept_[at].state->amended().at(service), " in ", absl::StrJoin(fields, ", "));
      }
      if (!kept_[at].Changed(service)) continue;
      const v1::ServiceSpec* before = SpecIn(view_, project_, *kept_[at - 1].state, service);
      const v1::ServiceSpec* after = SpecIn(view_, project_, *kept_[at].state, service);
      if (after == nullptr) return;
      std::vector<std::string> lost;
      for (const auto& field :
           plan::Diff(before == nullptr ? v1::ServiceSpec() : *before, *after)) {
        if (fields.erase(field.field()) > 0) lost.push_back(field.field());
      }
      if (lost.empty()) continue;
      Warn(service, "this overwrites what ", DescribeRevision(kept_[at]),
           " changed: ", absl::StrJoin(lost, ", "));
    }
  }

  void AddReversionNotices() {
    const uint64_t target = deployment_.reversion().to_revision();
    plan_.set_reverts_to(target);
    if (const auto revision = FindRevision(kept_, project_, target); revision.ok()) {
      for (const Change& change : plan_.services()) AddSecretNotices(*revision, change.service());
    }
    if (plan_.steps().empty() || kept_.size() < 2) return;
    const uint64_t last_target = kept_.back().rollout->reverts_to();
    if (last_target == 0 || target <= last_target || target == head_.revision()) return;
    Warn("", "revision ", head_.revision(), " was a rollback to ", last_target,
         ", and this goes forward again; to go further back, see `uc history` and give --to");
  }

  void AddRevertedServiceNotices(const Change& change) {
    const std::string& service = change.service();
    const v1::ServiceSpec* spec = DeployedSpec(service);
    if (spec == nullptr) {
      return Warn(service, "revision ", deployment_.reversion().to_revision(),
                  " does not have it, so it is removed");
    }
    AddOldImageNotices(service);
    if (spec->mode() == v1::ServiceSpec::MODE_JOB || spec->has_pre_deploy()) {
      Warn(service, "a rollback does not run ",
           spec->has_pre_deploy() ? "its x-pre_deploy" : "this job",
           ", nor undo what later runs have done");
    }
    if (!std::ranges::all_of(spec->container().pre_start(), &v1::Hook::per_replica))
      Warn(service, "a rollback runs only the steps of its pre_start that have per_replica");
    v1::Deployment one;
    one.set_project(project_);
    *one.add_services() = *spec;
    const absl::StatusOr<v1::Deployment> fresh = secrets::WithSecrets(view_, one);
    if (fresh.ok() && SameSpec(spec, &fresh->services(0))) return;
    Add(v1::Notice::LEVEL_NOTE, service,
        "it gets the old value of a secret that has since been changed or removed, and keeps that "
        "until its next deploy");
  }

  void AddSecretNotices(const KeptRevision& target, const std::string& service) {
    const v1::ServiceSpec* old = SpecIn(view_, project_, *target.state, service);
    if (old == nullptr || deployment_.reversion().old_secrets() ||
        plan::Diff(*old, secrets::WithCurrentSecrets(view_, project_, *old)).empty()) {
      return;
    }
    Add(v1::Notice::LEVEL_NOTE, service,
        absl::StrCat("a secret of the cluster has changed since revision ", target.number(),
                     ", and keeps its present value; for the old one, add --old-secrets"));
  }

  void AddOldImageNotices(const std::string& service) {
    const v1::ServiceSpec* spec = DeployedSpec(service);
    const v1::ServiceSpec* current = SpecIn(view_, project_, head_, service);
    if (spec == nullptr ||
        (current != nullptr && current->container().image() == spec->container().image())) {
      return;
    }
    std::set<std::string> data;
    for (const v1::Mount& mount : spec->container().mounts()) {
      if (HoldsData(mount)) data.insert(mount.source().empty() ? mount.target() : mount.source());
    }
    // Only the replicas' machines know about the volumes that an image declares.
    for (const auto& [name, row] : view_.ReplicasOf(project_)) {
      if (row.value.service() != service || !data.empty()) continue;
      const auto& volumes = view_.statuses.Get(store::keys::StatusId(row.value)).writable_volumes();
      data.insert(volumes.begin(), volumes.end());
    }
    if (data.empty()) return;
    Warn(service, "this starts an old image on data that a later one ",
         current == nullptr ? "may have" : "has", " written (", absl::StrJoin(data, ", "),
         "), which it may not be able to read; no data is restored");
  }

  const store::ClusterView& view_;
  const v1::Deployment& deployment_;
  const std::string& project_;
  const v1::ProjectRecord& head_;
  const std::vector<KeptRevision> kept_;
  v1::Plan& plan_;
};

}  // namespace

void ExplainRevisions(const store::ClusterView& view, const v1::Deployment& deployment,
                      v1::Plan& plan) {
  Explainer(view, deployment, plan).Run();
}

void RememberWarnings(const v1::Deployment& deployment, v1::ProjectRecord& target) {
  if (deployment.whole_project()) *target.mutable_warning_digests() = deployment.warning_digests();
}

}  // namespace uc::revisions
