// Helpers that build and read image archives in tests.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/archive/image_archive.h"

namespace uc::testing {

// Returns what `docker save` would write for an image whose layers have these contents.
std::string SavedImage(const std::vector<std::string>& layers);

absl::StatusOr<ImageArchive> ReadArchive(const std::string& tar);

// Reads `source` to its end, and returns all the pieces joined.
std::string Drain(const std::function<absl::StatusOr<std::string>()>& source);

}  // namespace uc::testing
