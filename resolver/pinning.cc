#include "resolver/pinning.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/threads.h"
#include "resolver/image_lookup.h"
#include "resolver/local_images.h"
#include "resolver/notice.h"
#include "resolver/platforms.h"

namespace uc {
namespace {

// Each lookup holds a stream open, and a daemon serves a limited number of streams.
constexpr size_t kMaxLookupsAtOnce = 32;
// In a cluster of more machines than this, an image that needs no choice is not looked for on all.
constexpr int kSmallCluster = 16;
constexpr int kSampleMachines = 3;
constexpr absl::Duration kQuickLookupTimeout = absl::Seconds(3);

std::string ShortDigest(const std::string& digest) { return digest.substr(0, 19); }

// Returns a description such as "sha256:0123456789ab on m1, m2".
std::string DescribeImage(const ImageOnMachine& image, const ImageLookupResult& lookup) {
  std::set<std::string> machines;
  for (const ImageOnMachine& held : lookup.images) {
    if (held.SameAs(image)) machines.insert(held.machine);
  }
  return absl::StrCat(ShortDigest(image.Digest()), " on ", absl::StrJoin(machines, ", "));
}

template <typename Platforms>
void SetPlatforms(const Platforms& platforms, v1::ServiceSpec& spec) {
  if (platforms.empty()) return;
  spec.mutable_placement()->mutable_platforms()->Assign(platforms.begin(), platforms.end());
}

// If the service is already pinned to `digest`, copies the deployed platforms and `local_image`
// into `spec`, and returns true. The spec thus stays the same as long as the digest does, whichever
// machine or registry answers this time.
bool CopyDeployedImageFields(const v1::ResolveContext& context, const std::string& digest,
                             v1::ServiceSpec& spec) {
  const auto pin = context.pins().find(spec.name());
  if (pin == context.pins().end() || !absl::EndsWith(pin->second, "@" + digest)) return false;
  if (std::ranges::count(context.local_pins(), spec.name()) > 0) spec.set_local_image(true);
  const auto platforms = context.pin_platforms().find(spec.name());
  if (platforms != context.pin_platforms().end()) SetPlatforms(platforms->second.values(), spec);
  return true;
}

// Pins all the services that name one image, and shares the lookups among them. Call Add for each
// service, then Run once, then read the results. Run changes the specs in place, so they must
// outlive it.
class ImagePinner {
 public:
  ImagePinner(ImageReference image, const v1::ResolveContext& context, bool pull,
              ImageSource& source)
      : image_(std::move(image)), context_(context), pull_(pull), source_(source) {}

  void Add(v1::ServiceSpec& spec) { services_.push_back(&spec); }

  void Run() {
    std::vector<std::string> names;
    names.reserve(services_.size());
    for (const v1::ServiceSpec* spec : services_) names.push_back(spec->name());
    status_ = Annotate(PinAll(), absl::StrCat(names.size() == 1 ? "service " : "services ",
                                              absl::StrJoin(names, ", ")));
  }

  const absl::Status& status() const { return status_; }
  const std::vector<v1::Notice>& notices() const { return notices_; }
  const MachineFailures& failures() const { return on_machines_.failures; }

 private:
  absl::Status PinAll() {
    UC_RETURN_IF_ERROR(LookOnMachines());
    for (v1::ServiceSpec* spec : services_) {
      UC_ASSIGN_OR_RETURN(const PinnedImage chosen,
                          image_.digest.empty() ? Choose(*spec) : InspectPlatforms(*spec));
      if (IsLocal(*spec, chosen.digest)) spec->set_local_image(true);
      ImageReference pinned = image_;
      pinned.digest = chosen.digest;
      if (image_.digest.empty()) spec->mutable_container()->set_image(pinned.ToString());
      if (!CopyDeployedImageFields(context_, chosen.digest, *spec))
        SetPlatforms(chosen.platforms, *spec);
    }
    return absl::OkStatus();
  }

  absl::Status LookOnMachines() {
    const auto all = [&](const auto& holds) {
      return std::ranges::all_of(services_,
                                 [&](const v1::ServiceSpec* spec) { return holds(*spec); });
    };
    const bool large = context_.machines_size() > kSmallCluster;
    if (image_.digest.empty()) {
      if (all([&](const v1::ServiceSpec& spec) {
            return AlwaysAsksRegistry(spec) && (spec.pull_policy() == v1::PULL_POLICY_ALWAYS ||
                                                !NamesNoRegistry(spec.container().image()));
          }))
        return absl::OkStatus();
      // With a pin to keep, the machines' images serve only for the note about a newer one.
      sampled_ = large && all([&](const v1::ServiceSpec& spec) {
                   return !AlwaysAsksRegistry(spec) && PinToKeep(spec);
                 });
    } else if (large && all([&](const v1::ServiceSpec& spec) { return MayAskRegistry(spec); }) &&
               IsInRegistryAtOnce()) {
      return absl::OkStatus();
    }
    UC_ASSIGN_OR_RETURN(
        on_machines_,
        FindOnMachines(source_, image_, sampled_ ? Sample() : std::vector<std::string>()));
    return absl::OkStatus();
  }

