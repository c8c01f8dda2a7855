// A service's `build` section. The fields mean what the Compose keys of the same names do.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace uc {

// Describes how to build one service's image. Paths are resolved and variables are interpolated, so
// a builder needs nothing else from the project.
struct BuildSpec {
  struct Secret {
    // The secret's name in the Dockerfile.
    std::string id;
    // An absolute path. If the path is empty, the secret is `value`, which must never appear in a
    // command line.
    std::string file;
    std::string value;

    bool operator==(const Secret&) const = default;
  };

  struct Ulimit {
    int64_t soft = 0;
    int64_t hard = 0;

    bool operator==(const Ulimit&) const = default;
  };

  // The service's `image`, interpolated. The name may be empty, or a template.
  std::string image;
  // An absolute path, or the address of a Git repository or an archive.
  std::string context;
  // An absolute path, or one relative to the context. Empty if `dockerfile_inline` is set.
  std::string dockerfile;
  std::string dockerfile_inline;
  std::string target;
  // An argument without a value takes the project's variable of that name, or is left out.
  std::map<std::string, std::string> args;
  std::map<std::string, std::string> labels;
  // Each value is an absolute path, an address such as docker-image://IMAGE, or service:NAME.
  std::map<std::string, std::string> additional_contexts;
  std::vector<Secret> secrets;
  // Each item is ID or ID=PATH.
  std::vector<std::string> ssh;
  std::vector<std::string> tags;
  std::vector<std::string> platforms;
  std::vector<std::string> cache_from;
  std::vector<std::string> cache_to;
  std::vector<std::string> entitlements;
  // Each item is HOST:ADDRESS.
  std::vector<std::string> extra_hosts;
  std::map<std::string, Ulimit> ulimits;
  std::string network;
  std::string isolation;
  // Both attestations are empty, "true", "false", or options such as mode=max.
  std::string provenance;
  std::string sbom;
  int64_t shm_size = 0;
  bool no_cache = false;
  bool pull = false;
  bool privileged = false;

  bool operator==(const BuildSpec&) const = default;
};

}  // namespace uc
