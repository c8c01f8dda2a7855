#include "resolver/pre_start.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "resolver/image_reference.h"
#include "resolver/pinning.h"

namespace uc {
namespace {

// Returns the committed step of the service that is pinned to the name and tag `image`, or null.
const v1::Hook* PinnedStep(const v1::ResolveContext& context, const std::string& service,
                           const std::string& image) {
  const auto pins = context.pre_start_pins().find(service);
  const absl::StatusOr<ImageReference> wanted = ImageReference::Parse(image);
  if (pins == context.pre_start_pins().end() || !wanted.ok()) return nullptr;
  for (const v1::Hook& step : pins->second.steps()) {
    const absl::StatusOr<ImageReference> pin = ImageReference::Parse(step.image());
    if (pin.ok() && pin->SameRepository(*wanted) &&
        pin->tag == (wanted->tag.empty() ? "latest" : wanted->tag))
      return &step;
  }
  return nullptr;
}

}  // namespace

std::vector<ServiceImageUse> ImagesOf(const v1::ServiceSpec& spec) {
  std::vector<ServiceImageUse> images = {{spec.container().image(), spec.local_image()}};
  for (const v1::Hook& step : spec.container().pre_start()) {
    if (!step.image().empty()) images.push_back({step.image(), step.local_image()});
  }
  return images;
}

// Each step is pinned as a service of its own, whose name tells an error's reader which step it is.
absl::Status PinStepImages(v1::Deployment& deployment, const v1::ResolveContext& context, bool pull,
                           ImageSource& source, std::vector<v1::Notice>& notices) {
  v1::Deployment stand_ins;
  v1::ResolveContext with_steps = context;
  std::vector<v1::Hook*> steps;
  for (v1::ServiceSpec& spec : *deployment.mutable_services()) {
    for (int index = 0; index < spec.container().pre_start_size(); ++index) {
      v1::Hook& step = *spec.mutable_container()->mutable_pre_start(index);
      if (step.image().empty()) continue;
      steps.push_back(&step);
      v1::ServiceSpec& stand_in = *stand_ins.add_services();
      stand_in.set_name(absl::StrCat(spec.name(), " (pre_start step ", index + 1, ")"));
      stand_in.set_pull_policy(spec.pull_policy());
      stand_in.set_local_image(step.local_image());
      stand_in.mutable_container()->set_image(step.image());
      if (const v1::Hook* pinned = PinnedStep(context, spec.name(), step.image())) {
        (*with_steps.mutable_pins())[stand_in.name()] = pinned->image();
        if (pinned->local_image()) with_steps.add_local_pins(stand_in.name());
      }
    }
  }
  if (steps.empty()) return absl::OkStatus();
  std::vector<v1::Notice> found;
  UC_RETURN_IF_ERROR(PinImages(stand_ins, with_steps, pull, source, found));
  for (v1::Notice& notice : found) {
    if (notice.service().empty()) continue;
    const size_t space = notice.service().find(' ');
    notice.set_message(absl::StrCat(notice.service().substr(space + 1), " ", notice.message()));
    notice.mutable_service()->resize(space);
    notices.push_back(std::move(notice));
  }
  for (int index = 0; index < stand_ins.services_size(); ++index) {
    steps[index]->set_image(stand_ins.services(index).container().image());
    steps[index]->set_local_image(stand_ins.services(index).local_image());
  }
  return absl::OkStatus();
}

}  // namespace uc
