// Patches one running service, for `uc service update` and `uc scale`.
#pragma once

#include "client/revisions.h"
#include "tools/uc/framework/command.h"

namespace uc::cli {

// The flags that both commands have.
struct PatchFlags {
  std::string service;
  std::string project;
  std::optional<uint32_t> replicas;
  uint64_t if_revision = 0;
  std::string wait_until;
};

// Declares all of them but `replicas`, which each command names in its own way.
void DeclarePatchFlags(Syntax command, PatchFlags& flags);

// Returns a patch that holds only what `flags` say.
absl::StatusOr<v1::ServicePatch> NewPatch(const PatchFlags& flags);

// Plans the patch, asks for confirmation, rolls it out and reports the result.
absl::StatusOr<ExitCode> ApplyPatch(Session& session, const PatchFlags& flags,
                                    const v1::ServicePatch& patch, ChangeOptions options);

}  // namespace uc::cli
