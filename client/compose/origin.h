// Where a project's files are, in terms that mean the same to a cluster from one deploy to the
// next.
#pragma once

#include <string>

#include "client/compose/files.h"
#include "uc/v1/spec.pb.h"

namespace uc::compose {

// Asks Git about the folder once. `project` must outlive it.
class Origin {
 public:
  explicit Origin(const ProjectFiles& project);

  // For Deployment.origin. If Git tracks the first file, it stands for the repository's first
  // commit and the files' paths there; else for the folder itself, which a rename keeps and a copy
  // does not.
  std::string Id() const;

  // For Deployment.checkout, but for `names_project`. It has no ids if a file is standard input.
  v1::Checkout Checkout() const;

 private:
  const ProjectFiles& project_;
  bool on_disk_ = false;
  // These are empty unless Git tracks the first file. The prefix is the folder's path in there.
  std::string first_commit_;
  std::string top_folder_;
  std::string prefix_;
};

}  // namespace uc::compose
