#include "tools/uc/commands/image/distribute.h"

#include "base/bytes.h"
#include "tools/uc/commands/image/builds.h"

namespace uc::cli {
namespace {

void ShowPush(Session& session, const OwnImage& image, const PushProgress& sent,
              const Words& holders, const v1::DistributeResponse& distributed) {
  std::string text = absl::StrCat(
      image.name, "@", image.digest, " is on ", absl::StrJoin(holders, ", "), "; ",
      sent.total_bytes == 0 ? "nothing" : FormatBytes(sent.total_bytes), " had to be sent.");
  session.out() << session.OutStyle().Show(text) << "\n";
  if (distributed.services().empty()) return;
  session.out() << "The next deploy uses it for "
                << Printable(absl::StrJoin(distributed.services(), ", ")) << ".\n";
}

}  // namespace

absl::StatusOr<Json> PushAndDistribute(Session& session, const ServiceImage& built,
                                       const OwnImage& image, const Words& machines) {
  DeployOptions options;
  UseDocker(session, options);
  UC_ASSIGN_OR_RETURN(
      const PushProgress sent,
      Projects(session.client()).Push(image, /*tag=*/false, options, session.cancellation()));
  v1::DistributeRequest request = built.DistributionOf(image);
  request.mutable_machines()->Add(machines.begin(), machines.end());
  UC_ASSIGN_OR_RETURN(const auto distributed,
                      session.client().Distribute(request, session.cancellation()));

  Words holders;
  Words failures;
  for (const auto& entry : distributed.machines()) {
    const bool took = FromProto(entry.status()).ok();
    (took ? holders : failures)
        .push_back(absl::StrCat(entry.machine(), took ? "" : ": ", entry.status().message()));
  }
  if (!session.json() && !holders.empty()) ShowPush(session, image, sent, holders, distributed);
  if (!failures.empty()) {
    const std::string message =
        absl::StrCat(image.name, " did not reach ", absl::StrJoin(failures, "; "));
    if (holders.empty() || !machines.empty()) return absl::UnavailableError(message);
    session.Warn(message);
  }
  return Json{{"sent_bytes", sent.total_bytes},
              {"sent_layers", sent.layers},
              {"machines", holders},
              {"services", ArrayOf(distributed.services())}};
}

Json ImageJson(const OwnImage& image, Json push) {
  return {{"image", image.name},
          {"digest", image.digest},
          {"platform", image.platform},
          {"layers", image.layers.size()},
          {"push", std::move(push)}};
}

}  // namespace uc::cli