  // Asks a few machines' registry for the digest, unless they show that it is an image's id.
  bool IsInRegistryAtOnce() {
    const absl::StatusOr<ImageLookupResult> held = FindOnMachines(source_, image_, Sample());
    if (!held.ok() || std::ranges::any_of(held->images, [](const ImageOnMachine& one) {
          return one.digests.empty();
        }))
      return false;
    absl::StatusOr<PinnedImage> found =
        FindInRegistry(source_, image_, Sample(), {}, kQuickLookupTimeout);
    if (found.ok()) in_registry_ = std::move(found);
    return in_registry_.has_value();
  }

  // Returns whether the pin must never be looked up in a registry, because it is an image id or
  // because the image's name stays local.
  bool IsLocal(const v1::ServiceSpec& spec, const std::string& digest) const {
    return StaysLocal(spec, context_) ||
           std::ranges::any_of(on_machines_.images, [&](const ImageOnMachine& held) {
             return held.id == digest && held.digests.empty();
           });
  }

  bool MayAskRegistry(const v1::ServiceSpec& spec) const {
    return spec.pull_policy() != v1::PULL_POLICY_NEVER && !StaysLocal(spec, context_);
  }

  // Chooses the digest for an image that has none. Unless the registry must be asked, the existing
  // pin comes first, then the best image on the machines, then the registry.
  absl::StatusOr<PinnedImage> Choose(const v1::ServiceSpec& spec) {
    if (AlwaysAsksRegistry(spec))
      return spec.pull_policy() == v1::PULL_POLICY_ALWAYS ? FromRegistry() : ChooseForPull(spec);
    if (const std::optional<ImageReference> pin = PinToKeep(spec)) {
      ReportNewerImage(spec, *pin);
      return PinnedImage{pin->digest};
    }
    if (!on_machines_.images.empty()) {
      ReportDifferentImages(spec);
      return FromMachines(spec, on_machines_.images.front().Digest());
    }
    if (MayAskRegistry(spec)) return FromRegistry();
    const std::string name = image_.ToString();
    const bool never = spec.pull_policy() == v1::PULL_POLICY_NEVER;
    std::string message = absl::StrCat(
        "no machine holds the image ", name,
        never ? ", and the pull policy is `never`"
              : ", and no registry is asked for a name that is built here",
        failures().empty() ? "" : "; could not look on ", DescribeFailures(failures()));
    if (!never) {
      absl::StrAppend(&message, "\nIf you do mean Docker Hub's, name it docker.io/", name,
                      ". Otherwise build it, and then: uc image push ", name);
    }
    return absl::NotFoundError(message);
  }

  // Finds the platforms of an image that already has a digest. Whether the image can be fetched is
  // left for the rollout to find out.
  absl::StatusOr<PinnedImage> InspectPlatforms(const v1::ServiceSpec& spec) {
    if (!on_machines_.images.empty()) return FromMachines(spec, image_.digest);
    PinnedImage pinned = {image_.digest};
    if (MayAskRegistry(spec)) pinned.platforms = FromRegistry().value_or(pinned).platforms;
    return pinned;
  }

  // Pins `digest`, which the machines hold. A machine holds only its own platform of a
  // multi-platform index, so the registry is asked for the others, but only if the cluster has a
  // machine that needs one.
  absl::StatusOr<PinnedImage> FromMachines(const v1::ServiceSpec& spec, const std::string& digest) {
    const ImageOnMachine& best = on_machines_.images.front();
    PinnedImage pinned = {digest};
    for (const ImageOnMachine& held : on_machines_.images) {
      if (held.SameAs(best) && !held.platform.empty()) pinned.platforms.insert(held.platform);
    }
    if (best.digests.empty() || !MayAskRegistry(spec)) return pinned;
    UC_ASSIGN_OR_RETURN(const std::vector<std::string> needed, source_.MachinePlatforms());
    const auto is_held = [&](const std::string& one) {
      return AnyPlatformMatches(pinned.platforms, one);
    };
    if (pinned.platforms.empty() || std::all_of(needed.begin(), needed.end(), is_held))
      return PinnedImage{digest};
    ImageReference index = image_;
    index.digest = digest;
    pinned.platforms =
        FindInRegistry(source_, index, Machines(), failures()).value_or(pinned).platforms;
    return pinned;
  }

