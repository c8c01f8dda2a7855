// Reads configs, secrets, and the values that may name a secret. No message shows their content.
#pragma once

#include "client/compose/convert/service_draft.h"

namespace uc::compose {

void ReadConfigs(const Field& field, ServiceDraft& service);
void ReadSecrets(const Field& field, ServiceDraft& service);
void ReadEnvironment(const Field& field, ServiceDraft& service);
void ReadLoggingOptions(const Field& field, ServiceDraft& service);
void ReadBasicAuth(const Field& field, ServiceDraft& service);

// Copies each entry of `map` to `values`. An entry that names a secret whose value comes later goes
// to `secrets` instead. The service's spec records the name of every entry that is a secret.
void ReadValues(const Field& map, ServiceDraft& service, TextMap& values, TextMap& secrets);

// Until its command has run, a secret is named in the deployment by this prefix and its own name.
inline constexpr char kCommandPrefix[] = "x-command.";

}  // namespace uc::compose
