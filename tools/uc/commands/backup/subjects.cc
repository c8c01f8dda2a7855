#include "tools/uc/commands/backup/subjects.h"

#include "tools/uc/framework/project_files.h"

namespace uc::cli {

absl::StatusOr<std::string> ConnectForBackups(Session& session, const Words& names) {
  UC_ASSIGN_OR_RETURN(const ProjectConnection connection, ConnectForProject(session, "", names));
  return connection.local_project;
}

absl::StatusOr<v1::TaskName> FindSubject(const std::vector<v1::TaskName>& known,
                                         const std::string& name,
                                         const std::string& local_project) {
  std::map<std::string, v1::TaskName> matches;
  for (const v1::TaskName& one : known) {
    if (SubjectName(one) == name) return one;
    if (one.service() == name) matches[SubjectName(one)] = one;
  }
  if (const auto local = matches.find(name + "." + local_project); local != matches.end())
    return local->second;
  if (matches.size() == 1) return matches.begin()->second;
  if (matches.empty())
    return absl::NotFoundError(
        absl::StrCat("nothing of ", QuoteInput(name), " is backed up; see: uc backup ls"));
  return absl::InvalidArgumentError(absl::StrCat("several projects have ", QuoteInput(name),
                                                 "; name one, as in ", matches.begin()->first));
}

}  // namespace uc::cli