  // Chooses the digest for --pull. That is normally the registry's, but an image that was built on
  // a machine has no registry to pull from.
  absl::StatusOr<PinnedImage> ChooseForPull(const v1::ServiceSpec& spec) {
    if (NamesNoRegistry(spec.container().image()) && !on_machines_.images.empty() &&
        on_machines_.images.front().digests.empty()) {
      notices_.push_back(MakeNotice(
          v1::Notice::LEVEL_NOTE, spec.name(),
          absl::StrCat("takes the newest image on the machines (",
                       DescribeImage(on_machines_.images.front(), on_machines_),
                       "), which came from no registry; for Docker Hub's, name it docker.io/",
                       image_.ToString())));
      return FromMachines(spec, on_machines_.images.front().Digest());
    }
    absl::StatusOr<PinnedImage> pulled = FromRegistry();
    if (pulled.ok() || absl::IsCancelled(pulled.status())) return pulled;
    UC_ASSIGN_OR_RETURN(on_machines_, FindOnMachines(source_, image_));
    if (on_machines_.images.empty() || !on_machines_.images.front().digests.empty()) return pulled;
    notices_.push_back(
        MakeNotice(v1::Notice::LEVEL_WARNING, spec.name(),
                   absl::StrCat("takes the newest image on the machines (",
                                DescribeImage(on_machines_.images.front(), on_machines_),
                                "): ", pulled.status().message())));
    return FromMachines(spec, on_machines_.images.front().Digest());
  }

  bool AlwaysAsksRegistry(const v1::ServiceSpec& spec) const {
    return MayAskRegistry(spec) && (spec.pull_policy() == v1::PULL_POLICY_ALWAYS ||
                                    (pull_ && spec.pull_policy() == v1::PULL_POLICY_MISSING));
  }

  std::vector<std::string> Machines() const {
    return {context_.machines().begin(), context_.machines().end()};
  }

  std::vector<std::string> Sample() const {
    return {context_.machines().begin(), context_.machines().begin() + kSampleMachines};
  }

  absl::StatusOr<PinnedImage> FromRegistry() {
    if (!in_registry_) in_registry_ = FindInRegistry(source_, image_, Machines(), failures());
    return *in_registry_;
  }

  // Returns the service's existing pin, unless --pull is given or the repository or the tag has
  // changed.
  std::optional<ImageReference> PinToKeep(const v1::ServiceSpec& spec) const {
    const auto entry = context_.pins().find(spec.name());
    if (pull_ || entry == context_.pins().end()) return std::nullopt;
    const absl::StatusOr<ImageReference> pin = ImageReference::Parse(entry->second);
    if (!pin.ok() || !pin->SameRepository(image_) || pin->tag != image_.tag ||
        pin->digest.empty()) {
      return std::nullopt;
    }
    return *pin;
  }

  // Looks for the pinned image on the machines. Pulling by digest moves no tag, so the image may be
  // there without its tag.
  std::optional<ImageOnMachine> FindPinnedImage(const ImageReference& pin) const {
    for (const ImageOnMachine& held : on_machines_.images) {
      if (held.Has(pin.digest)) return held;
    }
    std::vector<std::string> answering;
    for (const std::string& machine : sampled_ ? Sample() : Machines()) {
      if (!failures().contains(machine)) answering.push_back(machine);
    }
    if (answering.empty()) return std::nullopt;
    const absl::StatusOr<ImageLookupResult> found = FindOnMachines(source_, pin, answering);
    if (!found.ok() || found->images.empty()) return std::nullopt;
    return found->images.front();
  }

  void ReportNewerImage(const v1::ServiceSpec& spec, const ImageReference& pin) {
    if (on_machines_.images.empty()) return;
    const ImageOnMachine& newest = *std::max_element(
        on_machines_.images.begin(), on_machines_.images.end(),
        [](const ImageOnMachine& a, const ImageOnMachine& b) { return a.created < b.created; });
    const std::optional<ImageOnMachine> pinned = FindPinnedImage(pin);
    if (pinned ? newest.SameAs(*pinned) || newest.created <= pinned->created : sampled_) return;
    notices_.push_back(
        MakeNotice(v1::Notice::LEVEL_NOTE, spec.name(),
                   absl::StrCat("stays on ", ShortDigest(pin.digest), ", although machines hold ",
                                pinned ? "a newer " : "a different ", image_.ToString(), " (",
                                DescribeImage(newest, on_machines_), "); --pull chooses again")));
  }

  void ReportDifferentImages(const v1::ServiceSpec& spec) {
    const ImageOnMachine& winner = on_machines_.images.front();
    std::set<std::string> losers;
    for (const ImageOnMachine& held : on_machines_.images) {
      if (!held.SameAs(winner)) losers.insert(DescribeImage(held, on_machines_));
    }
    if (losers.empty()) return;
    const bool newest =
        std::none_of(on_machines_.images.begin(), on_machines_.images.end(),
                     [&](const ImageOnMachine& held) { return held.created > winner.created; });
    notices_.push_back(MakeNotice(
        v1::Notice::LEVEL_NOTE, spec.name(),
        absl::StrCat("machines hold different images as ", image_.ToString(), ": the newest",
                     newest ? "" : " from a registry", ", ", DescribeImage(winner, on_machines_),
                     ", wins over ", absl::StrJoin(losers, " and "))));
  }

