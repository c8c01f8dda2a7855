#include "client/daemon_program.h"

#include <elf.h>

#include <climits>
#include <cstring>
#include <filesystem>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/status.h"
#include "base/subprocess.h"

namespace uc {
namespace {

constexpr size_t kMaxProgramBytes = size_t{1} << 30;

// Past the end of the file, At returns zeros, and TextAt returns nothing.
template <typename T>
T At(absl::string_view bytes, uint64_t offset) {
  T value = {};
  const absl::string_view part = absl::ClippedSubstr(bytes, offset, sizeof value);
  if (part.size() == sizeof value) std::memcpy(&value, part.data(), sizeof value);
  return value;
}

std::string TextAt(absl::string_view bytes, uint64_t offset) {
  const absl::string_view rest = absl::ClippedSubstr(bytes, offset, NAME_MAX);
  return std::string(rest.substr(0, rest.find('\0')));
}

std::string ArchitectureOf(const Elf64_Ehdr& header) {
  switch (header.e_machine) {
    case EM_X86_64:
      return "x86_64";
    case EM_AARCH64:
      return "aarch64";
    case EM_RISCV:
      return "riscv64";
    default:
      return "";
  }
}

std::string BuildIdIn(absl::string_view section) {
  const auto note = At<Elf64_Nhdr>(section, 0);
  if (note.n_type != NT_GNU_BUILD_ID || TextAt(section, sizeof note) != ELF_NOTE_GNU) return "";
  return absl::BytesToHexString(
      absl::ClippedSubstr(section, sizeof note + sizeof ELF_NOTE_GNU, note.n_descsz));
}

std::vector<std::string> LibrariesIn(absl::string_view section, absl::string_view names) {
  std::vector<std::string> libraries;
  for (size_t offset = 0; offset < section.size(); offset += sizeof(Elf64_Dyn)) {
    const auto entry = At<Elf64_Dyn>(section, offset);
    if (entry.d_tag == DT_NEEDED) libraries.push_back(TextAt(names, entry.d_un.d_val));
  }
  return libraries;
}

absl::StatusOr<std::string> FindDaemonProgram() {
  std::error_code ignored;
  const std::string beside =
      std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename("ucd");
  if (beside.starts_with('/') && PathExists(beside)) return beside;
  if (absl::StatusOr<std::string> found = FindProgram("ucd"); found.ok()) return found;
  return absl::NotFoundError(
      "there is no ucd to copy, beside uc or on PATH; install the package ucd, or name one with "
      "--ucd");
}

}  // namespace

absl::StatusOr<DaemonProgram> DaemonProgram::Load(std::string path) {
  if (path.empty()) {
    UC_ASSIGN_OR_RETURN(path, FindDaemonProgram());
  }
  UC_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path, kMaxProgramBytes));
  UC_ASSIGN_OR_RETURN(DaemonProgram program, Annotate(Parse(std::move(bytes)), path));
  program.path = path;
  return program;
}

absl::StatusOr<DaemonProgram> DaemonProgram::Parse(std::string bytes) {
  const auto header = At<Elf64_Ehdr>(bytes, 0);
  DaemonProgram program = {.architecture = ArchitectureOf(header)};
  if (!absl::StartsWith(bytes, ELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      program.architecture.empty()) {
    return absl::InvalidArgumentError("not a program for 64-bit Linux on x86, ARM or RISC-V");
  }
  const auto section = [&](uint64_t index) {
    return At<Elf64_Shdr>(bytes, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const auto content = [&](const Elf64_Shdr& one) {
    return absl::ClippedSubstr(bytes, one.sh_offset, one.sh_size);
  };
  for (uint64_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr one = section(index);
    if (one.sh_type == SHT_NOTE && program.build.empty()) program.build = BuildIdIn(content(one));
    if (one.sh_type == SHT_DYNAMIC) {
      program.libraries = LibrariesIn(content(one), content(section(one.sh_link)));
    }
  }
  if (program.build.empty())
    return absl::InvalidArgumentError("cut short, or linked with no build id");
  program.sha256 = Sha256Hex(bytes);
  program.bytes = std::move(bytes);
  return program;
}

}  // namespace uc
