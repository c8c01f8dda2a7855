#include "tests/base/archive/fakes/archives.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/crypto.h"
#include "base/status.h"

namespace uc::testing {

std::string SavedImage(const std::vector<std::string>& layers) {
  TarStream tar;
  std::vector<std::string> names;
  std::vector<std::string> digests;
  for (const std::string& layer : layers) {
    tar.Add("blobs/sha256/" + Sha256Hex(layer), layer);
    names.push_back(absl::StrCat("\"blobs/sha256/", Sha256Hex(layer), "\""));
    digests.push_back(absl::StrCat("\"sha256:", Sha256Hex(layer), "\""));
  }
  tar.Add("c.json",
          absl::StrCat(R"({"os": "linux", "architecture": "amd64", "rootfs": {"diff_ids": [)",
                       absl::StrJoin(digests, ","), "]}}"));
  tar.Add("manifest.json",
          absl::StrCat(R"([{"Config": "c.json", "Layers": [)", absl::StrJoin(names, ","), "]}]"));
  tar.End();
  return Drain([&] { return tar.Next(); });
}

absl::StatusOr<ImageArchive> ReadArchive(const std::string& tar) {
  UC_ASSIGN_OR_RETURN(Fd file, OpenUnnamedFile("/tmp"));
  UC_RETURN_IF_ERROR(WriteAll(file.get(), tar));
  return ImageArchive::Read(std::move(file));
}

std::string Drain(const std::function<absl::StatusOr<std::string>()>& source) {
  std::string all;
  for (std::string piece; !(piece = source().value()).empty();) all += piece;
  return all;
}

}  // namespace uc::testing
