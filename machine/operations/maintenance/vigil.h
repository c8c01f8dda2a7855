// Decides what is to be repaired, and when. It has no thread and no clock of its own.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "machine/cluster/store/view.h"

namespace uc {

// Every machine keeps one, so that each knows how long another has been away. Only that of the live
// machine with the lowest id proposes anything.
class Vigil {
 public:
  struct Verdict {
    // One replica's replacement, or a global service's missing replicas.
    std::optional<v1::Deployment> repair;
    // Why repairs that are due do not go ahead. Empty if none is held up.
    std::string hindrance;
    // Unless the view changes sooner.
    absl::Time look_again = absl::InfiniteFuture();
  };

  explicit Vigil(std::string machine_id) : machine_id_(std::move(machine_id)) {}

  // A repair that has been proposed, and is still needed, comes again after a growing pause.
  Verdict Look(const ClusterView& view, absl::Time now);

 private:
  struct Need {
    // The replica's name, or the global service's.
    std::string key;
    v1::Deployment deployment;
    // Null for a global service's vacancies.
    const v1::ServiceSpec* spec = nullptr;
    absl::Time due;
    // The user has removed its machine, so it is replaced whatever the policy.
    bool asked = false;
    // How many of its service's replicas are left. The fewest go first.
    int left = 0;
  };

  struct Retry {
    absl::Time at = absl::InfinitePast();
    absl::Duration pause;
    size_t tries = 0;
  };

  // False while most machines look lost.
  bool NoteMachines(const ClusterView& view, absl::Time now);
  void ListReplacements(const ClusterView& view, absl::Time now, std::vector<Need>& needs);
  void ListVacancies(const ClusterView& view, std::vector<Need>& needs) const;
  // The id of one that the spec allows. Empty if there is none.
  std::string OpenMachine(const ClusterView& view, const v1::ServiceSpec& spec, size_t turn) const;
  Verdict Choose(const ClusterView& view, const std::vector<Need>& needs, absl::Time now);

  std::string machine_id_;
  // Since when: machines by id, and replicas with no container by name.
  std::map<std::string, absl::Time> away_;
  std::map<std::string, absl::Time> missing_;
  // Those that can take a replica. When that changes, every repair is worth another try.
  std::set<std::string> open_;
  std::map<std::string, Retry> retries_;
};

}  // namespace uc
