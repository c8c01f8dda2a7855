#include "client/deploy/event_filter.h"

#include <utility>

namespace uc {

std::optional<v1::DeployEvent> EventFilter::Pass(v1::DeployEvent event) {
  if (event.has_started() && std::exchange(started_, true)) return std::nullopt;
  if (event.has_leg()) {
    if (stage_ && event.leg().first_step() <= *stage_) return std::nullopt;
    stage_ = event.leg().first_step();
  }
  if (event.has_job_output()) {
    v1::DeployEvent::JobOutput& output = *event.mutable_job_output();
    uint64_t& passed = output_[output.step()];
    const uint64_t end = output.offset() + output.text().size();
    if (end <= passed) return std::nullopt;
    if (output.offset() < passed) {
      output.mutable_text()->erase(0, passed - output.offset());
      output.set_offset(passed);
    }
    passed = end;
  }
  return event;
}

}  // namespace uc
