#include "resolver/resolver.h"

#include <algorithm>
#include <random>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "base/status.h"
#include "resolver/hostnames.h"
#include "resolver/image_reference.h"
#include "resolver/names.h"
#include "resolver/network_names.h"
#include "resolver/pinning.h"
#include "resolver/pre_start.h"
#include "resolver/validate.h"

namespace uc {
namespace {

absl::Status ValidateInput(const v1::Deployment& deployment) {
  UC_RETURN_IF_ERROR(ValidateProjectName(deployment.project()));
  for (const v1::ServiceSpec& spec : deployment.services()) UC_RETURN_IF_ERROR(ValidateSpec(spec));
  return absl::OkStatus();
}

void ApplyDefaults(v1::Deployment& deployment) {
  for (v1::ServiceSpec& spec : *deployment.mutable_services()) {
    if (spec.mode() == v1::ServiceSpec::MODE_UNSPECIFIED) {
      spec.set_mode(v1::ServiceSpec::MODE_REPLICATED);
    }
    if (spec.mode() == v1::ServiceSpec::MODE_REPLICATED && !spec.has_replicas()) {
      spec.set_replicas(1);
    }
    if (spec.pull_policy() == v1::PULL_POLICY_UNSPECIFIED) {
      spec.set_pull_policy(v1::PULL_POLICY_MISSING);
    }
  }
}

// A program may change the project or the networks of loaded specs. Aliases then hold in the
// project.
void DropAliasesOnOtherNetworks(v1::Deployment& deployment) {
  for (v1::ServiceSpec& spec : *deployment.mutable_services()) {
    const std::set<std::string> networks = NetworkNames(deployment.project(), spec.networks());
    auto& attachments = *spec.mutable_attachments();
    for (auto one = attachments.begin(); one != attachments.end();) {
      const bool stays = networks.contains(one->first) || !one->second.ipv4_address().empty();
      one = stays ? std::next(one) : attachments.erase(one);
    }
  }
}

std::string RandomName(const ImageReference& image, std::mt19937_64& random) {
  constexpr absl::string_view kAlphabet = "abcdefghijklmnopqrstuvwxyz0123456789";
  constexpr size_t kSuffixLength = 4;
  constexpr size_t kMaxStemLength = 63 - 1 - kSuffixLength;
  std::string name = ToDnsLabel(image.path.substr(image.path.rfind('/') + 1, kMaxStemLength)) + "-";
  for (size_t i = 0; i < kSuffixLength; ++i) name.push_back(kAlphabet[random() % kAlphabet.size()]);
  return name;
}

absl::Status AssignNames(v1::Deployment& deployment, const ResolveOptions& options) {
  std::mt19937_64 random(options.seed);
  const auto taken = [&](const std::string& name) {
    return options.context.pins().contains(name) ||
           std::any_of(deployment.services().begin(), deployment.services().end(),
                       [&](const auto& spec) { return absl::EqualsIgnoreCase(spec.name(), name); });
  };
  for (v1::ServiceSpec& spec : *deployment.mutable_services()) {
    while (spec.name().empty()) {
      UC_ASSIGN_OR_RETURN(const auto image, ImageReference::Parse(spec.container().image()));
      if (std::string name = RandomName(image, random); !taken(name)) spec.set_name(name);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Resolution> Resolve(v1::Deployment deployment, const ResolveOptions& options) {
  std::vector<v1::Notice> notices;
  UC_RETURN_IF_ERROR(ValidateInput(deployment));
  ApplyDefaults(deployment);
  DropAliasesOnOtherNetworks(deployment);
  UC_RETURN_IF_ERROR(AssignNames(deployment, options));
  UC_RETURN_IF_ERROR(ExpandHostnames(deployment, options.context, notices));
  UC_RETURN_IF_ERROR(ValidateUnpinned(deployment));
  if (options.images != nullptr) {
    UC_RETURN_IF_ERROR(
        PinImages(deployment, options.context, options.pull, *options.images, notices));
    UC_RETURN_IF_ERROR(
        PinStepImages(deployment, options.context, options.pull, *options.images, notices));
    UC_RETURN_IF_ERROR(ValidateResolved(deployment));
  }
  return Resolution{.deployment = std::move(deployment), .notices = std::move(notices)};
}

}  // namespace uc
