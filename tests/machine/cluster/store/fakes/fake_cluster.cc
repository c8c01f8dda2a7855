#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {

ClusterView FakeCluster::View() const {
  return mirror->Read([](const ClusterView& view) { return view; });
}

bool FakeCluster::Reaches(const std::function<bool(const ClusterView&)>& condition) const {
  return mirror->Await(condition, absl::Seconds(30)).ok();
}

}  // namespace uc::testing
