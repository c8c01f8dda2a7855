#include "machine/cluster/store/etcd/program/etcd_program.h"

#include <sys/mman.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status.h"

// The program has pages of its own, of any size that Linux uses, so that they can be given back.
asm(".pushsection .rodata.etcd, \"a\"\n"
    ".balign 65536\n"
    "uc_etcd_begin: .incbin \"" UC_ETCD
    "\"\n"
    "uc_etcd_end: .incbin \"" UC_ETCD_SHA256
    "\"\n"
    ".popsection");

// The hex digits of the program's checksum follow its end.
extern "C" [[gnu::visibility("hidden")]] char uc_etcd_begin[], uc_etcd_end[];

namespace uc::store {

std::string EtcdProgramPath(const std::string& folder) {
  return absl::StrCat(folder, "/", absl::string_view(uc_etcd_end, 12), "/etcd");
}

absl::Status UnpackEtcdProgram(const std::string& folder) {
  const std::filesystem::path path = EtcdProgramPath(folder);
  if (PathExists(path)) return absl::OkStatus();
  UC_RETURN_IF_ERROR(RemoveAll(folder));
  UC_RETURN_IF_ERROR(MakeFolders(path.parent_path()));
  const absl::string_view program(uc_etcd_begin, uc_etcd_end - uc_etcd_begin);
  absl::Status written = WriteFileAtomically(path, program, 0700);
  // The pages would otherwise count as the daemon's memory.
  madvise(uc_etcd_begin, program.size(), MADV_DONTNEED);
  return written;
}

}  // namespace uc::store
