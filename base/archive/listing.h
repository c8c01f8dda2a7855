// The listing of a tar: what each entry is, and where its content lies. With two listings, the
// differences between two tars can be found without reading either.
//
// Each entry is "MODE UID GID OFFSET SIZE HASH NAME", a zero byte, the target of a link, and
// another zero byte. The numbers are decimal.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"

namespace uc {

struct ListedEntry {
  bool operator==(const ListedEntry&) const = default;

  std::string name;
  // The permissions and the file type.
  uint32_t mode = 0;
  uint32_t uid = 0;
  uint32_t gid = 0;
  // The place of a file's content in the tar.
  uint64_t offset = 0;
  uint64_t size = 0;
  // The SHA-256, in hex, of a file's content or a link's target.
  std::string hash;
  std::string link_target;
};

std::string FormatListedEntry(const ListedEntry& entry);

// Calls `visit` for each entry of the listing, until that fails. `source` gives the listing in
// pieces, and then an empty piece. Returns InvalidArgument if the bytes are no listing.
absl::Status ReadListing(const std::function<absl::StatusOr<std::string>()>& source,
                         const std::function<absl::Status(const ListedEntry&)>& visit);

}  // namespace uc
