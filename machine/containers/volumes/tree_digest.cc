#include "machine/containers/volumes/tree_digest.h"

#include <endian.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "base/sha256.h"
#include "base/status.h"

namespace uc::volumes {
namespace {

ShortHash HashBytes(absl::string_view bytes) {
  ShortHash hash;
  std::memcpy(hash.data(), Sha256Bytes(bytes).data(), sizeof(hash));
  return {le64toh(hash[0]), le64toh(hash[1])};
}

void AppendNumber(std::string& bytes, uint64_t number) {
  number = htole64(number);
  bytes.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

std::string BytesOf(const ShortHash& hash) {
  std::string bytes;
  for (const uint64_t half : hash) AppendNumber(bytes, half);
  return bytes;
}

void AddToSum(ShortHash& sum, const ShortHash& hash) {
  sum[0] += hash[0];
  sum[1] += hash[1];
}

// `bytes` must not be empty.
bool IsAllZeros(absl::string_view bytes) {
  return bytes[0] == '\0' && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

}  // namespace

FileStamp FileStamp::Of(const struct stat& info) {
  return {info.st_ino, info.st_size, info.st_ctim.tv_sec, info.st_ctim.tv_nsec};
}

absl::Status ReadBlocks(const Fd& file, int64_t size, const std::vector<ByteRange>& ranges,
                        const std::function<absl::Status(const FileBlock&)>& visit) {
  std::string bytes;
  std::vector<ByteRange> parts;
  int64_t index = -1;
  for (auto range = ranges.begin(); range != ranges.end();) {
    index = std::max(index + 1, range->start / kCopyBlockBytes);
    const int64_t start = index * kCopyBlockBytes;
    const int64_t end = start + std::min(kCopyBlockBytes, size - start);
    bytes.assign(end - start, '\0');
    parts.clear();
    for (; range != ranges.end() && range->start < end; ++range) {
      const ByteRange part = {std::max(range->start, start), std::min(range->end, end)};
      UC_RETURN_IF_ERROR(ReadRange(file, part, &bytes[part.start - start]).status());
      parts.push_back(part);
      if (range->end > end) break;
    }
    UC_RETURN_IF_ERROR(
        visit({index, bytes, parts, IsAllZeros(bytes) ? ShortHash() : HashBytes(bytes)}));
  }
  return absl::OkStatus();
}

ShortHash HashMetadata(const v1::FileMetadata& metadata) {
  std::string text = absl::StrCat(metadata.mode(), " ", metadata.uid(), " ", metadata.gid(), " ",
                                  metadata.mtime_seconds(), " ", metadata.mtime_nanos(), " ",
                                  metadata.size(), " ", metadata.device());
  const auto add = [&](const std::string& part) {
    absl::StrAppend(&text, " ", part.size(), ":", part);
  };
  add(metadata.link_target());
  for (const v1::FileMetadata::Attribute& attribute : metadata.attributes()) {
    add(attribute.name());
    add(attribute.value());
  }
  return HashBytes(text);
}

ShortHash HashFile(const ShortHash& metadata, const BlockHashes& blocks) {
  std::string bytes = BytesOf(metadata);
  for (const auto& [index, hash] : blocks) {
    if (hash == ShortHash()) continue;
    AppendNumber(bytes, index);
    for (const uint64_t half : hash) AppendNumber(bytes, half);
    if (std::ssize(bytes) >= kCopyBlockBytes) bytes = BytesOf(HashBytes(bytes));
  }
  return HashBytes(bytes);
}

void TreeDigest::Add(const std::string& path, const ShortHash& file, uint64_t link_group) {
  const ShortHash entry = HashBytes(BytesOf(file) + path);
  AddToSum(entries_, entry);
  if (link_group != 0) AddToSum(link_groups_[link_group], entry);
}

std::string TreeDigest::Finish() const {
  ShortHash sum = entries_;
  for (const auto& [group, names] : link_groups_) AddToSum(sum, HashBytes(BytesOf(names)));
  return absl::StrCat(absl::Hex(sum[0], absl::kZeroPad16), absl::Hex(sum[1], absl::kZeroPad16));
}

}  // namespace uc::volumes
