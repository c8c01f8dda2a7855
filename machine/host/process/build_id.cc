#include "machine/host/process/build_id.h"

#include <link.h>

#include "absl/strings/escaping.h"

namespace uc::process {
namespace {

size_t Padded(size_t size) { return (size + 3) & ~size_t{3}; }

int FindBuildId(dl_phdr_info* program, size_t /*size*/, void* result) {
  for (int i = 0; i < program->dlpi_phnum; ++i) {
    const ElfW(Phdr)& segment = program->dlpi_phdr[i];
    if (segment.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    const char* notes = reinterpret_cast<const char*>(program->dlpi_addr + segment.p_vaddr);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
      at += sizeof *note + Padded(note->n_namesz);
      if (note->n_type == NT_GNU_BUILD_ID) {
        *static_cast<std::string*>(result) = absl::BytesToHexString({notes + at, note->n_descsz});
      }
      at += Padded(note->n_descsz);
    }
  }
  // Stop after the first object, which is the program. The others are libraries.
  return 1;
}

}  // namespace

std::string BuildId() {
  std::string id;
  dl_iterate_phdr(FindBuildId, &id);
  return id;
}

}  // namespace uc::process
