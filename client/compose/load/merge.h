// Merges one canonical value over another, as the key table describes.
#pragma once

#include "client/compose/load/key.h"
#include "client/compose/text/node.h"

namespace uc::compose {

// Merges `later` over `base`, which must have no tags. The tags of `later` are kept, so that the
// result can itself be merged over another value. `key` is null inside an x- extension.
void Merge(Node& base, Node later, const Key* key);

// Removes the values that are tagged !reset, and then every tag.
void ApplyTags(Node& node);

// Removes a list's duplicates. The last of several equal items takes the place of the first.
void DropRepeats(Node& list, const Key* key);

// The identities of list items that count as equal when only a part of them is.
std::string PathOfItem(const Node& item);
std::string TargetOfItem(const Node& item);
std::string BindingOfPort(const Node& port);
// The identity of a config or a secret is the file's path in the container.
std::string TargetOfConfig(const Node& grant);
std::string TargetOfSecret(const Node& grant);

}  // namespace uc::compose
