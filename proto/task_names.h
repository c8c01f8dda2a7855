// How tasks are named, in the store and to people.
#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "uc/v1/task.pb.h"

namespace uc {

inline v1::TaskName MakeTaskName(v1::TaskName::Kind kind, const std::string& project,
                                 const std::string& service) {
  v1::TaskName name;
  name.set_kind(kind);
  name.set_project(project);
  name.set_service(service);
  return name;
}

inline std::string TaskId(const v1::TaskName& name) {
  return absl::StrCat(name.kind(), "/", name.project(), "/", name.service());
}

// Returns SERVICE.PROJECT, the name of a volume that no service has used, or "cluster". `owner` is
// a TaskName or a Snapshot.
template <typename Owner>
std::string SubjectName(const Owner& owner) {
  if (owner.service().empty()) return "cluster";
  return absl::StrCat(owner.service(), owner.project().empty() ? "" : ".", owner.project());
}

inline bool IsOpen(const v1::TaskRun& run) {
  return run.state() == v1::TaskRun::STATE_PENDING || run.state() == v1::TaskRun::STATE_RUNNING;
}

}  // namespace uc
