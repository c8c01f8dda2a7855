#include "client/deploy/file_pusher.h"

#include <algorithm>
#include <bitset>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/archive/tar.h"
#include "base/disk.h"
#include "client/compose/convert/pack_files.h"
#include "client/transport/calls.h"
#include "proto/project_files.h"
#include "uc/v1/blob.grpc.pb.h"

namespace uc {
namespace {

using BlobsStub = v1::Blobs::Stub;

// What may go through the store. docs/design/data.md gives the reasons.
constexpr InlineLimits kStoredLimits = {.archive_bytes = 256 << 10, .deployment_bytes = 2 << 20};
constexpr uint64_t kPushPieceBytes = 256 << 10;

std::map<std::string, v1::Blob> BlobsByDigest(const v1::Deployment& deployment) {
  std::map<std::string, v1::Blob> blobs;
  for (const v1::ServiceSpec& spec : deployment.services()) {
    for (const v1::Blob& blob : BlobsOf(spec)) blobs[blob.digest()] = blob;
  }
  return blobs;
}

// Returns whether a sample of the piece has nearly every value of a byte, as compressed data has.
// Compressing such data again would be slower than most networks.
bool LooksCompressed(const std::string& piece) {
  std::bitset<256> seen;
  for (size_t at = 0; at < piece.size(); at += 251) seen.set(static_cast<uint8_t>(piece[at]));
  return seen.count() > 240;
}

absl::Status SendBlob(const Channel& channel, const v1::Blob& blob, const Fd& file, uint64_t offset,
                      const std::function<void(uint64_t sent)>& on_sent,
                      const Cancellation& cancellation) {
  BlobsStub stub(channel);
  CallContext call(absl::InfiniteDuration(), cancellation);
  call.context.set_compression_algorithm(GRPC_COMPRESS_GZIP);
  v1::PushBlobResponse response;
  const auto writer = stub.PushBlob(&call.context, &response);
  v1::PushBlobRequest request;
  *request.mutable_blob() = blob;
  const auto size = static_cast<uint64_t>(blob.bytes());
  for (uint64_t sent = 0; sent < size;) {
    absl::StatusOr<std::string> piece =
        ReadExtent(file, {offset + sent, std::min(kPushPieceBytes, size - sent)});
    if (!piece.ok()) {
      call.context.TryCancel();
      writer->Finish();
      return piece.status();
    }
    sent += piece->size();
    grpc::WriteOptions how;
    if (LooksCompressed(*piece)) how.set_no_compression();
    request.set_data(*std::move(piece));
    if (!writer->Write(std::exchange(request, {}), how)) break;
    on_sent(sent);
  }
  writer->WritesDone();
  return FromGrpc(writer->Finish());
}

}  // namespace

absl::Status FilePusher::Prepare(ComposeProject& project) {
  if (project.local_files.empty()) return absl::OkStatus();
  v1::Deployment deployment = project.deployment;
  ChooseInlineOrBlobs(project.local_files, kStoredLimits, deployment);
  const absl::StatusOr<v1::FindBlobsResponse> found = Find(deployment);
  // A cluster that keeps no blobs, such as the one in memory, still takes what fits inline.
  if (absl::IsUnimplemented(found.status())) {
    if (BlobsByDigest(project.deployment).empty()) return absl::OkStatus();
    return absl::UnimplementedError(
        "this cluster takes no more than 3 MiB of local paths; run: uc machine upgrade");
  }
  UC_RETURN_IF_ERROR(found.status());
  const auto is_missing = [&](const v1::Blob& blob) {
    return absl::c_linear_search(found->missing(), blob.digest());
  };
  for (const LocalFiles& local : project.local_files) {
    if (options_.dry_run ? !is_missing(local.as_blobs.listing_blob())
                         : std::ranges::none_of(BlobsOf(local.as_blobs), is_missing)) {
      continue;
    }
    UC_ASSIGN_OR_RETURN(const v1::ProjectFiles files,
                        Annotate(Spool(local), "packing " + local.as_blobs.path()));
    for (v1::ProjectFiles* mounted : FilesPackedFrom(local, deployment)) *mounted = files;
  }
  project.deployment = std::move(deployment);
  return absl::OkStatus();
}

absl::Status FilePusher::PushListings(const v1::Plan& plan) {
  return Push({plan.missing_listings().begin(), plan.missing_listings().end()});
}

absl::Status FilePusher::PushFor(const PlannedDeploy& planned) {
  UC_ASSIGN_OR_RETURN(const v1::FindBlobsResponse found, Find(planned.deployment));
  std::map<std::string, v1::Blob> needed;
  for (const v1::ServiceSpec& spec : planned.deployment.services()) {
    const bool changes = std::ranges::any_of(planned.plan.services(), [&](const auto& change) {
      return change.service() == spec.name() &&
             change.action() != v1::ServiceChange::ACTION_UNCHANGED;
    });
    for (const v1::Blob& blob : BlobsOf(spec)) {
      if (changes || absl::c_linear_search(found.in_use(), blob.digest()))
        needed[blob.digest()] = blob;
    }
  }
  std::vector<std::string> missing;
  v1::ReplicateBlobsRequest request;
  for (const auto& [digest, blob] : needed) {
    if (absl::c_linear_search(found.missing(), digest)) missing.push_back(digest);
    *request.add_blobs() = blob;
  }
  if (needed.empty() || (missing.empty() && planned.plan.steps().empty())) return absl::OkStatus();
  UC_RETURN_IF_ERROR(Push(missing));
  const absl::Status copied =
      Call(transport_, &BlobsStub::ReplicateBlobs, request, cancellation_, absl::InfiniteDuration())
          .status();
  // A full or silent machine must not stop a deploy that needs nothing of it.
  if (!absl::IsFailedPrecondition(copied))
    return Annotate(copied, "copying the local paths to a second machine");
  if (options_.on_warning)
    options_.on_warning(absl::StrCat(
        "a local path is on one machine only, until another can take it: ", copied.message()));
  return absl::OkStatus();
}

absl::StatusOr<v1::FindBlobsResponse> FilePusher::Find(const v1::Deployment& deployment) const {
  v1::FindBlobsRequest request;
  for (const auto& [digest, blob] : BlobsByDigest(deployment)) *request.add_blobs() = blob;
  if (request.blobs().empty()) return v1::FindBlobsResponse();
  return Call(transport_, &BlobsStub::FindBlobs, request, cancellation_);
}

absl::StatusOr<v1::ProjectFiles> FilePusher::Spool(const LocalFiles& local) {
  const std::string& folder = options_.docker.spool_folder;
  const auto sink_to = [&](const Fd& file) {
    return [&](absl::string_view piece) {
      if (cancellation_.cancelled()) return absl::CancelledError("interrupted");
      if (!file.valid()) return absl::OkStatus();
      return Annotate(WriteAll(file.get(), piece), "a temporary file in " + folder);
    };
  };
  if (!options_.dry_run && !archives_.valid()) {
    UC_ASSIGN_OR_RETURN(archives_, OpenUnnamedFile(folder));
  }
  if (!listings_.valid()) {
    UC_ASSIGN_OR_RETURN(listings_, OpenUnnamedFile(folder));
  }
  UC_ASSIGN_OR_RETURN(compose::PackedFiles packed,
                      compose::PackFiles(local.source, {.for_volume = local.for_volume,
                                                        .archive = sink_to(archives_),
                                                        .listing = sink_to(listings_)}));
  v1::ProjectFiles& files = packed.as_blobs;
  files.set_path(local.as_blobs.path());
  const auto keep = [&](const v1::Blob& blob, const Fd& file) {
    spooled_[blob.digest()] = {files.path(), blob, &file, FileSize(file) - blob.bytes()};
  };
  if (archives_.valid()) keep(files.archive_blob(), archives_);
  if (files.has_listing_blob()) keep(files.listing_blob(), listings_);
  return std::move(files);
}

absl::Status FilePusher::Push(const std::vector<std::string>& digests) const {
  std::map<std::string, std::vector<const Spooled*>> by_path;
  for (const std::string& digest : std::set(digests.begin(), digests.end())) {
    const auto found = spooled_.find(digest);
    if (found == spooled_.end()) return Annotate(FilesNotHeldError(), "a local path");
    by_path[found->second.path].push_back(&found->second);
  }
  for (const auto& [path, blobs] : by_path)
    UC_RETURN_IF_ERROR(Annotate(PushPath(path, blobs), "pushing " + path));
  return absl::OkStatus();
}

absl::Status FilePusher::PushPath(const std::string& path,
                                  const std::vector<const Spooled*>& blobs) const {
  uint64_t total = 0;
  for (const Spooled* one : blobs) total += one->blob.bytes();
  uint64_t before = 0;
  const auto tell = [&](uint64_t sent) {
    if (options_.on_push_files)
      options_.on_push_files(path, {.sent_bytes = before + sent, .total_bytes = total});
  };
  const absl::Cleanup tell_end = [&] {
    if (options_.on_pushed) options_.on_pushed();
  };
  tell(0);
  for (const Spooled* one : blobs) {
    UC_RETURN_IF_ERROR(transport_.TryEach(
        [&](const Channel& channel) {
          return SendBlob(channel, one->blob, *one->file, one->offset, tell, cancellation_);
        },
        cancellation_));
    before += one->blob.bytes();
  }
  return absl::OkStatus();
}

}  // namespace uc
