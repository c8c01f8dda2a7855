#include "machine/images/images.h"

#include <algorithm>
#include <random>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "machine/peers/broadcast.h"
#include "resolver/image_reference.h"

namespace uc {
namespace {

// A copy loses its registry digest on the way, so it is tagged with the digest in this repository.
constexpr char kCopiesRepository[] = "uc.internal/copies";
constexpr absl::Duration kInspectTimeout = absl::Seconds(3);
constexpr absl::Duration kCopyTimeout = absl::Hours(1);
constexpr size_t kMaxSourcesTried = 3;

std::string CopyTag(const std::string& digest) { return digest.substr(digest.find(':') + 1); }

// The live machines that hold the image, shuffled so that copies do not all come from one.
std::vector<v1::MachineReply> FindHolders(Peers& peers, const Mirror& mirror,
                                          const std::string& image) {
  const std::vector<Recipient> live = mirror.Read([](const ClusterView& view) {
    std::vector<Recipient> recipients = Everyone(view, kInspectTimeout);
    std::erase_if(recipients, [&](const Recipient& one) { return !view.IsLive(one.machine_id); });
    return recipients;
  });
  v1::Query query;
  query.mutable_inspect_image()->set_image(image);
  std::vector<v1::MachineReply> holders = Broadcast(peers, live, query);
  std::erase_if(holders, [](const v1::MachineReply& reply) { return !reply.has_payload(); });
  std::shuffle(holders.begin(), holders.end(), std::random_device());
  holders.resize(std::min(holders.size(), kMaxSourcesTried));
  return holders;
}

// Whether `digest` is the image's id, which no registry would know it by.
bool IsPinnedById(const v1::InspectImageResponse& image, const std::string& digest) {
  return image.id() == digest &&
         std::none_of(image.repo_digests().begin(), image.repo_digests().end(),
                      [&](const std::string& known) { return absl::EndsWith(known, digest); });
}

absl::Status Copy(Engine& engine, Peers& peers, const v1::MachineReply& holder,
                  const std::string& digest, const Cancellation& cancellation) {
  const std::string& id = holder.payload().inspect_image().id();
  UC_RETURN_IF_ERROR(
      peers.ReadImage({holder.machine_id(), kCopyTimeout, &cancellation}, id,
                      [&](const Peers::ByteSource& source) { return engine.LoadImage(source); }));
  // An id is a hash of the content, so finding it here proves the copy.
  return engine.TagImage(id, kCopiesRepository, CopyTag(digest));
}

}  // namespace

absl::StatusOr<LocalImage> FindImage(Engine& engine, const std::string& reference) {
  UC_ASSIGN_OR_RETURN(const ImageReference parsed, ImageReference::Parse(reference));
  const std::string& digest = parsed.digest;
  absl::StatusOr<v1::InspectImageResponse> image = engine.InspectImage(parsed.ToString());
  if (image.ok()) return LocalImage{.name = parsed.ToString(), .details = *std::move(image)};
  if (digest.empty()) return image.status();
  for (const std::string& other : {digest, absl::StrCat(kCopiesRepository, ":", CopyTag(digest))}) {
    if (absl::IsNotFound(image.status())) image = engine.InspectImage(other);
  }
  if (absl::IsNotFound(image.status())) return absl::NotFoundError("no such image: " + reference);
  UC_RETURN_IF_ERROR(image.status());
  return LocalImage{.name = image->id(), .details = *image};
}

absl::StatusOr<std::string> FetchImage(Engine& engine, Peers& peers, const Mirror& mirror,
                                       const v1::Order::FetchImage& order,
                                       const Cancellation& cancellation) {
  UC_ASSIGN_OR_RETURN(const ImageReference image, ImageReference::Parse(order.image()));
  if (image.digest.empty()) return absl::InvalidArgumentError(order.image() + " is not pinned");
  const absl::Status found = FindImage(engine, order.image()).status();
  if (found.ok()) return "already there";
  if (!absl::IsNotFound(found)) return found;

  const std::vector<v1::MachineReply> holders = FindHolders(peers, mirror, order.image());
  const bool by_id = std::any_of(holders.begin(), holders.end(), [&](const auto& holder) {
    return IsPinnedById(holder.payload().inspect_image(), image.digest);
  });
  std::vector<std::string> failures;
  if (!by_id && order.pull_policy() != v1::PULL_POLICY_NEVER) {
    const absl::Status pulled = engine.PullImage(image.FamiliarName(), image.digest, cancellation);
    if (pulled.ok()) return "pulled";
    if (IsTransient(pulled) || absl::IsCancelled(pulled)) return pulled;
    failures.push_back(absl::StrCat("the pull failed: ", pulled.message()));
  }
  for (const v1::MachineReply& holder : holders) {
    const absl::Status copied = Copy(engine, peers, holder, image.digest, cancellation);
    if (copied.ok()) return "copied from " + holder.machine();
    failures.push_back(
        absl::StrCat("the copy from ", holder.machine(), " failed: ", copied.message()));
  }
  if (holders.empty()) failures.emplace_back("no machine that is up holds it");
  return absl::NotFoundError(absl::StrJoin(failures, "; "));
}

}  // namespace uc
