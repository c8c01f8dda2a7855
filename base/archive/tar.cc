#include "base/archive/tar.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace uc {
namespace {

constexpr uint64_t kBlock = 512;
constexpr uint64_t kPieceBytes = 256 << 10;
constexpr uint64_t kMaxAttributeBytes = 64 << 10;

// Where each field lies in a tar header.
constexpr Extent kName = {0, 100};
constexpr Extent kModeAndOwner = {100, 24};
constexpr Extent kSize = {124, 12};
constexpr Extent kTime = {136, 12};
constexpr Extent kChecksum = {148, 8};
constexpr size_t kType = 156;
constexpr Extent kTarget = {157, 100};
constexpr Extent kMagic = {257, 8};

uint64_t Padding(uint64_t size) { return (kBlock - size % kBlock) % kBlock; }

absl::Status DamagedArchiveError() {
  return absl::DataLossError("the image's archive is damaged or cut short");
}

std::string FieldText(const std::string& header, Extent field) {
  const std::string text = header.substr(field.offset, field.size);
  return text.substr(0, text.find('\0'));
}

// Reads the size field, which is octal text or, if its highest bit is set, a binary number.
uint64_t ParseSizeField(const std::string& header) {
  if (header[kSize.offset] != '\x80')
    return std::strtoull(FieldText(header, kSize).c_str(), nullptr, 8);
  uint64_t size = 0;
  for (const char byte : header.substr(kSize.offset + 1, kSize.size - 1)) {
    size = size << 8 | static_cast<uint8_t>(byte);
  }
  return size;
}

// Finds the next file's size in a pax extended header, whose lines are "LENGTH KEY=VALUE".
std::optional<uint64_t> ParsePaxSize(const std::string& attributes) {
  for (absl::string_view line : absl::StrSplit(attributes, '\n')) {
    line.remove_prefix(std::min(line.find(' '), line.size()));
    uint64_t size = 0;
    if (absl::ConsumePrefix(&line, " size=") && absl::SimpleAtoi(line, &size)) return size;
  }
  return std::nullopt;
}

std::string NormalizeTarPath(const std::filesystem::path& path) { return path.lexically_normal(); }

std::string MakeTarHeader(const std::string& name, uint64_t size) {
  UC_CHECK(name.size() <= kName.size);
  std::string header(kBlock, '\0');
  const auto put = [&](Extent field, const std::string& text) {
    header.replace(field.offset, text.size(), text);
  };
  put(kName, name);
  put(kModeAndOwner, absl::StrFormat("0000644%c0000000%c0000000", 0, 0));
  header[kSize.offset] = '\x80';
  for (size_t i = 0; i < sizeof(size); ++i) {
    header[kSize.offset + kSize.size - 1 - i] = static_cast<char>(size >> (8 * i));
  }
  put(kTime, "00000000000");
  header[kType] = '0';
  // This is the magic of GNU tar, the format that allows binary sizes.
  put(kMagic, "ustar  ");
  put(kChecksum, std::string(kChecksum.size, ' '));
  const auto add = [](unsigned sum, char byte) { return sum + static_cast<uint8_t>(byte); };
  put(kChecksum,
      absl::StrFormat("%06o%c", std::accumulate(header.begin(), header.end(), 0U, add), 0));
  return header;
}

}  // namespace

absl::StatusOr<Fd> OpenUnnamedFile(const std::string& folder) {
  std::string path = folder + "/uc-image-XXXXXX";
  Fd file(mkostemp(path.data(), O_CLOEXEC));
  if (!file.valid() || unlink(path.c_str()) != 0) return ErrnoError("making a file in " + folder);
  return file;
}

absl::StatusOr<std::string> ReadExtent(const Fd& file, Extent extent) {
  std::string bytes(extent.size, '\0');
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pread(file.get(), &bytes[done], bytes.size() - done,
                                static_cast<off_t>(extent.offset + done));
    if (count < 0) return ErrnoError("reading the image's archive");
    if (count == 0) return DamagedArchiveError();
    done += count;
  }
  return bytes;
}

absl::StatusOr<std::map<std::string, Extent>> IndexTar(const Fd& tar) {
  struct stat file_stat = {};
  if (fstat(tar.get(), &file_stat) != 0) return ErrnoError("reading the image's archive");
  std::map<std::string, Extent> files;
  std::map<std::string, std::string> links;
  std::optional<uint64_t> next_size;
  for (uint64_t at = 0;;) {
    UC_ASSIGN_OR_RETURN(const std::string header, ReadExtent(tar, {at, kBlock}));
    if (header[0] == '\0') break;
    const Extent content = {at + kBlock,
                            std::exchange(next_size, {}).value_or(ParseSizeField(header))};
    if (content.size > file_stat.st_size - content.offset) return DamagedArchiveError();
    at = content.offset + content.size + Padding(content.size);
    const std::filesystem::path name = NormalizeTarPath(FieldText(header, kName));
    if (header[kType] == '0') files[name] = content;
    if (header[kType] == '1') links[name] = NormalizeTarPath(FieldText(header, kTarget));
    if (header[kType] == '2')
      links[name] = NormalizeTarPath(name.parent_path() / FieldText(header, kTarget));
    if (header[kType] == 'x' && content.size <= kMaxAttributeBytes) {
      UC_ASSIGN_OR_RETURN(const std::string attributes, ReadExtent(tar, content));
      next_size = ParsePaxSize(attributes);
    }
  }
  for (const auto& [name, target] : links) {
    if (files.contains(target)) files[name] = files.at(target);
  }
  return files;
}

void TarStream::Add(const std::string& name, std::string content) {
  const uint64_t size = content.size();
  AddText(MakeTarHeader(name, size));
  AddText(std::move(content));
  AddText(std::string(Padding(size), '\0'));
}

void TarStream::Add(const std::string& name, std::shared_ptr<const Fd> file, Extent extent) {
  AddText(MakeTarHeader(name, extent.size));
  if (extent.size > 0) pieces_.push_back({.file = std::move(file), .extent = extent});
  size_ += extent.size;
  AddText(std::string(Padding(extent.size), '\0'));
}

void TarStream::End() { AddText(std::string(2 * kBlock, '\0')); }

void TarStream::AddText(std::string text) {
  size_ += text.size();
  if (!text.empty()) pieces_.push_back({.text = std::move(text)});
}

absl::StatusOr<std::string> TarStream::Next() {
  if (pieces_.empty()) return "";
  Piece piece = std::move(pieces_.front());
  pieces_.pop_front();
  if (piece.file == nullptr) return std::move(piece.text);
  const Extent chunk = {piece.extent.offset, std::min(piece.extent.size, kPieceBytes)};
  if (chunk.size < piece.extent.size) {
    pieces_.push_front({.file = piece.file,
                        .extent = {chunk.offset + chunk.size, piece.extent.size - chunk.size}});
  }
  return ReadExtent(*piece.file, chunk);
}

}  // namespace uc
