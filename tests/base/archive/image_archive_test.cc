#include "base/archive/image_archive.h"

#include <unistd.h>

#include <filesystem>
#include <random>
#include <string>

#include "base/crypto.h"
#include "base/files.h"
#include "base/subprocess.h"
#include "tests/base/archive/fakes/archives.h"
#include "tests/base/fakes/testing.h"

namespace uc::testing {
namespace {

TEST(ImageArchive, ReadsWhatTarWritesAndWritesWhatTarReads) {
  const ScratchFolder folder;
  const std::string config =
      R"({"os": "linux", "architecture": "arm", "variant": "v7", "rootfs": {"diff_ids": ["a", "b", "a"]}})";
  const std::string large(600'000, 'x');
  folder.Write("c.json", config);
  folder.Write("1/layer.tar", "same");
  folder.Write("2/layer.tar", large);
  folder.Write("3/VERSION", "1.0");
  std::filesystem::create_symlink("../1/layer.tar", folder.path() + "/3/layer.tar");
  folder.Write(
      "manifest.json",
      R"([{"Config": "c.json", "Layers": ["1/layer.tar", "2/layer.tar", "3/layer.tar"]}])");

  for (const char* format : {"--format=ustar", "--format=pax", "--format=gnu"}) {
    ASSERT_OK_AND_ASSIGN(const std::string saved,
                         RunChecked({"tar", format, "-C", folder.path(), "-cf", "-", "."}));
    ASSERT_OK_AND_ASSIGN(const ImageArchive archive, ReadArchive(saved));
    EXPECT_EQ(archive.digest(), "sha256:" + Sha256Hex(config));
    EXPECT_EQ(archive.platform(), "linux/arm/v7");

    TarStream stream = archive.TarWithoutLowestLayers(1, "app:1");
    const std::string sent = Drain([&] { return stream.Next(); });
    EXPECT_EQ(sent.size(), stream.size());
    const ScratchFolder unpacked;
    ASSERT_OK(RunChecked({"tar", "-C", unpacked.path(), "-xf", "-"}, {.input = sent}));
    EXPECT_FALSE(PathExists(unpacked.path() + "/layer-0.tar"));
    EXPECT_TRUE(ReadFile(unpacked.path() + "/layer-1.tar").value_or("") == large);
    EXPECT_EQ(ReadFile(unpacked.path() + "/layer-2.tar").value_or(""), "same");
  }
}

TEST(ImageArchive, RefusesWhatIsCutShortAndSurvivesWhatIsDamaged) {
  const std::string saved = SavedImage({"one", std::string(700, '2')});
  ASSERT_OK(ReadArchive(saved));
  for (size_t size = 0; size < saved.size() - 512; size += 97) {
    EXPECT_EQ(ReadArchive(saved.substr(0, size)).status().code(), absl::StatusCode::kDataLoss)
        << size;
  }
  std::mt19937 random(1);
  for (int i = 0; i < 1000; ++i) {
    std::string damaged = saved;
    for (int n = 0; n < 8; ++n) damaged[random() % damaged.size()] = "7\x80x2\"["[random() % 6];
    const absl::StatusOr<ImageArchive> archive = ReadArchive(damaged);
    if (!archive.ok()) continue;
    TarStream stream = archive->TarWithoutLowestLayers(0, "app:1");
    ASSERT_EQ(Drain([&] { return stream.Next(); }).size(), stream.size());
  }
}

TEST(TarStream, ReadsAHugeFileOnlyAsFarAsItIsAskedTo) {
  constexpr uint64_t kHuge = uint64_t{9} << 30;  // Too large for the octal size of a plain header.
  ASSERT_OK_AND_ASSIGN(Fd sparse, OpenUnnamedFile("/tmp"));
  ASSERT_EQ(ftruncate(sparse.get(), kHuge), 0);
  TarStream stream;
  stream.Add("huge", std::make_shared<Fd>(std::move(sparse)), {0, kHuge});
  stream.End();
  ASSERT_OK_AND_ASSIGN(const std::string start, stream.Next());
  EXPECT_LT(start.size(), 1 << 20);

  // The rest of that tar is all zeros.
  ASSERT_OK_AND_ASSIGN(const Fd tar, OpenUnnamedFile("/tmp"));
  ASSERT_OK(WriteAll(tar.get(), start));
  ASSERT_EQ(ftruncate(tar.get(), static_cast<off_t>(stream.size())), 0);
  ASSERT_OK_AND_ASSIGN(const auto files, IndexTar(tar));
  EXPECT_EQ(files.at("huge").offset, 512);
  EXPECT_EQ(files.at("huge").size, kHuge);
}

}  // namespace
}  // namespace uc::testing
