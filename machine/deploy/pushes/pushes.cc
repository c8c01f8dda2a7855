#include "machine/deploy/pushes/pushes.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/archive/image_archive.h"
#include "base/status.h"
#include "base/threads.h"
#include "machine/containers/images/acquire.h"
#include "machine/containers/images/lookup.h"
#include "machine/containers/images/transfer.h"
#include "machine/deploy/revisions/pushed_pins.h"
#include "proto/convert.h"
#include "resolver/image_reference.h"
#include "resolver/platforms.h"
#include "resolver/quote.h"

namespace uc::pushes {
namespace {

constexpr absl::Duration kMatchTimeout = absl::Seconds(15);
constexpr absl::Duration kTakeTimeout = absl::Hours(1);
// Each copy takes as much disk space on its source machine as the image does.
constexpr size_t kMaxCopiesAtOnce = 4;

// Returns a reference to the image with this digest. An image is found by its digest, so the
// repository name does not matter.
absl::StatusOr<std::string> ReferenceTo(const std::string& digest) {
  const std::string reference = absl::StrCat(kCopiesRepository, "@", digest);
  UC_RETURN_IF_ERROR(ImageReference::Parse(reference).status());
  return reference;
}

// Asks every live machine how many of the layers it has. A machine that does not answer counts as
// having none.
std::map<std::string, v1::LayerMatch> MatchEverywhere(const images::ImageHost& host,
                                                      const v1::LayerList& layers,
                                                      const Cancellation& cancellation) {
  std::map<std::string, v1::LayerMatch> matches;
  host.mirror.Read([&](const store::ClusterView& view) {
    for (const v1::Machine& machine : view.ActiveMachines()) {
      if (view.IsLive(machine.id())) matches[machine.id()] = {};
    }
  });
  TaskGroup calls;
  for (auto& entry : matches) {
    calls.Run([&](const Cancellation& /*stopping*/) {
      entry.second = host.peers.MatchLayers({entry.first, kMatchTimeout, &cancellation}, layers)
                         .value_or(v1::LayerMatch());
    });
  }
  calls.Wait();
  return matches;
}

absl::StatusOr<std::vector<v1::Machine>> Targets(const store::ClusterView& view,
                                                 const v1::DistributeRequest& request) {
  std::map<std::string, v1::Machine> by_name;
  for (const std::string& name : request.machines()) {
    const v1::Machine* machine = view.FindMachine(name);
    if (machine == nullptr) return absl::NotFoundError("there is no machine " + QuoteInput(name));
    by_name[machine->name()] = *machine;
  }
  for (const v1::Machine& machine : view.ActiveMachines()) {
    if (request.machines().empty() && PlatformsMatch(request.platform(), machine.platform())) {
      by_name[machine.name()] = machine;
    }
  }
  std::vector<v1::Machine> targets;
  targets.reserve(by_name.size());
  for (const auto& [name, machine] : by_name) targets.push_back(machine);
  return targets;
}

void CopyToMachine(const images::ImageHost& host, const v1::Machine& machine,
                   const v1::DistributeRequest& wanted, v1::DistributeResponse::Entry& entry,
                   const Cancellation& cancellation) {
  v1::TakeImageRequest request;
  request.set_image(wanted.image());
  request.set_shared_digest(wanted.shared_digest());
  const bool live =
      host.mirror.Read([&](const store::ClusterView& view) { return view.IsLive(machine.id()); });
  const absl::StatusOr<v1::CommandResult> result =
      live ? host.peers.TakeImage({machine.id(), kTakeTimeout, &cancellation}, request)
           : absl::UnavailableError("it is down");
  entry.set_machine(machine.name());
  *entry.mutable_status() = ToProto(result.status());
  if (result.ok()) entry.set_detail(result->detail());
}

// Records the push for each service that is pinned under the pushed tag, and deletes the records of
// pushes that are no longer pending.
void ReplacePins(const store::ClusterView& view, const store::Codec& codec,
                 const ImageReference& pushed, const v1::DistributeRequest& request,
                 store::Transaction& transaction, v1::DistributeResponse& response) {
  std::map<std::string, v1::PushedPin> pins;
  response.clear_services();
  for (const auto& [project, row] : view.projects.rows) {
    for (const auto& [service, revision] : row.value.services()) {
      const v1::ServiceSpec& spec = view.specs.Get(store::keys::SpecId(project, revision, service));
      const absl::StatusOr<ImageReference> pin = ImageReference::Parse(spec.container().image());
      if (!pin.ok() || !pin->SameRepository(pushed) || pin->tag != pushed.tag) continue;
      v1::PushedPin& next = pins[absl::StrCat(project, "/", service)];
      next.set_revision(revision);
      next.set_digest(pushed.digest);
      next.set_platform(request.platform());
      *next.mutable_other_platforms() = request.other_platforms();
      if (pin->digest != pushed.digest && spec.pull_policy() != v1::PULL_POLICY_ALWAYS) {
        response.add_services(absl::StrCat(service, ".", project));
      }
    }
  }
  std::sort(response.mutable_services()->begin(), response.mutable_services()->end());
  for (const auto& [id, pin] : pins)
    transaction.puts.push_back(codec.Put(store::keys::kPushedPins + id, pin));
  const std::map<std::string, v1::PushedPin> pending = revisions::PendingPushes(view);
  for (const auto& [id, row] : view.pushed_pins.rows) {
    if (!pending.contains(id) && !pins.contains(id))
      transaction.deletes.push_back({store::keys::kPushedPins + id});
  }
}

}  // namespace

absl::StatusOr<v1::PreparePushResponse> PreparePush(const images::ImageHost& host,
                                                    const v1::PreparePushRequest& request,
                                                    const Cancellation& cancellation) {
  v1::PreparePushResponse response;
  UC_ASSIGN_OR_RETURN(const std::string reference, ReferenceTo(request.digest()));
  response.set_present(images::RetainInCluster(host, reference));
  if (response.present()) return response;

  UC_ASSIGN_OR_RETURN(const images::DiskSpace room, images::SpaceForImages(host));
  UC_RETURN_IF_ERROR(room.Require(0));
  v1::LayerList layers;
  *layers.mutable_layers() = request.layers();
  UC_ASSIGN_OR_RETURN(v1::LayerMatch held, images::MatchLayers(host.engine, layers));
  const std::map<std::string, v1::LayerMatch> matches = MatchEverywhere(host, layers, cancellation);
  const auto best =
      std::ranges::max_element(matches, {}, [](const auto& match) { return match.second.count(); });
  if (best != matches.end() && best->second.count() > held.count()) {
    const v1::InspectImageResponse& image = best->second.image();
    const auto copy = [&](const Cancellation& given_up) {
      return images::CopyImage(host, best->first, image, image.id(), given_up);
    };
    UC_ASSIGN_OR_RETURN(const std::string donor, ReferenceTo(image.id()));
    // If this fails, the client sends those layers too.
    images::AcquireImage(host, donor, images::Purpose::kRollout, image, copy, cancellation)
        .IgnoreError();
  }
  // ReceivePush returns the borrowed image.
  UC_ASSIGN_OR_RETURN(held, images::MatchAndProtectLayers(host, layers));
  response.set_held_layers(held.count());
  response.set_donor(held.image().id());
  return response;
}

absl::Status ReceivePush(const images::ImageHost& host, const v1::PushRequest& first,
                         const docker::Engine::ByteSource& source) {
  UC_ASSIGN_OR_RETURN(const std::string reference, ReferenceTo(first.digest()));
  v1::LayerMatch held;
  held.set_count(first.prepared().held_layers());
  held.mutable_image()->set_id(first.prepared().donor());
  const absl::Cleanup give_back = [&] { host.image_records.Unprotect(held.image().id()); };
  const auto load = [&](const Cancellation& given_up) {
    return images::LoadImage(host, first.digest(), held, [&]() -> absl::StatusOr<std::string> {
      if (given_up.cancelled()) return absl::CancelledError("the push was given up");
      return source();
    });
  };
  UC_RETURN_IF_ERROR(images::AcquireImage(host, reference, images::Purpose::kPush, {}, load,
                                          Cancellation::Never()));
  if (first.name().empty()) return absl::OkStatus();
  return images::TagWithReference(host, absl::StrCat(first.name(), "@", first.digest()));
}

absl::StatusOr<v1::DistributeResponse> Distribute(const images::ImageHost& host,
                                                  const v1::DistributeRequest& request,
                                                  const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(ImageReference image, ImageReference::Parse(request.image()));
  if (image.tag.empty() || image.digest.empty()) {
    return absl::InvalidArgumentError(request.image() + " lacks its tag or its digest");
  }
  UC_ASSIGN_OR_RETURN(
      const std::vector<v1::Machine> targets,
      host.mirror.Read([&](const store::ClusterView& view) { return Targets(view, request); }));
  if (targets.empty()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the image is for ", request.platform(), ", and no machine is"));
  }
  std::vector<v1::DistributeResponse::Entry> entries(targets.size());
  ForEachInParallel(targets.size(), kMaxCopiesAtOnce, [&](size_t at) {
    CopyToMachine(host, targets[at], request, entries[at], cancellation);
  });

  v1::DistributeResponse response;
  response.mutable_machines()->Add(entries.begin(), entries.end());
  const auto took = [](const auto& entry) { return FromProto(entry.status()).ok(); };
  if (request.keep_pins() || std::ranges::none_of(entries, took)) return response;
  if (!request.shared_digest().empty()) image.digest = request.shared_digest();
  UC_RETURN_IF_ERROR(
      host.mirror.Update([&](const store::ClusterView& view, store::Transaction& transaction) {
        ReplacePins(view, host.mirror.codec(), image, request, transaction, response);
        return absl::OkStatus();
      }));
  return response;
}

absl::StatusOr<v1::CommandResult> TakeImage(const images::ImageHost& host,
                                            const v1::TakeImageRequest& request,
                                            const Cancellation& cancellation) {
  const std::string& reference = request.image();
  v1::MachineCommand::FetchImage command;
  command.set_image(reference);
  command.set_pull_policy(v1::PULL_POLICY_NEVER);
  v1::CommandResult result;
  UC_ASSIGN_OR_RETURN(*result.mutable_detail(),
                      images::FetchImage(host, command, cancellation, images::Purpose::kPush));
  UC_RETURN_IF_ERROR(images::TagWithReference(host, reference));
  if (request.shared_digest().empty()) return result;
  UC_ASSIGN_OR_RETURN(const images::LocalImage image, images::FindImage(host.engine, reference));
  const std::string shared =
      absl::StrCat(reference.substr(0, reference.find('@')), "@", request.shared_digest());
  UC_RETURN_IF_ERROR(ImageReference::Parse(shared).status());
  UC_RETURN_IF_ERROR(host.engine.TagImage(image.details.id(), kCopiesRepository,
                                          CopyTag(request.shared_digest())));
  // The image's record then names the pin that the deploy will have.
  UC_RETURN_IF_ERROR(images::RetainImage(host, shared, images::Purpose::kPush).status());
  return result;
}

}  // namespace uc::pushes
