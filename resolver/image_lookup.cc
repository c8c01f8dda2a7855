#include "resolver/image_lookup.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "proto/convert.h"

namespace uc {
namespace {

constexpr size_t kFirstRoundMachines = 3;
constexpr absl::Duration kRegistryTimeout = absl::Seconds(15);
// The timeout for machines that have just failed a lookup. It is short, because other machines have
// already heard from the registry.
constexpr absl::Duration kLastChanceTimeout = absl::Seconds(3);

bool IsDigest(const std::string& text) { return ImageReference::Parse("a@" + text).ok(); }

ImageOnMachine ReadImageOnMachine(const v1::MachineReply& reply, const ImageReference& image) {
  const v1::InspectImageResponse& response = reply.payload().inspect_image();
  ImageOnMachine held = {.machine = reply.machine(),
                         .id = response.id(),
                         .created = FromProto(response.created()),
                         .platform = response.platform()};
  for (const std::string& text : response.repo_digests()) {
    const absl::StatusOr<ImageReference> known = ImageReference::Parse(text);
    if (known.ok() && known->SameRepository(image) && !known->digest.empty()) {
      held.digests.insert(known->digest);
    }
  }
  return held;
}

bool IsBetter(const ImageOnMachine& a, const ImageOnMachine& b) {
  if (a.digests.empty() != b.digests.empty()) return b.digests.empty();
  if (a.created != b.created) return a.created > b.created;
  return std::tie(a.Digest(), a.machine) < std::tie(b.Digest(), b.machine);
}

// Asks the registry through `machines`. If none succeeds, the digest is empty and `failures` holds
// the reasons.
absl::StatusOr<PinnedImage> QueryRegistry(ImageSource& source, const ImageReference& image,
                                          const std::vector<std::string>& machines,
                                          absl::Duration timeout, MachineFailures& failures) {
  v1::BroadcastRequest request;
  request.mutable_query()->mutable_inspect_remote_image()->set_image(image.ToString());
  request.mutable_machines()->Add(machines.begin(), machines.end());
  *request.mutable_timeout() = ToProto(timeout);
  for (const std::string& machine : machines) {
    failures[machine] = absl::UnavailableError("no answer");
  }
  PinnedImage found;
  UC_RETURN_IF_ERROR(source.Ask(request, [&](const v1::MachineReply& reply) {
    const std::string& response = reply.payload().inspect_remote_image().digest();
    if (const absl::Status status = FromProto(reply.status()); !status.ok()) {
      failures[reply.machine()] = status;
    } else if (!IsDigest(response)) {
      failures[reply.machine()] = absl::InternalError("the answer holds no valid digest");
    } else {
      const auto& platforms = reply.payload().inspect_remote_image().platforms();
      found = {response, {platforms.begin(), platforms.end()}};
      // An image index lists its attestations as images of the platform unknown/unknown.
      found.platforms.erase("unknown/unknown");
    }
    return found.digest.empty();
  }));
  return found;
}

}  // namespace

absl::StatusOr<ImageLookupResult> FindOnMachines(ImageSource& source, const ImageReference& image,
                                                 const std::vector<std::string>& machines) {
  v1::BroadcastRequest request;
  request.mutable_query()->mutable_inspect_image()->set_image(image.ToString());
  request.mutable_machines()->Add(machines.begin(), machines.end());
  ImageLookupResult lookup;
  UC_RETURN_IF_ERROR(source.Ask(request, [&](const v1::MachineReply& reply) {
    absl::Status status = FromProto(reply.status());
    if (status.ok() && !IsDigest(reply.payload().inspect_image().id())) {
      status = absl::InternalError("the answer holds no valid image id");
    }
    if (status.ok()) {
      lookup.images.push_back(ReadImageOnMachine(reply, image));
    } else if (!absl::IsNotFound(status)) {
      lookup.failures[reply.machine()] = status;
    }
    return true;
  }));
  std::ranges::sort(lookup.images, IsBetter);
  return lookup;
}

absl::StatusOr<PinnedImage> FindInRegistry(ImageSource& source, const ImageReference& image,
                                           const std::vector<std::string>& machines,
                                           const MachineFailures& failed_before,
                                           absl::Duration longest_round) {
  std::vector<std::string> first;
  std::vector<std::string> rest;
  std::vector<std::string> last;
  for (const std::string& machine : machines) {
    if (failed_before.contains(machine)) {
      last.push_back(machine);
    } else {
      (first.size() < kFirstRoundMachines ? first : rest).push_back(machine);
    }
  }
  if (first.empty() && !last.empty())
    return FindInRegistry(source, image, machines, {}, longest_round);

  MachineFailures failures;
  for (const auto& [round, timeout] :
       {std::pair(first, kRegistryTimeout), std::pair(rest, kRegistryTimeout),
        std::pair(last, kLastChanceTimeout)}) {
    if (round.empty()) continue;
    UC_ASSIGN_OR_RETURN(
        PinnedImage found,
        QueryRegistry(source, image, round, std::min(timeout, longest_round), failures));
    if (!found.digest.empty()) return found;
  }
  const bool unknown = std::ranges::any_of(
      failures, [](const auto& failure) { return absl::IsNotFound(failure.second); });
  return absl::Status(
      unknown ? absl::StatusCode::kNotFound : absl::StatusCode::kFailedPrecondition,
      absl::StrCat("cannot get the image ", image.ToString(), " from its registry: ",
                   failures.empty() ? "there is no machine to ask" : DescribeFailures(failures)));
}

std::string DescribeFailures(const MachineFailures& failures) {
  std::map<std::string, std::vector<std::string>> machines_by_reason;
  for (const auto& [machine, status] : failures) {
    machines_by_reason[std::string(status.message())].push_back(machine);
  }
  std::set<std::string> groups;
  for (const auto& [reason, machines] : machines_by_reason) {
    groups.insert(absl::StrCat(absl::StrJoin(machines, ", "), ": ", reason));
  }
  return absl::StrJoin(groups, "; ");
}

}  // namespace uc
