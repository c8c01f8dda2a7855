// Deploys a good release and then a broken one to a cluster in memory, as a test would.
#include <uc/testing/cluster.h>
#include <uc/uc.h>

#include <iostream>

namespace {

constexpr char kCompose[] = R"(
name: shop
services:
  web:
    image: shop/web:${TAG}
    deploy: {replicas: 2}
)";

absl::Status Rehearse() {
  UC_ASSIGN_OR_RETURN(const auto cluster, uc::testing::Cluster::Start());
  UC_RETURN_IF_ERROR(cluster->Publish("shop/web:good").status());
  UC_RETURN_IF_ERROR(cluster->Publish("shop/web:broken", {.exit_code = 1}).status());
  uc::Client client({.connections = {cluster->connection()}});

  for (const char* tag : {"good", "broken"}) {
    UC_ASSIGN_OR_RETURN(
        const uc::ComposeProject project,
        uc::LoadCompose(
            {.files = {"-"}, .standard_input = kCompose, .environment = {{"TAG", tag}}}));
    UC_ASSIGN_OR_RETURN(const uc::v1::Outcome outcome, uc::Projects(client).Deploy(project));
    std::cout << tag << ": " << uc::v1::Outcome::Result_Name(outcome.result()) << "\n";
  }
  UC_ASSIGN_OR_RETURN(const auto list, client.ListReplicas());
  for (const auto& entry : list.replicas()) {
    if (entry.status().state() != uc::v1::ReplicaStatus::STATE_RUNNING) continue;
    std::cout << entry.replica().name() << " is running\n";
  }
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = Rehearse();
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
