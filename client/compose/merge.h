// Lays one canonical value over another, as the table of keys says.
#pragma once

#include "client/compose/keys.h"
#include "client/compose/node.h"

namespace uc::compose {

// `base` has no tags. Those of `later` stay, so that the result can be laid over something else in
// its turn. `key` is null inside an extension.
void Merge(Node& base, Node later, const Key* key);

// Removes what is tagged !reset, and every tag.
void Settle(Node& node);

// Of a list's items that are the same, the last takes the place of the first.
void DropRepeats(Node& list, const Key* key);

// What makes two items the same, where that is less than all of them.
std::string PathOfItem(const Node& item);
std::string TargetOfItem(const Node& item);
std::string BindingOfPort(const Node& port);
// These two are also where the file goes in the container.
std::string TargetOfConfig(const Node& grant);
std::string TargetOfSecret(const Node& grant);

}  // namespace uc::compose
