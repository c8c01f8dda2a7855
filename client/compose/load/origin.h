// Identifies where a project's files are, in terms that stay the same from one deploy to the next.
#pragma once

#include <string>

#include "client/compose/load/files.h"
#include "uc/v1/spec.pb.h"

namespace uc::compose {

// Computes the ids by which a cluster recognises a project's files. The constructor asks Git about
// the folder once. `project` must outlive this object.
class Origin {
 public:
  explicit Origin(const ProjectFiles& project);

  // Returns the value of Deployment.origin. If Git tracks the first file, the id stands for the
  // repository's first commit and the files' paths in it. Otherwise the id stands for the folder,
  // and survives a rename but not a copy.
  std::string Id() const;

  // Returns Deployment.checkout without `names_project`. It has no ids if a file is standard input.
  v1::Checkout Checkout() const;

 private:
  const ProjectFiles& project_;
  bool on_disk_ = false;
  // The next three are empty unless Git tracks the first file. The prefix is the folder's path
  // within the repository.
  std::string first_commit_;
  std::string top_folder_;
  std::string prefix_;
};

}  // namespace uc::compose
