#include "machine/operations/retention/prune_policy.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/archive/image_archive.h"
#include "machine/containers/images/images.h"
#include "machine/deploy/revisions/kept_revisions.h"
#include "machine/deploy/revisions/pushed_pins.h"
#include "proto/convert.h"
#include "resolver/pre_start.h"

namespace uc::retention {
namespace {

// How long a pushed image is kept for its deploy, by an automatic and by a manual prune.
constexpr absl::Duration kPushKeptByAutoPrune = absl::Hours(24);
constexpr absl::Duration kPushKeptByManualPrune = absl::Hours(1);

std::vector<std::string> DigestsIn(const store::ClusterView& view, const std::string& project,
                                   const v1::ProjectRecord& state) {
  std::vector<std::string> digests;
  for (const auto& [service, revision] : state.services()) {
    const v1::ServiceSpec* spec = revisions::SpecIn(view, project, state, service);
    if (spec == nullptr) continue;
    for (const ServiceImageUse& use : ImagesOf(*spec))
      digests.push_back(images::DigestOfPin(use.image));
  }
  return digests;
}

void AddProjectNeeds(const store::ClusterView& view, const std::string& project,
                     ImageNeeds& needs) {
  for (const v1::ProjectRecord* state : revisions::StatesInUse(view, project)) {
    for (const std::string& digest : DigestsIn(view, project, *state)) needs.present.insert(digest);
  }
  const v1::ProjectRecord& head = view.projects.Get(project);
  for (const auto& [id, row] : view.rollouts.Under(project + "/")) {
    const uint64_t revision = row.value.revision();
    for (const std::string& digest : DigestsIn(view, project, row.value.target())) {
      if (revisions::IsRevision(row.value)) {
        needs.committed[digest] = std::max(needs.committed[digest], row.mod_revision);
      } else if (revision > head.revision()) {
        needs.past[digest] = absl::StrCat("of the failed rollout ", project, "/", revision);
      }
    }
  }
  for (const revisions::KeptRevision& kept : revisions::KeptRevisions(view, project)) {
    for (const std::string& digest : DigestsIn(view, project, *kept.state)) {
      needs.past[digest] =
          absl::StrCat("of revision ", kept.number(), " of ",
                       head.services().empty() ? "the removed project " : "", project);
    }
  }
  // A rollout's specs are written before its record, so specs after the last record belong to a
  // rollout that is being admitted.
  const v1::RolloutRecord* last = view.LastRollout(project);
  const std::string admitted =
      store::keys::RevisionId(project, last == nullptr ? 0 : last->revision());
  for (const auto& [id, row] : view.specs.Under(project + "/")) {
    if (id.compare(0, admitted.size(), admitted) <= 0) continue;
    for (const ServiceImageUse& use : ImagesOf(row.value))
      needs.present.insert(images::DigestOfPin(use.image));
  }
}

// Returns the digest in one of uc's own tags, or an empty string for any other tag.
std::string DigestOfCopyTag(absl::string_view tag) {
  if (!absl::ConsumePrefix(&tag, absl::StrCat(kCopiesRepository, ":"))) return "";
  return absl::StrCat("sha256:", tag);
}

bool IsCopyTag(const std::string& tag) { return !DigestOfCopyTag(tag).empty(); }

// Returns whether the tag is an ordinary name. The containerd store also lists a NAME@DIGEST among
// the tags.
bool IsNameTag(const std::string& tag) { return !IsCopyTag(tag) && !absl::StrContains(tag, '@'); }

// Returns every digest by which a pin may find the image.
std::vector<std::string> DigestsOfImage(const EngineImage& image) {
  std::vector<std::string> digests = {image.id()};
  for (const std::string& name : image.repo_digests()) digests.push_back(images::DigestOfPin(name));
  for (const std::string& tag : image.tags()) {
    if (IsCopyTag(tag)) digests.push_back(DigestOfCopyTag(tag));
  }
  return digests;
}

}  // namespace

ImageNeeds NeedsOf(const store::ClusterView& view) {
  ImageNeeds needs = {.epoch_id = view.settings.Get("").epoch().id(),
                      .store_revision = view.revision};
  for (const auto& [id, pushed] : revisions::PendingPushes(view))
    needs.present.insert(pushed.digest());
  for (const std::string& project : revisions::ProjectsWithSpecs(view))
    AddProjectNeeds(view, project, needs);
  for (const auto* replicas : {&view.replicas, &view.one_offs}) {
    for (const auto& [name, row] : replicas->rows)
      needs.present.insert(images::DigestOfPin(row.value.image()));
  }
  return needs;
}

void RefreshRecord(const ImageNeeds& needs, v1::LocalImageRecord& record) {
  const std::string digest = images::DigestOfPin(record.name());
  const auto commit = needs.committed.find(digest);
  if (commit != needs.committed.end() || needs.past.contains(digest)) record.set_used(true);
  if (commit != needs.committed.end() && record.epoch_id() == needs.epoch_id &&
      commit->second > record.store_revision()) {
    record.clear_pushed_at();
  }
}

PruneDecision ClassifyImage(const EngineImage& image, const v1::LocalImageRecord* record,
                            const ImageNeeds& needs, PruneLevel level, absl::Time now) {
  if (record == nullptr || std::ranges::none_of(image.tags(), IsCopyTag))
    return {.reason = "uc did not bring it"};
  for (const std::string& tag : image.tags()) {
    if (IsNameTag(tag) && std::ranges::count(record->tags(), tag) == 0)
      return {.reason = "someone has tagged it " + tag};
  }
  std::string past;
  for (const std::string& digest : DigestsOfImage(image)) {
    if (needs.present.contains(digest)) return {.reason = "a service needs it"};
    if (needs.past.contains(digest)) past = needs.past.at(digest);
  }
  if (!past.empty() && level != PruneLevel::kAll) return {.reason = "it is " + past};
  if (record->epoch_id() == needs.epoch_id && record->store_revision() > needs.store_revision)
    return {.reason = "it is newer than this machine's copy of the store"};
  const bool automatic = level == PruneLevel::kAutomatic;
  if (record->has_pushed_at() && now - FromProto(record->pushed_at()) <
                                     (automatic ? kPushKeptByAutoPrune : kPushKeptByManualPrune)) {
    return {.reason = "it has just been pushed"};
  }
  if (image.in_use()) return {.reason = "a container has it"};
  if (!record->used()) return {.removable = !automatic, .reason = "pushed, and never deployed"};
  return {.removable = true, .reason = past.empty() ? "of no kept revision" : past};
}

std::vector<std::string> IdleCopyTags(const EngineImage& image, const ImageNeeds& needs) {
  std::vector<std::string> idle;
  if (std::ranges::none_of(image.tags(), IsNameTag)) return idle;
  for (const std::string& tag : image.tags()) {
    const std::string digest = DigestOfCopyTag(tag);
    if (!digest.empty() && !needs.present.contains(digest) && !needs.past.contains(digest))
      idle.push_back(tag);
  }
  return idle;
}

std::vector<std::string> NamesToRemove(const EngineImage& image) {
  std::vector<std::string> names;
  std::ranges::copy_if(image.tags(), std::back_inserter(names), IsNameTag);
  std::ranges::copy_if(
      image.repo_digests(), std::back_inserter(names),
      [](const std::string& name) { return !name.starts_with(kCopiesRepository); });
  std::ranges::copy_if(image.tags(), std::back_inserter(names), IsCopyTag);
  names.push_back(image.id());
  return names;
}

}  // namespace uc::retention