  ImageReference image_;
  const v1::ResolveContext& context_;
  bool pull_;
  ImageSource& source_;
  std::vector<v1::ServiceSpec*> services_;

  // Whether only a few machines are asked.
  bool sampled_ = false;
  ImageLookupResult on_machines_;
  std::optional<absl::StatusOr<PinnedImage>> in_registry_;
  absl::Status status_;
  std::vector<v1::Notice> notices_;
};

absl::Status CombinedStatus(const std::vector<ImagePinner>& pinners) {
  absl::Status combined;
  for (const ImagePinner& pinner : pinners) {
    const absl::Status& status = pinner.status();
    if (status.ok()) continue;
    // These errors concern the call itself, so they would read the same for every image.
    if (absl::IsCancelled(status) || absl::IsUnavailable(status)) return status;
    combined = combined.ok() ? status
                             : absl::Status(combined.code(), absl::StrCat(combined.message(), "\n",
                                                                          status.message()));
  }
  return combined;
}

void CollectNotices(const std::vector<ImagePinner>& pinners, std::vector<v1::Notice>& notices) {
  MachineFailures failures;
  for (const ImagePinner& pinner : pinners) {
    failures.insert(pinner.failures().begin(), pinner.failures().end());
    notices.insert(notices.end(), pinner.notices().begin(), pinner.notices().end());
  }
  if (failures.empty()) return;
  notices.push_back(MakeNotice(v1::Notice::LEVEL_WARNING, "",
                               "could not look for images on " + DescribeFailures(failures)));
}

// Runs one ImagePinner for each distinct image that the predicate `wanted` accepts.
template <typename Wanted>
absl::StatusOr<std::vector<ImagePinner>> RunPinners(v1::Deployment& deployment,
                                                    const v1::ResolveContext& context, bool pull,
                                                    ImageSource& source, const Wanted& wanted) {
  std::vector<ImagePinner> pinners;
  std::map<std::string, size_t> indexes;
  for (v1::ServiceSpec& spec : *deployment.mutable_services()) {
    UC_ASSIGN_OR_RETURN(ImageReference image, ImageReference::Parse(spec.container().image()));
    if (!wanted(image.digest, spec)) continue;
    if (image.tag.empty() && image.digest.empty()) image.tag = "latest";
    const auto [entry, added] = indexes.emplace(image.ToString(), pinners.size());
    if (added) pinners.emplace_back(image, context, pull, source);
    pinners[entry->second].Add(spec);
  }
  ForEachInParallel(pinners.size(), kMaxLookupsAtOnce, [&](size_t index) { pinners[index].Run(); });
  return pinners;
}

absl::Status CheckPlatform(const v1::ServiceSpec& spec) {
  const auto& offered = spec.placement().platforms();
  const std::string& wanted = spec.container().platform();
  if (offered.empty() || AnyPlatformMatches(offered, wanted)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("service ", spec.name(), ": its platform is ", wanted, ", but the image ",
                   spec.container().image(), " is for ", absl::StrJoin(offered, ", ")));
}

}  // namespace

absl::Status PinImages(v1::Deployment& deployment, const v1::ResolveContext& context, bool pull,
                       ImageSource& source, std::vector<v1::Notice>& notices) {
  const auto is_unpinned = [](const std::string& digest, const v1::ServiceSpec& /*spec*/) {
    return digest.empty();
  };
  UC_ASSIGN_OR_RETURN(const auto pinners,
                      RunPinners(deployment, context, pull, source, is_unpinned));
  CollectNotices(pinners, notices);
  UC_RETURN_IF_ERROR(CombinedStatus(pinners));
  for (const v1::ServiceSpec& spec : deployment.services()) UC_RETURN_IF_ERROR(CheckPlatform(spec));
  return absl::OkStatus();
}

absl::Status InspectPinnedImages(v1::Deployment& deployment, const v1::ResolveContext& context,
                                 ImageSource& source) {
  const auto is_unknown = [&](const std::string& digest, v1::ServiceSpec& spec) {
    return !digest.empty() && spec.placement().platforms().empty() &&
           !CopyDeployedImageFields(context, digest, spec);
  };
  UC_ASSIGN_OR_RETURN(const auto pinners,
                      RunPinners(deployment, context, /*pull=*/false, source, is_unknown));
  return CombinedStatus(pinners);
}

}  // namespace uc
