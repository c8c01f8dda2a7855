// What a project's services say of each other, gathered in one pass so that converting a service
// needs no look at all the rest. Every declared service counts, so that a profile changes no spec.
#pragma once

#include <map>
#include <set>
#include <string>

#include "client/compose/node.h"

namespace uc::compose {

struct Project;

// It points into the project.
struct Relations {
  // An item of `links` that gives its target another name.
  struct Link {
    std::string alias;
    const Node* item = nullptr;
  };

  explicit Relations(const Project& project);

  // The `image` of each service that has a `build`.
  std::set<std::string> built_images;
  // The services that another waits for to complete.
  std::set<std::string> awaited;
  // By target.
  std::multimap<std::string, Link> links;
  // By alias, the services that links give it to.
  std::map<std::string, std::set<std::string>> link_targets;
  // The mounted paths of the user's computer, by their absolute forms; and those of them that some
  // service may write to.
  std::map<std::string, const Node*> local_paths;
  std::set<std::string> written_paths;
};

// Whether an item of `depends_on` waits for the other service to complete.
bool IsAwaited(const Node& dependency);

// The path on the user's computer that an item of `volumes` mounts, or null.
const Node* LocalPathOf(const Node& mount, const Project& project);

}  // namespace uc::compose
