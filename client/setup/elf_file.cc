#include "client/setup/elf_file.h"

#include <array>
#include <cstdint>
#include <cstring>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/version_order.h"

namespace uc {
namespace {

// The parts of the ELF format that are read here, as 64-bit little-endian programs have them.
constexpr absl::string_view kElfMagic =
    "\x7f"
    "ELF\2\1";
constexpr uint32_t kDynamicSection = 6;
constexpr uint32_t kNoteSection = 7;
constexpr uint32_t kBuildIdNote = 3;
constexpr uint64_t kNeededLibrary = 1;

struct ElfHeader {
  std::array<char, 18> magic_and_type;
  uint16_t machine;
  std::array<char, 20> version_to_segments;
  uint64_t sections_offset;
  std::array<char, 12> flags_and_sizes;
  uint16_t section_count;
};

struct ElfSection {
  uint32_t name;
  uint32_t type;
  uint64_t flags;
  uint64_t address;
  uint64_t offset;
  uint64_t size;
  uint32_t link;
  std::array<char, 20> info_to_entry_size;
};

struct ElfNote {
  uint32_t owner_size;
  uint32_t content_size;
  uint32_t type;
  std::array<char, 4> owner;
};

struct ElfDynamicEntry {
  uint64_t tag;
  uint64_t value;
};

// Past the end of the bytes, the result is zeros.
template <typename T>
T At(absl::string_view bytes, uint64_t offset) {
  T value = {};
  const absl::string_view part = absl::ClippedSubstr(bytes, offset, sizeof value);
  if (part.size() == sizeof value) std::memcpy(&value, part.data(), sizeof value);
  return value;
}

std::string ArchitectureOf(const ElfHeader& header) {
  switch (header.machine) {
    case 62:
      return "x86_64";
    case 183:
      return "aarch64";
    case 243:
      return "riscv64";
    default:
      return "";
  }
}

std::string BuildIdIn(absl::string_view section) {
  const auto note = At<ElfNote>(section, 0);
  if (note.type != kBuildIdNote || note.owner != std::array{'G', 'N', 'U', '\0'}) return "";
  return absl::BytesToHexString(absl::ClippedSubstr(section, sizeof note, note.content_size));
}

std::vector<std::string> LibrariesIn(absl::string_view section, absl::string_view names) {
  std::vector<std::string> libraries;
  for (size_t offset = 0; offset < section.size(); offset += sizeof(ElfDynamicEntry)) {
    const auto entry = At<ElfDynamicEntry>(section, offset);
    const absl::string_view name = absl::ClippedSubstr(names, entry.value, 255);
    if (entry.tag == kNeededLibrary) libraries.emplace_back(name.substr(0, name.find('\0')));
  }
  return libraries;
}

std::string NewestGlibcIn(absl::string_view names) {
  absl::string_view newest;
  for (absl::string_view name : absl::StrSplit(names, '\0')) {
    if (absl::ConsumePrefix(&name, "GLIBC_") && IsOlderVersion(newest, name)) newest = name;
  }
  return std::string(newest);
}

}  // namespace

absl::StatusOr<ElfFile> ElfFile::Parse(absl::string_view bytes) {
  const auto header = At<ElfHeader>(bytes, 0);
  ElfFile file = {.architecture = ArchitectureOf(header)};
  if (!absl::StartsWith(bytes, kElfMagic) || file.architecture.empty())
    return absl::InvalidArgumentError("not a program for 64-bit Linux on x86, ARM or RISC-V");
  const auto section = [&](uint64_t index) {
    return At<ElfSection>(bytes, header.sections_offset + index * sizeof(ElfSection));
  };
  const auto content = [&](const ElfSection& one) {
    return absl::ClippedSubstr(bytes, one.offset, one.size);
  };
  for (uint64_t index = 0; index < header.section_count; ++index) {
    const ElfSection one = section(index);
    if (one.type == kNoteSection && file.build_id.empty()) file.build_id = BuildIdIn(content(one));
    if (one.type != kDynamicSection) continue;
    const absl::string_view names = content(section(one.link));
    file.libraries = LibrariesIn(content(one), names);
    file.glibc_version = NewestGlibcIn(names);
  }
  if (file.build_id.empty())
    return absl::InvalidArgumentError("cut short, or linked with no build id");
  return file;
}

}  // namespace uc
