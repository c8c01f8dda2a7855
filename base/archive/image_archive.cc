#include "base/archive/image_archive.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "base/status.h"

namespace uc {
namespace {

using nlohmann::json;
using Files = std::map<std::string, Extent>;

constexpr char kManifest[] = "manifest.json";
constexpr uint64_t kMaxJsonBytes = 16 << 20;

std::string LayerName(size_t index) { return absl::StrCat("layer-", index, ".tar"); }

absl::StatusOr<Extent> Find(const Files& files, const std::string& name) {
  const auto found = files.find(std::filesystem::path(name).lexically_normal());
  if (found == files.end()) return absl::DataLossError("the image's archive lacks " + name);
  return found->second;
}

absl::StatusOr<std::string> ReadJson(const Fd& tar, const Files& files, const std::string& name) {
  UC_ASSIGN_OR_RETURN(const Extent extent, Find(files, name));
  if (extent.size <= kMaxJsonBytes) return ReadExtent(tar, extent);
  return absl::ResourceExhaustedError("the image's " + name + " is over the limit of 16 MiB");
}

}  // namespace

std::string CopyTag(const std::string& digest) { return digest.substr(digest.find(':') + 1); }

std::string CopyName(const std::string& digest) {
  return absl::StrCat(kCopiesRepository, ":", CopyTag(digest));
}

absl::StatusOr<ImageArchive> ImageArchive::Read(Fd tar) try {
  UC_ASSIGN_OR_RETURN(const Files files, IndexTar(tar));
  UC_ASSIGN_OR_RETURN(const std::string text, ReadJson(tar, files, kManifest));
  const json manifest = json::parse(text).at(0);
  ImageArchive archive;
  UC_ASSIGN_OR_RETURN(archive.config_, ReadJson(tar, files, manifest.at("Config")));
  archive.digest_ = "sha256:" + Sha256Hex(archive.config_);

  json config = json::parse(archive.config_);
  const std::string variant = config.value("variant", "");
  archive.platform_ = absl::StrCat(config.value("os", ""), "/", config.value("architecture", ""),
                                   variant.empty() ? "" : "/", variant);
  for (const json& layer : config["rootfs"]["diff_ids"]) archive.layers_.push_back(layer);
  for (const json& name : manifest.at("Layers")) {
    UC_ASSIGN_OR_RETURN(archive.extents_.emplace_back(), Find(files, name));
  }
  if (archive.extents_.size() != archive.layers_.size()) {
    return absl::DataLossError("the image's archive has other layers than its config names");
  }
  archive.file_ = std::make_shared<Fd>(std::move(tar));
  return archive;
} catch (const json::exception&) {
  return absl::DataLossError("the image's archive has a manifest or config that cannot be read");
}

TarStream ImageArchive::TarWithoutLowestLayers(size_t held, const std::string& name) const {
  TarStream stream;
  json names = json::array();
  for (size_t i = 0; i < extents_.size(); ++i) {
    names.push_back(LayerName(i));
    if (i >= held) AddLayer(i, stream);
  }
  const std::string config = CopyTag(digest_) + ".json";
  stream.Add(config, config_);
  const json manifest = {{"Config", config}, {"RepoTags", json::array({name})}, {"Layers", names}};
  stream.Add(kManifest, json::array({manifest}).dump());
  stream.End();
  return stream;
}

TarStream ImageArchive::TarOfLowestLayers(size_t count) const {
  TarStream stream;
  for (size_t i = 0; i < std::min(count, extents_.size()); ++i) AddLayer(i, stream);
  return stream;
}

// containerd resumes a load that was cut by the names of its files, for a day. So a file's name
// must stand for its bytes. The manifest names a link, because it does not know a held layer's
// size.
void ImageArchive::AddLayer(size_t index, TarStream& stream) const {
  const std::string name =
      Sha256Hex(absl::StrCat(index, " ", layers_[index], " ", extents_[index].size));
  stream.Add(name, file_, extents_[index]);
  stream.AddSymlink(LayerName(index), name);
}

}  // namespace uc
