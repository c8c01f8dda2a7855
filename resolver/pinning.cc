#include "resolver/pinning.h"

#include <algorithm>
#include <atomic>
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
#include "resolver/notice.h"

namespace uc {
namespace {

// Each holds a stream open, and a daemon serves only so many.
constexpr size_t kMaxLookupsAtOnce = 32;

std::string ShortDigest(const std::string& digest) { return digest.substr(0, 19); }

// Such as "sha256:0123456789ab on m1, m2".
std::string DescribeImage(const HeldImage& image, const Holdings& holdings) {
  std::set<std::string> machines;
  for (const HeldImage& held : holdings.images) {
    if (held.SameAs(image)) machines.insert(held.machine);
  }
  return absl::StrCat(ShortDigest(image.Digest()), " on ", absl::StrJoin(machines, ", "));
}

// Pins the services that name one image, and asks each question at most once.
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
  const MachineFailures& failures() const { return holdings_.failures; }

 private:
  absl::Status PinAll() {
    if (std::any_of(services_.begin(), services_.end(),
                    [&](const v1::ServiceSpec* spec) { return !AlwaysAsksRegistry(*spec); })) {
      UC_ASSIGN_OR_RETURN(holdings_, FindOnMachines(source_, image_));
    }
    for (v1::ServiceSpec* spec : services_) {
      ImageReference pinned = image_;
      UC_ASSIGN_OR_RETURN(pinned.digest, ChooseDigest(*spec));
      spec->mutable_container()->set_image(pinned.ToString());
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::string> ChooseDigest(const v1::ServiceSpec& spec) {
    if (spec.pull_policy() == v1::PULL_POLICY_ALWAYS) return RegistryDigest();
    if (AlwaysAsksRegistry(spec)) return PulledDigest(spec);
    if (const std::optional<ImageReference> pin = PinToKeep(spec)) {
      NoteNewerImage(spec, *pin);
      return pin->digest;
    }
    if (!holdings_.images.empty()) {
      NoteDifferentImages(spec);
      return holdings_.images.front().Digest();
    }
    if (spec.pull_policy() != v1::PULL_POLICY_NEVER) return RegistryDigest();
    return absl::NotFoundError(absl::StrCat(
        "no machine holds the image ", image_.ToString(), ", and the pull policy is `never`",
        failures().empty() ? "" : "; could not look on ", DescribeFailures(failures())));
  }

  // An image that was built on a machine has no registry to pull from.
  absl::StatusOr<std::string> PulledDigest(const v1::ServiceSpec& spec) {
    absl::StatusOr<std::string> digest = RegistryDigest();
    if (digest.ok() || absl::IsCancelled(digest.status())) return digest;
    UC_ASSIGN_OR_RETURN(holdings_, FindOnMachines(source_, image_));
    if (holdings_.images.empty() || !holdings_.images.front().digests.empty()) return digest;
    notices_.push_back(MakeNotice(v1::Notice::LEVEL_WARNING, spec.name(),
                                  absl::StrCat("takes the newest image on the machines (",
                                               DescribeImage(holdings_.images.front(), holdings_),
                                               "): ", digest.status().message())));
    return holdings_.images.front().Digest();
  }

  bool AlwaysAsksRegistry(const v1::ServiceSpec& spec) const {
    return spec.pull_policy() == v1::PULL_POLICY_ALWAYS ||
           (pull_ && spec.pull_policy() == v1::PULL_POLICY_MISSING);
  }

  absl::StatusOr<std::string> RegistryDigest() {
    if (registry_digest_.empty()) {
      const std::vector<std::string> machines(context_.machines().begin(),
                                              context_.machines().end());
      UC_ASSIGN_OR_RETURN(registry_digest_, FindInRegistry(source_, image_, machines, failures()));
    }
    return registry_digest_;
  }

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

  // Pulling by digest moves no tag, so the pinned image may be on the machines without the tag.
  std::optional<HeldImage> FindPinnedImage(const ImageReference& pin) const {
    for (const HeldImage& held : holdings_.images) {
      if (held.Has(pin.digest)) return held;
    }
    std::vector<std::string> answering;
    for (const std::string& machine : context_.machines()) {
      if (!failures().contains(machine)) answering.push_back(machine);
    }
    const absl::StatusOr<Holdings> found = FindOnMachines(source_, pin, answering);
    if (!found.ok() || found->images.empty()) return std::nullopt;
    return found->images.front();
  }

  void NoteNewerImage(const v1::ServiceSpec& spec, const ImageReference& pin) {
    if (holdings_.images.empty()) return;
    const HeldImage& newest = *std::max_element(
        holdings_.images.begin(), holdings_.images.end(),
        [](const HeldImage& a, const HeldImage& b) { return a.created < b.created; });
    const std::optional<HeldImage> pinned = FindPinnedImage(pin);
    if (pinned && (newest.SameAs(*pinned) || newest.created <= pinned->created)) return;
    notices_.push_back(
        MakeNotice(v1::Notice::LEVEL_NOTE, spec.name(),
                   absl::StrCat("stays on ", ShortDigest(pin.digest), ", although machines hold ",
                                pinned ? "a newer " : "a different ", image_.ToString(), " (",
                                DescribeImage(newest, holdings_), "); --pull chooses again")));
  }

  void NoteDifferentImages(const v1::ServiceSpec& spec) {
    const HeldImage& winner = holdings_.images.front();
    std::set<std::string> losers;
    for (const HeldImage& held : holdings_.images) {
      if (!held.SameAs(winner)) losers.insert(DescribeImage(held, holdings_));
    }
    if (losers.empty()) return;
    const bool newest =
        std::none_of(holdings_.images.begin(), holdings_.images.end(),
                     [&](const HeldImage& held) { return held.created > winner.created; });
    notices_.push_back(MakeNotice(
        v1::Notice::LEVEL_NOTE, spec.name(),
        absl::StrCat("machines hold different images as ", image_.ToString(), ": the newest",
                     newest ? "" : " from a registry", ", ", DescribeImage(winner, holdings_),
                     ", wins over ", absl::StrJoin(losers, " and "))));
  }

  ImageReference image_;
  const v1::ResolveContext& context_;
  bool pull_;
  ImageSource& source_;
  std::vector<v1::ServiceSpec*> services_;

  Holdings holdings_;
  std::string registry_digest_;
  absl::Status status_;
  std::vector<v1::Notice> notices_;
};

void RunTogether(std::vector<ImagePinner>& pinners) {
  std::atomic<size_t> next = 0;
  TaskGroup threads;
  for (size_t i = 0; i < std::min(pinners.size(), kMaxLookupsAtOnce); ++i) {
    threads.Run([&](const Cancellation& /*stopping*/) {
      for (size_t index = next++; index < pinners.size(); index = next++) pinners[index].Run();
    });
  }
  threads.Wait();
}

absl::Status CombinedStatus(const std::vector<ImagePinner>& pinners) {
  absl::Status combined;
  for (const ImagePinner& pinner : pinners) {
    const absl::Status& status = pinner.status();
    if (status.ok()) continue;
    // These are about the call, and would read the same for every image.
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

}  // namespace

absl::Status PinImages(v1::Deployment& deployment, const v1::ResolveContext& context, bool pull,
                       ImageSource& source, std::vector<v1::Notice>& notices) {
  std::vector<ImagePinner> pinners;
  std::map<std::string, size_t> indexes;
  for (v1::ServiceSpec& spec : *deployment.mutable_services()) {
    UC_ASSIGN_OR_RETURN(ImageReference image, ImageReference::Parse(spec.container().image()));
    if (!image.digest.empty()) continue;
    if (image.tag.empty()) image.tag = "latest";
    const auto [entry, added] = indexes.emplace(image.ToString(), pinners.size());
    if (added) pinners.emplace_back(image, context, pull, source);
    pinners[entry->second].Add(spec);
  }
  RunTogether(pinners);
  CollectNotices(pinners, notices);
  return CombinedStatus(pinners);
}

}  // namespace uc
