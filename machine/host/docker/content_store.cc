#include "machine/host/docker/content_store.h"

#include <grpcpp/create_channel.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "containerd/content.grpc.pb.h"
#include "machine/host/docker/json.h"
#include "proto/rpc/rpc.h"
#include "resolver/image_reference.h"

namespace uc::docker {
namespace {

namespace content = containerd::services::content::v1;
using BlobLabels = std::map<std::string, std::string>;

constexpr absl::Duration kContentTimeout = absl::Seconds(10);
// An index may list further indexes.
constexpr int kMaxIndexDepth = 3;

// The blobs that the manifest of one platform names.
struct Manifest {
  std::string config;
  std::vector<std::string> layers;
};

// Returns whether the labels say that the blob was pulled from, or pushed to, that repository.
bool IsKnownTo(const std::string& repo_digest, const BlobLabels& labels) {
  const absl::StatusOr<ImageReference> name = ImageReference::Parse(repo_digest);
  if (!name.ok()) return false;
  const auto paths = labels.find("containerd.io/distribution.source." +
                                 name->domain.substr(0, name->domain.rfind(':')));
  return paths != labels.end() &&
         absl::c_linear_search(std::vector<std::string>(absl::StrSplit(paths->second, ',')),
                               name->path);
}

}  // namespace

class ContentStore::Client {
 public:
  Client(const std::string& socket, std::string name_space)
      : stub_(content::Content::NewStub(
            grpc::CreateChannel("unix:" + socket, grpc::InsecureChannelCredentials()))),
        name_space_(std::move(name_space)) {}

  // Returns NotFound if the store lacks the blob.
  absl::StatusOr<BlobLabels> LabelsOf(const std::string& digest) const {
    grpc::ClientContext context;
    content::InfoResponse response;
    UC_RETURN_IF_ERROR(FromGrpc(stub_->Info(Prepare(context), NameOf(digest), &response)));
    return BlobLabels(response.facts().labels().begin(), response.facts().labels().end());
  }

  absl::StatusOr<std::string> Read(const std::string& digest) const {
    grpc::ClientContext context;
    const auto reader = stub_->Read(Prepare(context), NameOf(digest));
    std::string bytes;
    for (content::Piece piece; reader->Read(&piece);) bytes += piece.data();
    UC_RETURN_IF_ERROR(FromGrpc(reader->Finish()));
    return bytes;
  }

  // Lists the manifests under `digest` of which the store has the config, without attestations.
  absl::Status ListManifests(const std::string& digest, std::vector<Manifest>& found,
                             int depth = 0) const {
    const absl::StatusOr<std::string> text = Read(digest);
    if (absl::IsNotFound(text.status()) || depth > kMaxIndexDepth) return absl::OkStatus();
    UC_RETURN_IF_ERROR(text.status());
    std::vector<std::string> children;
    UC_ASSIGN_OR_RETURN(Manifest manifest, Parse(*text, [&](const Json& json) {
                          for (const Json& child : ValueAt(json, "/manifests", Json::array())) {
                            if (StringAt(child, "/platform/os") != "unknown")
                              children.push_back(StringAt(child, "/digest"));
                          }
                          Manifest own = {.config = StringAt(json, "/config/digest")};
                          for (const Json& layer : ValueAt(json, "/layers", Json::array()))
                            own.layers.push_back(StringAt(layer, "/digest"));
                          return own;
                        }));
    for (const std::string& child : children)
      UC_RETURN_IF_ERROR(ListManifests(child, found, depth + 1));
    if (manifest.config.empty()) return absl::OkStatus();
    UC_ASSIGN_OR_RETURN(const bool held, HasAll({manifest.config}));
    if (held) found.push_back(std::move(manifest));
    return absl::OkStatus();
  }

  absl::StatusOr<bool> HasAll(const std::vector<std::string>& digests) const {
    for (const std::string& digest : digests) {
      const absl::Status status = LabelsOf(digest).status();
      if (absl::IsNotFound(status)) return false;
      UC_RETURN_IF_ERROR(status);
    }
    return true;
  }

 private:
  static content::BlobName NameOf(const std::string& digest) {
    content::BlobName name;
    name.set_digest(digest);
    return name;
  }

  grpc::ClientContext* Prepare(grpc::ClientContext& context) const {
    context.AddMetadata("containerd-namespace", name_space_);
    context.set_deadline(absl::ToChronoTime(absl::Now() + kContentTimeout));
    context.set_wait_for_ready(true);
    return &context;
  }

  const std::unique_ptr<content::Content::Stub> stub_;
  const std::string name_space_;
};

ContentStore::ContentStore(const std::string& socket, std::string name_space)
    : client_(std::make_unique<Client>(socket, std::move(name_space))) {}

ContentStore::~ContentStore() = default;

absl::Status ContentStore::Correct(v1::InspectImageResponse& image) const {
  UC_ASSIGN_OR_RETURN(const BlobLabels labels, client_->LabelsOf(image.id()));
  auto& digests = *image.mutable_repo_digests();
  const auto is_invented = [&](const std::string& one) { return !IsKnownTo(one, labels); };
  digests.erase(std::remove_if(digests.begin(), digests.end(), is_invented), digests.end());

  std::vector<Manifest> manifests;
  UC_RETURN_IF_ERROR(client_->ListManifests(image.id(), manifests));
  for (const Manifest& manifest : manifests) {
    UC_ASSIGN_OR_RETURN(const bool whole, client_->HasAll(manifest.layers));
    if (whole) return absl::OkStatus();
  }
  image.clear_layers();
  image.set_lacks_files(true);
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> ContentStore::VolumesOf(const std::string& id) const {
  std::vector<Manifest> manifests;
  UC_RETURN_IF_ERROR(client_->ListManifests(id, manifests));
  if (manifests.empty())
    return absl::DataLossError("containerd lacks the config of the image " + id);
  UC_ASSIGN_OR_RETURN(const std::string config, client_->Read(manifests.front().config));
  return Parse(config, [](const Json& json) { return KeysAt(json, "/config/Volumes"); });
}

}  // namespace uc::docker
