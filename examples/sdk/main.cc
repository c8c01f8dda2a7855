// Deploys a Compose file to the cluster that `uc` would use: uc-sdk-example [FILE]
#include <uc/uc.h>

#include <iostream>

absl::Status Deploy(const std::string& file) {
  const uc::Environment env = uc::ProcessEnvironment();
  UC_ASSIGN_OR_RETURN(auto project, uc::LoadCompose({.files = {file}, .environment = env}));
  UC_ASSIGN_OR_RETURN(auto target, uc::ChooseTarget(uc::WithEnvironment({}, env), project.context));
  uc::Client client({.connections = target.connections});
  const auto warn = [](const std::string& warning) { std::cerr << warning << "\n"; };
  UC_ASSIGN_OR_RETURN(auto outcome, uc::Projects(client).Deploy(project, {.on_warning = warn}));
  if (!uc::Succeeded(outcome)) return absl::UnknownError(outcome.failure());
  std::cout << "revision " << outcome.revision() << " is running\n";
  return absl::OkStatus();
}

int main(int argc, char** argv) {
  const absl::Status status = Deploy(argc > 1 ? argv[1] : "compose.yaml");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
