// Keeps a deploy from repeating the warnings that held for the committed revision.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/client.h"

namespace uc {

// Passes to `on_warning`, if that is set, the warnings about a project's files that are new since
// the project's committed revision. Adds the digests of all the warnings to `deployment`, whose
// commit will remember them. If the cluster cannot be asked, every warning is passed on, and the
// error is returned.
absl::Status ReportNewWarnings(Client& client, const std::vector<std::string>& warnings,
                               v1::Deployment& deployment,
                               const std::function<void(const std::string&)>& on_warning,
                               const Cancellation& cancellation);

}  // namespace uc
