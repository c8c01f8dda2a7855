#include "machine/containers/blobs/blob_manager.h"

#include <algorithm>
#include <map>
#include <random>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "base/log.h"
#include "base/status.h"
#include "machine/cluster/peers/broadcast.h"
#include "machine/cluster/store/damage.h"
#include "machine/containers/images/disk_space.h"
#include "proto/project_files.h"

namespace uc::blobs {
namespace {

// A busy machine may have the only copy.
constexpr absl::Duration kAskTimeout = absl::Seconds(10);
constexpr absl::Duration kBlobCopyTimeout = absl::Hours(1);
constexpr absl::Duration kMaintenanceInterval = absl::Minutes(5);
constexpr absl::Duration kMaintenanceRetryDelay = absl::Seconds(30);
constexpr int kWantedCopies = 2;

// Returns the blobs that the stored specs name, by digest.
std::map<std::string, v1::Blob> BlobsInUse(const store::ClusterView& view) {
  std::map<std::string, v1::Blob> blobs;
  for (const auto& [id, row] : view.specs.rows) {
    for (const v1::Blob& blob : BlobsOf(row.value)) blobs.try_emplace(blob.digest(), blob);
  }
  return blobs;
}

bool Holds(const v1::MachineReply& machine, const v1::Blob& blob) {
  return absl::c_linear_search(machine.payload().keep_blobs().held(), blob.digest());
}

int64_t CountHolders(const std::vector<v1::MachineReply>& machines, const v1::Blob& blob) {
  return std::ranges::count_if(machines,
                               [&](const v1::MachineReply& one) { return Holds(one, blob); });
}

}  // namespace

BlobManager::BlobManager(store::Mirror& mirror, peers::Peers& peers, const Options& options)
    : mirror_(mirror),
      peers_(peers),
      machine_id_(options.machine_id),
      closing_(*options.closing),
      store_(options.folder, options.store_key) {}

void BlobManager::Run() {
  Worker& worker = worker_.emplace([this](const Cancellation&) {
    const absl::Status status = Maintain(absl::Now());
    if (!closing_.cancelled()) LogIfError("keeping the files of local paths", status);
    return status.ok() ? kMaintenanceInterval : kMaintenanceRetryDelay;
  });
  machine_changes_.emplace(mirror_,
                           std::vector<std::string>{store::keys::kLive, store::keys::kMachines},
                           [&worker] { worker.Wake(); });
}

absl::Status BlobManager::Maintain(absl::Time now) {
  const auto is_current = [this](const store::ClusterView& view) {
    return view.connected && view.IsLive(machine_id_);
  };
  if (store_.empty() || !mirror_.Read(is_current)) return absl::OkStatus();
  bool knows_all_specs = false;
  const auto in_use = mirror_.Read([&](const store::ClusterView& view) {
    knows_all_specs = !store::LacksRowUnder(view, store::keys::kSpecs);
    return BlobsInUse(view);
  });
  std::vector<v1::Blob> held;
  for (const auto& [digest, blob] : in_use) {
    if (store_.Keep(blob)) held.push_back(blob);
  }
  absl::Status status = knows_all_specs ? store_.Prune(now) : absl::OkStatus();
  status.Update(Replicate(held));
  return status;
}

absl::Status BlobManager::TakeOverFrom(const std::string& leaving_id) {
  std::vector<v1::Blob> blobs;
  for (const auto& [digest, blob] : mirror_.Read(BlobsInUse)) blobs.push_back(blob);
  if (blobs.empty()) return absl::OkStatus();
  const std::vector<v1::MachineReply> machines = AskMachines(blobs);
  const auto leaving = std::ranges::find(machines, leaving_id, &v1::MachineReply::machine_id);
  for (const v1::Blob& blob : blobs) {
    if (leaving != machines.end() && Holds(*leaving, blob) && CountHolders(machines, blob) == 1)
      UC_RETURN_IF_ERROR(AddCopy(blob, machines));
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::FindBlobsResponse> BlobManager::Find(const v1::FindBlobsRequest& request) {
  const std::vector<v1::Blob> blobs(request.blobs().begin(), request.blobs().end());
  for (const v1::Blob& blob : blobs) UC_RETURN_IF_ERROR(ValidateBlob(blob));
  const std::vector<v1::MachineReply> machines = AskMachines(blobs);
  const auto in_use = mirror_.Read(BlobsInUse);
  v1::FindBlobsResponse response;
  for (const v1::Blob& blob : blobs) {
    if (CountHolders(machines, blob) == 0) response.add_missing(blob.digest());
    if (in_use.contains(blob.digest())) response.add_in_use(blob.digest());
  }
  return response;
}

absl::Status BlobManager::Receive(const v1::Blob& blob, const volumes::ByteSource& source) {
  UC_RETURN_IF_ERROR(ValidateBlob(blob));
  UC_RETURN_IF_ERROR(RequireSpace(blob));
  return store_.Put(blob, source);
}

absl::Status BlobManager::Replicate(const std::vector<v1::Blob>& blobs) {
  for (const v1::Blob& blob : blobs) UC_RETURN_IF_ERROR(ValidateBlob(blob));
  if (blobs.empty()) return absl::OkStatus();
  const std::vector<v1::MachineReply> machines = AskMachines(blobs);
  // A live machine that has not answered, such as one that is just joining, is worth another try.
  const auto live =
      mirror_.Read([](const store::ClusterView& view) { return std::ssize(view.live.rows); });
  absl::Status status;
  for (const v1::Blob& blob : blobs) {
    const int64_t holders = CountHolders(machines, blob);
    if (holders == 0) {
      status.Update(FilesNotHeldError());
    } else if (holders < std::min<int64_t>(kWantedCopies, live)) {
      status.Update(AddCopy(blob, machines));
    }
  }
  return status;
}

absl::Status BlobManager::AddCopy(const v1::Blob& blob,
                                  const std::vector<v1::MachineReply>& machines) const {
  v1::Query query;
  *query.mutable_keep_blobs()->add_blobs() = blob;
  query.mutable_keep_blobs()->set_copy(true);
  std::vector<std::string> failures;
  for (const v1::MachineReply& machine : machines) {
    if (Holds(machine, blob)) continue;
    absl::Status copied;
    absl::Notification done;
    peers_.SendQuery({machine.machine_id(), kBlobCopyTimeout, &closing_}, query,
                     [&](const absl::StatusOr<v1::Answer>& answer) {
                       copied = answer.status();
                       done.Notify();
                     });
    done.WaitForNotification();
    if (copied.ok()) return copied;
    failures.push_back(absl::StrCat(machine.machine(), ": ", copied.message()));
  }
  return absl::FailedPreconditionError(
      "no second machine could take a copy: " +
      (failures.empty() ? "none has answered" : absl::StrJoin(failures, "; ")));
}

absl::StatusOr<v1::KeepBlobsResponse> BlobManager::Keep(const v1::KeepBlobsRequest& request) {
  v1::KeepBlobsResponse response;
  for (const v1::Blob& blob : request.blobs()) {
    if (request.copy()) UC_RETURN_IF_ERROR(Fetch(blob).status());
    if (store_.Keep(blob)) response.add_held(blob.digest());
  }
  return response;
}

absl::Status BlobManager::Export(const std::string& digest, const volumes::ByteSink& sink) const {
  UC_ASSIGN_OR_RETURN(volumes::BlobReader reader, store_.Open(digest));
  const volumes::ByteSource source = volumes::SourceOfBlob(std::move(reader));
  while (true) {
    UC_ASSIGN_OR_RETURN(const std::string piece, source());
    if (piece.empty()) return absl::OkStatus();
    UC_RETURN_IF_ERROR(sink(piece));
  }
}

absl::StatusOr<std::string> BlobManager::Fetch(const v1::Blob& blob) {
  UC_RETURN_IF_ERROR(ValidateBlob(blob));
  const KeyedMutex::Lock lock(fetching_, blob.digest());
  if (store_.Keep(blob)) return "already there";
  v1::ExportImageRequest request;
  request.set_blob(blob.digest());
  std::vector<std::string> failures;
  for (const v1::MachineReply& machine : AskMachines({blob})) {
    if (!Holds(machine, blob)) continue;
    UC_RETURN_IF_ERROR(RequireSpace(blob));
    const absl::Status copied = peers_.ReadImage(
        {machine.machine_id(), kBlobCopyTimeout, &closing_}, request,
        [&](const volumes::ByteSource& source) { return store_.Put(blob, source); });
    if (copied.ok()) return "copied from " + machine.machine();
    failures.push_back(
        absl::StrCat("the copy from ", machine.machine(), " failed: ", copied.message()));
  }
  if (closing_.cancelled()) return absl::UnavailableError("the daemon is restarting");
  if (failures.empty()) return FilesNotHeldError();
  return absl::FailedPreconditionError(absl::StrJoin(failures, "; "));
}

absl::StatusOr<volumes::BlobReader> BlobManager::Open(const v1::Blob& blob) {
  UC_RETURN_IF_ERROR(Fetch(blob).status());
  UC_ASSIGN_OR_RETURN(volumes::BlobReader reader, store_.Open(blob.digest()));
  return volumes::BlobReader(
      [this, reader = std::move(reader)](uint64_t offset,
                                         uint64_t max_bytes) -> absl::StatusOr<std::string> {
        if (closing_.cancelled()) return absl::UnavailableError("the daemon is restarting");
        return reader(offset, max_bytes);
      });
}

std::vector<v1::MachineReply> BlobManager::AskMachines(const std::vector<v1::Blob>& blobs) const {
  const std::vector<peers::Recipient> live = mirror_.Read([&](const store::ClusterView& view) {
    std::vector<peers::Recipient> recipients = peers::AllRecipients(view, kAskTimeout);
    std::erase_if(recipients,
                  [&](const peers::Recipient& one) { return !view.IsLive(one.machine_id); });
    return recipients;
  });
  v1::Query query;
  query.mutable_keep_blobs()->mutable_blobs()->Add(blobs.begin(), blobs.end());
  std::vector<v1::MachineReply> replies = peers::Broadcast(peers_, live, query);
  std::erase_if(replies, [](const v1::MachineReply& reply) { return !reply.has_payload(); });
  std::shuffle(replies.begin(), replies.end(), std::random_device());
  return replies;
}

absl::Status BlobManager::RequireSpace(const v1::Blob& blob) const {
  return images::RequireSpaceForFiles(
      mirror_.Read([&](const store::ClusterView& view) { return view.MachineName(machine_id_); }),
      store_.folder(), blob.bytes());
}

}  // namespace uc::blobs
