#include "machine/deploy/rollout/edit_preview.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/cluster/store/shipped_files.h"
#include "proto/project_files.h"
#include "resolver/notice.h"

namespace uc::rollout {
namespace {

using FileEdit = v1::PreviewEditsResponse::Edit;
// The edits by kind, and then by local path.
using FileEdits = std::map<FileEdit::Kind, std::map<std::string, FileEdit>>;

constexpr absl::Duration kPreviewTimeout = absl::Seconds(20);
// A comparison with a blob may read a whole volume.
constexpr absl::Duration kBlobPreviewTimeout = absl::Minutes(4);
constexpr size_t kMaxPathsNamed = 5;

// Returns whether deploying the spec may edit a volume: the spec has a nested mount, or a kept spec
// has shipped different files into one of its volumes.
bool MayEdit(const store::ClusterView& view, const std::string& project,
             const v1::ServiceSpec& spec) {
  return std::ranges::any_of(store::FilesShippedBy(spec), [&](const store::ShippedFiles& wanted) {
    if (wanted.mount->local().volume().empty()) return false;
    const auto differs = [&](const store::ShippedFiles& version) {
      return version.files->digest() != wanted.files->digest();
    };
    return wanted.mount->local().nested() ||
           std::ranges::any_of(store::FilesShippedInto(view, project, wanted.volume()), differs);
  });
}

std::vector<peers::Recipient> MachinesStarting(const store::ClusterView& view, const v1::Plan& plan,
                                               const v1::ServiceSpec& spec) {
  const absl::Duration timeout = BlobsOf(spec).empty() ? kPreviewTimeout : kBlobPreviewTimeout;
  std::set<std::string> ids;
  for (const v1::Step& step : plan.steps()) {
    const bool starts =
        step.kind() == v1::Step::KIND_START || step.kind() == v1::Step::KIND_RUN_JOB;
    if (starts && step.replica().service() == spec.name()) ids.insert(step.machine_id());
  }
  std::vector<peers::Recipient> machines;
  machines.reserve(ids.size());
  for (const std::string& id : ids)
    machines.push_back(peers::RecipientFor(view, view.machines.Get(id), timeout));
  return machines;
}

// Returns the edits to the service's volumes, and adds to the plan the listings that are missing.
absl::StatusOr<FileEdits> QueryEdits(const store::Mirror& mirror, peers::Peers& peers,
                                     v1::Plan& plan, const v1::ServiceSpec& spec) {
  v1::Query query;
  v1::PreviewEditsRequest& request = *query.mutable_preview_edits();
  const std::vector<peers::Recipient> machines = mirror.Read([&](const store::ClusterView& view) {
    request.set_store_revision(view.revision);
    return MayEdit(view, plan.project(), spec) ? MachinesStarting(view, plan, spec)
                                               : std::vector<peers::Recipient>();
  });
  FileEdits edits;
  if (machines.empty()) return edits;
  request.set_project(plan.project());
  request.mutable_service()->set_name(spec.name());
  *request.mutable_service()->mutable_container()->mutable_mounts() = spec.container().mounts();
  for (const v1::MachineReply& reply : peers::Broadcast(peers, machines, query)) {
    if (!reply.has_payload()) {
      return absl::FailedPreconditionError(
          absl::StrCat(reply.machine(), " could not compare the local files of ", spec.name(),
                       " with its volumes: ", reply.status().message()));
    }
    for (const FileEdit& edit : reply.payload().preview_edits().edits())
      edits[edit.kind()][edit.path()] = edit;
    plan.mutable_missing_listings()->MergeFrom(reply.payload().preview_edits().missing_listings());
  }
  return edits;
}

std::string JoinPaths(const std::map<std::string, FileEdit>& edits) {
  std::vector<std::string> paths;
  for (const auto& [path, edit] : edits) {
    if (paths.size() < kMaxPathsNamed) paths.push_back(path);
  }
  return absl::StrJoin(paths, ", ") + (edits.size() > paths.size() ? ", and more" : "");
}

absl::Status RefuseConflicts(const std::string& service, const std::string& project,
                             FileEdits& edits) {
  const auto refusal = [&](FileEdit::Kind kind, absl::string_view problem,
                           absl::string_view remedy) {
    return absl::FailedPreconditionError(
        absl::StrCat("service ", service, ": ", JoinPaths(edits[kind]), ": ", problem, remedy));
  };
  if (!edits[FileEdit::KIND_CONFLICT].empty()) {
    const FileEdit& first = edits[FileEdit::KIND_CONFLICT].begin()->second;
    return refusal(FileEdit::KIND_CONFLICT,
                   absl::StrCat("changed both here and in the container, at ", first.target()),
                   "\nTo replace what the container has, add --on-conflict overwrite"
                   "\nTo leave that whole mount as it is there, add --on-conflict keep");
  }
  if (!edits[FileEdit::KIND_EMPTIED].empty()) {
    return refusal(FileEdit::KIND_EMPTIED,
                   "deployed before, and missing here with all else in that folder",
                   "\nTo delete what is missing in the cluster too, add --on-conflict overwrite"
                   "\nTo keep it there, add --on-conflict keep");
  }
  if (edits[FileEdit::KIND_COVERED].empty()) return absl::OkStatus();
  const FileEdit& first = edits[FileEdit::KIND_COVERED].begin()->second;
  return refusal(
      FileEdit::KIND_COVERED,
      absl::StrCat(service, ".", project, " has written to its own copy, which cannot be merged ",
                   "with the one that it shares from now on"),
      absl::StrCat("\nTo save its copy: uc volume export ", first.volume(), " > copy.tar",
                   "\nTo go on with the shared one, add --on-conflict keep"));
}

void AddEditNotices(const std::string& service, const v1::Deployment& deployment, FileEdits& edits,
                    v1::Plan& plan) {
  const bool reverts = deployment.has_reversion();
  const bool overwrite =
      deployment.on_conflict() == v1::LocalPath::ON_CONFLICT_OVERWRITE && !reverts;
  const auto add_notice = [&](FileEdit::Kind kind, v1::Notice::Level level,
                              absl::string_view text) {
    if (!edits[kind].empty())
      *plan.add_notices() = MakeNotice(level, service, absl::StrCat(text, JoinPaths(edits[kind])));
  };
  constexpr v1::Notice::Level kWarning = v1::Notice::LEVEL_WARNING;
  add_notice(FileEdit::KIND_WRITE, v1::Notice::LEVEL_NOTE, "its volume gets the new ");
  add_notice(FileEdit::KIND_REMOVE, kWarning, "its volume loses ");
  add_notice(FileEdit::KIND_CONFLICT, kWarning,
             overwrite ? "the container's changes are lost in "
                       : "its mount gets no edit, for the container has changed ");
  add_notice(FileEdit::KIND_EMPTIED, kWarning,
             overwrite || reverts ? "its volume loses " : "its volume keeps ");
  add_notice(FileEdit::KIND_COVERED, kWarning, "it no longer sees its own copy of ");
}

}  // namespace

absl::Status PreviewLocalEdits(const store::Mirror& mirror, peers::Peers& peers,
                               const v1::Deployment& deployment, v1::Plan& plan) {
  for (const v1::ServiceSpec& spec : deployment.services()) {
    UC_ASSIGN_OR_RETURN(FileEdits edits, QueryEdits(mirror, peers, plan, spec));
    // A rollback's files come from a kept revision, so its client has no listing to send.
    if (deployment.has_reversion() && !plan.missing_listings().empty())
      return Annotate(FilesNotHeldError(), "the local paths of " + spec.name());
    if (deployment.on_conflict() == v1::LocalPath::ON_CONFLICT_STOP && !deployment.has_reversion())
      UC_RETURN_IF_ERROR(RefuseConflicts(spec.name(), plan.project(), edits));
    AddEditNotices(spec.name(), deployment, edits, plan);
  }
  return absl::OkStatus();
}

}  // namespace uc::rollout
