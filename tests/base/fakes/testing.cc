#include "tests/base/fakes/testing.h"

#include <cstdlib>

#include "base/files.h"

namespace uc::testing {

bool RunsInCi() {
  const char* value = std::getenv("CI");
  return value != nullptr && absl::string_view(value) == "true";
}

ScratchFolder::ScratchFolder() : path_(::testing::TempDir() + "uc-test-XXXXXX") {
  UC_CHECK(mkdtemp(path_.data()) != nullptr);
}

ScratchFolder::~ScratchFolder() { EXPECT_OK(RemoveAll(path_)); }

std::string ScratchFolder::Write(const std::string& name, absl::string_view content) const {
  std::string path = path_ + "/" + name;
  EXPECT_OK(MakeFolders(path.substr(0, path.rfind('/'))));
  EXPECT_OK(WriteFileAtomically(path, content));
  return path;
}

}  // namespace uc::testing
