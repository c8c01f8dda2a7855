// A service's `build` section. The fields mean what the Compose keys of the same names do.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace uc {

struct BuildSpec {
  struct Secret {
    // What the Dockerfile calls it.
    std::string id;
    // An absolute path. With none, the secret is `value`, which must reach no argument list.
    std::string file;
    std::string value;
  };

  struct Ulimit {
    int64_t soft = 0;
    int64_t hard = 0;
  };

  // The service's `image`, interpolated. It may be empty, or a template.
  std::string image;
  // An absolute path, or the address of a Git repository or an archive.
  std::string context;
  // Absolute, or from the context. Empty with `dockerfile_inline`.
  std::string dockerfile;
  std::string dockerfile_inline;
  std::string target;
  // One that was given no value has the project's variable, or is left out.
  std::map<std::string, std::string> args;
  std::map<std::string, std::string> labels;
  // Each an absolute path, an address such as docker-image://IMAGE, or service:NAME.
  std::map<std::string, std::string> additional_contexts;
  std::vector<Secret> secrets;
  // Each ID or ID=PATH.
  std::vector<std::string> ssh;
  std::vector<std::string> tags;
  std::vector<std::string> platforms;
  std::vector<std::string> cache_from;
  std::vector<std::string> cache_to;
  std::vector<std::string> entitlements;
  // Each HOST:ADDRESS.
  std::vector<std::string> extra_hosts;
  std::map<std::string, Ulimit> ulimits;
  std::string network;
  std::string isolation;
  // Each empty, "true", "false", or options such as mode=max.
  std::string provenance;
  std::string sbom;
  int64_t shm_size = 0;
  bool no_cache = false;
  bool pull = false;
  bool privileged = false;
};

}  // namespace uc
