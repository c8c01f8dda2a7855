// What a project's services say about each other.
#pragma once

#include <map>
#include <set>
#include <string>

#include "client/compose/text/node.h"

namespace uc::compose {

struct Project;

// The references between services, gathered in one pass so that converting a service need not
// search all the others. Every declared service counts, so that enabling a profile changes no spec.
// The pointers lead into the project.
struct Relations {
  // An item of `links` that gives its target another name.
  struct Link {
    std::string alias;
    const Node* item = nullptr;
  };

  explicit Relations(const Project& project);

  // The `image` of each service that has a `build`.
  std::set<std::string> built_images;
  // The services whose completion another service waits for.
  std::set<std::string> awaited;
  // The links by target service.
  std::multimap<std::string, Link> links;
  // The target services of the links, by alias.
  std::map<std::string, std::set<std::string>> link_targets;
  // The mounted paths of the user's computer, by absolute path, and the paths among them that some
  // service may write to.
  std::map<std::string, const Node*> local_paths;
  std::set<std::string> written_paths;
};

// Returns whether an item of `depends_on` waits for the other service to complete.
bool IsAwaited(const Node& dependency);

// Returns the path on the user's computer that an item of `volumes` mounts, or null.
const Node* LocalPathOf(const Node& mount, const Project& project);

}  // namespace uc::compose
