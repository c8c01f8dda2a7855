// Deploys a Compose file through the SDK alone, to the cluster that `uc` would use:
//
//   uc-sdk-example compose.yaml
#include <iostream>
#include <string>

#include "base/status.h"
#include "client/client.h"
#include "client/compose/compose.h"
#include "client/settings.h"

namespace {

absl::StatusOr<uc::v1::Outcome> DeployFile(const std::string& path) {
  const uc::Environment environment = uc::ProcessEnvironment();
  UC_ASSIGN_OR_RETURN(const uc::ComposeProject project,
                      uc::LoadCompose({.files = {path}, .environment = environment}));
  for (const std::string& warning : project.warnings) std::cerr << warning << "\n";

  UC_ASSIGN_OR_RETURN(const uc::Target target,
                      uc::ChooseTarget(uc::WithEnvironment({}, environment), project.context));
  uc::Client client({.connections = target.connections});

  UC_ASSIGN_OR_RETURN(const uc::PlannedDeploy planned, client.Plan(project.deployment));
  for (const uc::v1::Notice& notice : planned.plan.notices()) std::cerr << notice.message() << "\n";
  for (const uc::v1::ServiceChange& change : planned.plan.services()) {
    std::cout << change.service() << ": " << change.image() << "\n";
  }

  return client.Deploy(planned, [&](const uc::v1::DeployEvent& event) {
    if (event.progress().state() == uc::v1::StepProgress::STATE_DONE) {
      std::cerr << "step " << event.progress().step() + 1 << " of " << planned.plan.steps_size()
                << " is done\n";
    }
  });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: uc-sdk-example COMPOSE_FILE\n";
    return 2;
  }
  const absl::StatusOr<uc::v1::Outcome> outcome = DeployFile(argv[1]);
  if (!outcome.ok()) {
    std::cerr << outcome.status().message() << "\n";
    return 1;
  }
  if (outcome->result() != uc::v1::Outcome::RESULT_COMMITTED &&
      outcome->result() != uc::v1::Outcome::RESULT_UNCHANGED) {
    std::cerr << outcome->failure() << "\n" << outcome->standing() << "\n";
    return 1;
  }
  std::cout << "revision " << outcome->revision() << " is running\n";
  return 0;
}
