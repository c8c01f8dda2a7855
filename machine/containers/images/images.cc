#include "machine/containers/images/images.h"

#include <algorithm>
#include <iterator>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "base/exponential_backoff.h"
#include "base/status.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/containers/images/acquire.h"
#include "machine/containers/images/logins.h"
#include "machine/containers/images/transfer.h"
#include "machine/host/docker/errors.h"
#include "resolver/image_reference.h"
#include "resolver/platforms.h"

namespace uc::images {
namespace {

constexpr absl::Duration kInspectTimeout = absl::Seconds(3);
// The second search for a copy waits longer: when the registry has failed, a busy machine may have
// the only one.
constexpr absl::Duration kLastInspectTimeout = absl::Seconds(20);
constexpr size_t kMaxSourcesTried = 3;
constexpr absl::Duration kRateLimitWait = absl::Minutes(5);

// Returns whether `digest` is only the image's id, by which no registry knows the image.
bool IsPinnedById(const v1::InspectImageResponse& image, const std::string& digest) {
  return image.id() == digest &&
         std::ranges::none_of(image.repo_digests(), [&](const std::string& known) {
           return absl::EndsWith(known, digest);
         });
}

// Whom to ask for an image.
enum class Search : uint8_t {
  // A few machines that have a replica of it.
  kUsers,
  // Those, and the leaders of rollouts, to which clients push images.
  kLikely,
  kEveryone,
};

std::set<std::string> LikelyHolders(const store::ClusterView& view, const std::string& reference,
                                    Search search) {
  std::set<std::string> users;
  for (const auto& [name, row] : view.replicas.rows) {
    if (row.value.image() == reference && view.IsLive(row.value.machine_id()))
      users.insert(row.value.machine_id());
  }
  std::set<std::string> ids;
  std::ranges::sample(users, std::inserter(ids, ids.end()), kMaxSourcesTried, std::random_device());
  if (search == Search::kUsers) return ids;
  for (const auto& [name, row] : view.locks.rows) ids.insert(row.value.machine_id());
  return ids;
}

// Returns the live machines that hold the image, shuffled so that the copies do not all come from
// one machine.
std::vector<v1::MachineReply> FindHolders(const ImageHost& host, const std::string& reference,
                                          Search search, absl::Duration timeout,
                                          bool keep = false) {
  const std::vector<peers::Recipient> live = host.mirror.Read([&](const store::ClusterView& view) {
    const std::set<std::string> likely = LikelyHolders(view, reference, search);
    std::vector<peers::Recipient> recipients = peers::AllRecipients(view, timeout);
    std::erase_if(recipients, [&](const peers::Recipient& one) {
      return !view.IsLive(one.machine_id) ||
             (search != Search::kEveryone && !likely.contains(one.machine_id));
    });
    return recipients;
  });
  v1::Query query;
  query.mutable_inspect_image()->set_image(reference);
  query.mutable_inspect_image()->set_keep(keep);
  std::vector<v1::MachineReply> holders = peers::Broadcast(host.peers, live, query);
  std::erase_if(holders, [](const v1::MachineReply& reply) { return !reply.has_payload(); });
  std::shuffle(holders.begin(), holders.end(), std::random_device());
  return holders;
}

// Returns the few machines from which a copy is to be tried.
std::vector<v1::MachineReply> FindSources(const ImageHost& host, const std::string& reference,
                                          const std::string& digest, Search search,
                                          absl::Duration timeout = kInspectTimeout) {
  std::vector<v1::MachineReply> holders = FindHolders(host, reference, search, timeout);
  // Under the digest of an index, each machine holds the image of its own platform.
  std::erase_if(holders, [&](const v1::MachineReply& holder) {
    const v1::InspectImageResponse& held = holder.payload().inspect_image();
    return held.lacks_files() ||
           (!IsPinnedById(held, digest) && !PlatformsMatch(held.platform(), host.platform));
  });
  holders.resize(std::min(holders.size(), kMaxSourcesTried));
  return holders;
}

absl::StatusOr<std::string> PullOrCopy(const ImageHost& host,
                                       const v1::MachineCommand::FetchImage& command,
                                       const std::string& digest,
                                       std::vector<v1::MachineReply> holders,
                                       const Cancellation& cancellation) {
  const bool by_id = std::ranges::any_of(holders, [&](const auto& holder) {
    return IsPinnedById(holder.payload().inspect_image(), digest);
  });
  std::vector<std::string> failures;
  bool disk_full = false;
  bool rate_limited = false;
  if (!by_id && command.pull_policy() != v1::PULL_POLICY_NEVER) {
    const absl::Status pulled = PullImage(host, command.image(), cancellation);
    if (pulled.ok()) return "pulled";
    if (IsTransient(pulled) || absl::IsCancelled(pulled)) return pulled;
    failures.push_back(absl::StrCat("the pull failed: ", pulled.message()));
    disk_full = docker::IsDiskFull(pulled);
    rate_limited = docker::IsRateLimited(pulled);
  }
  if (holders.empty())
    holders = FindSources(host, command.image(), digest, Search::kEveryone, kLastInspectTimeout);
  for (const v1::MachineReply& holder : holders) {
    const absl::Status copied = CopyImage(host, holder.machine_id(),
                                          holder.payload().inspect_image(), digest, cancellation);
    if (copied.ok()) return "copied from " + holder.machine();
    failures.push_back(
        absl::StrCat("the copy from ", holder.machine(), " failed: ", copied.message()));
    disk_full = disk_full || docker::IsDiskFull(copied);
  }
  if (holders.empty()) failures.emplace_back("no machine that is up holds it");
  const absl::Status status(rate_limited && !disk_full ? absl::StatusCode::kResourceExhausted
                                                       : absl::StatusCode::kNotFound,
                            absl::StrJoin(failures, "; "));
  return disk_full ? docker::MarkDiskFull(status) : status;
}

// Repeats PullOrCopy while the registry limits its rate. Meanwhile another machine may get the
// image.
absl::StatusOr<std::string> PullOrCopyPatiently(const ImageHost& host,
                                                const v1::MachineCommand::FetchImage& command,
                                                const std::string& digest,
                                                std::vector<v1::MachineReply> holders,
                                                const Cancellation& cancellation) {
  const absl::Time deadline = absl::Now() + kRateLimitWait;
  ExponentialBackoff backoff(absl::Seconds(2), absl::Minutes(1));
  while (true) {
    absl::StatusOr<std::string> how =
        PullOrCopy(host, command, digest, std::exchange(holders, {}), cancellation);
    if (!absl::IsResourceExhausted(how.status())) return how;
    const absl::Duration pause = backoff.Next();
    if (absl::Now() + pause > deadline) {
      return absl::NotFoundError(absl::StrCat(how.status().message(),
                                              ". The registry limits its rate; for a higher limit, "
                                              "run `docker login` before you deploy"));
    }
    if (!cancellation.Sleep(pause)) return absl::CancelledError("the fetch was given up");
  }
}

}  // namespace

bool RetainInCluster(const ImageHost& host, const std::string& reference) {
  return std::ranges::any_of(
      FindHolders(host, reference, Search::kEveryone, kInspectTimeout, /*keep=*/true),
      [](const v1::MachineReply& holder) {
        return !holder.payload().inspect_image().lacks_files();
      });
}

absl::StatusOr<std::string> FetchImage(const ImageHost& host,
                                       const v1::MachineCommand::FetchImage& command,
                                       const Cancellation& cancellation, Purpose purpose) {
  UC_ASSIGN_OR_RETURN(const ImageReference image, ImageReference::Parse(command.image()));
  if (image.digest.empty()) return absl::InvalidArgumentError(command.image() + " is not pinned");
  const absl::Status found = RetainImage(host, command.image(), purpose).status();
  if (found.ok()) return "already there";
  if (!absl::IsNotFound(found)) return found;

  // A new image has no users, so it is pulled without a question to any machine.
  const bool pulls = command.pull_policy() != v1::PULL_POLICY_NEVER;
  std::vector<v1::MachineReply> holders =
      FindSources(host, command.image(), image.digest, pulls ? Search::kUsers : Search::kLikely);
  if (holders.empty() && !pulls)
    holders = FindSources(host, command.image(), image.digest, Search::kEveryone);
  absl::StatusOr<std::string> how;
  const auto transfer = [&](const Cancellation& transfer_cancellation) {
    how = PullOrCopyPatiently(host, command, image.digest, holders, transfer_cancellation);
    return how.status();
  };
  const v1::InspectImageResponse known =
      holders.empty() ? v1::InspectImageResponse() : holders.front().payload().inspect_image();
  UC_RETURN_IF_ERROR(AcquireImage(host, command.image(), purpose, known, transfer, cancellation));
  return how;
}

absl::Status TagWithReference(const ImageHost& host, const std::string& reference) {
  UC_ASSIGN_OR_RETURN(const ImageReference name, ImageReference::Parse(reference));
  const absl::ReaderMutexLock lock(&host.image_records.removal_mutex());
  UC_ASSIGN_OR_RETURN(const LocalImage image, FindImage(host.engine, reference));
  const std::string tag =
      absl::StrCat(name.FamiliarName(), ":", name.tag.empty() ? "latest" : name.tag);
  host.image_records.Edit(image.details.id(), [&](v1::LocalImageRecord& record) {
    if (std::ranges::count(record.tags(), tag) == 0) record.add_tags(tag);
  });
  return host.engine.TagImage(image.details.id(), name.FamiliarName(), name.tag);
}

absl::StatusOr<v1::ListImagesResponse> ListImages(docker::Engine& engine) {
  UC_ASSIGN_OR_RETURN(v1::ListImagesResponse list, engine.ListImages());
  for (auto& entry : *list.mutable_images()) {
    const absl::StatusOr<v1::InspectImageResponse> image = engine.InspectImage(entry.id());
    if (image.ok()) entry.set_platform(image->platform());
  }
  return list;
}

}  // namespace uc::images
