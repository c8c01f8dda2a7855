// Reads from containerd what Docker's API does not tell about the images that it keeps there.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "uc/v1/query.pb.h"

namespace uc::docker {

// A read-only client of containerd's content store. Thread-safe.
class ContentStore {
 public:
  // `socket` and `name_space` are as Docker reports them.
  ContentStore(const std::string& socket, std::string name_space);
  ~ContentStore();

  // Makes Docker's inspection mean what it does with the classic store. Docker lists a digest for
  // every name of an image, so those that came from no registry are removed. So are the layers of
  // an image that runs but cannot be saved: a pull skips the file of a layer that is unpacked.
  absl::Status Correct(v1::InspectImageResponse& image) const;

  // Returns the VOLUMEs of the image with this id, which Docker hides if it lacks a layer's file.
  absl::StatusOr<std::vector<std::string>> VolumesOf(const std::string& id) const;

 private:
  class Client;
  const std::unique_ptr<Client> client_;
};

}  // namespace uc::docker
