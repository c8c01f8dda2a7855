#include "client/daemon_program.h"

#include <dlfcn.h>

#include <filesystem>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "base/files.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "client/setup/elf_file.h"
#include "resolver/platforms.h"

namespace uc {
namespace {

constexpr size_t kMaxProgramBytes = size_t{1} << 30;

// Returns the folder of this program's file, or nothing if that cannot be found.
std::filesystem::path OwnFolder() {
  Dl_info own = {};
  if (dladdr(&kMaxProgramBytes, &own) == 0) return {};
  std::error_code ignored;
  return std::filesystem::canonical(FindProgram(own.dli_fname).value_or(""), ignored).parent_path();
}

// Returns the path of ucd-ARCHITECTURE in `folder` or where a package puts it, or an empty string.
std::string FindForArchitecture(const std::filesystem::path& folder,
                                const std::string& architecture) {
  for (const std::filesystem::path& place : {folder, folder / "../lib/uc"}) {
    const std::filesystem::path path = place / ("ucd-" + architecture);
    if (!folder.empty() && PathExists(path)) return path.lexically_normal();
  }
  return "";
}

absl::StatusOr<std::string> FindDaemonProgram() {
  const std::filesystem::path folder = OwnFolder();
  if (!folder.empty() && PathExists(folder / "ucd")) return folder / "ucd";
  for (const char* architecture : {"amd64", "arm64"}) {
    if (std::string path = FindForArchitecture(folder, architecture); !path.empty()) return path;
  }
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
  UC_ASSIGN_OR_RETURN(ElfFile file, ElfFile::Parse(bytes));
  std::string sha256 = Sha256Hex(bytes);
  return DaemonProgram{.bytes = std::move(bytes),
                       .sha256 = std::move(sha256),
                       .architecture = std::move(file.architecture),
                       .build = std::move(file.build_id),
                       .libraries = std::move(file.libraries),
                       .glibc_version = std::move(file.glibc_version)};
}

absl::StatusOr<DaemonProgram> DaemonProgram::For(const std::string& cpu) const {
  const std::string wanted = DockerArchitecture(cpu);
  if (wanted == DockerArchitecture(architecture)) return *this;
  std::error_code ignored;
  const std::string other =
      FindForArchitecture(std::filesystem::canonical(path, ignored).parent_path(), wanted);
  if (other.empty()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "its CPU is ", cpu, ", and ", path, " is for ", architecture, "; install the package ucd-",
        wanted, ", or put a ucd for that CPU beside it as ucd-", wanted));
  }
  UC_ASSIGN_OR_RETURN(DaemonProgram program, Load(other));
  if (wanted == DockerArchitecture(program.architecture)) return program;
  return absl::FailedPreconditionError(
      absl::StrCat(other, " is for ", program.architecture, "; replace it with one for ", cpu));
}

}  // namespace uc
