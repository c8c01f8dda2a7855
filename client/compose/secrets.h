// Configs, secrets, and the values that may name a secret. No message shows any of them.
#pragma once

#include "client/compose/draft.h"

namespace uc::compose {

void ReadConfigs(const Field& field, ServiceDraft& service);
void ReadSecrets(const Field& field, ServiceDraft& service);
void ReadEnvironment(const Field& field, ServiceDraft& service);
void ReadLoggingOptions(const Field& field, ServiceDraft& service);

// Each goes to `values`, or to `secrets` if it is the name of one that is got later.
void ReadValues(const Field& map, Conversion& shared, TextMap& values, TextMap& secrets);

// The names that follow secret:// anywhere in the tree.
std::set<std::string> SecretsInValues(const Node& node);

// A deployment calls a secret that is still to come from a command by this and its name.
inline constexpr char kCommandPrefix[] = "x-command.";

}  // namespace uc::compose
