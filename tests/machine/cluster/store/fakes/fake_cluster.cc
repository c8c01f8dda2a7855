#include "tests/machine/cluster/store/fakes/fake_cluster.h"

namespace uc::testing {

store::ClusterView FakeCluster::View() const {
  return mirror->Read([](const store::ClusterView& view) { return view; });
}

bool FakeCluster::Reaches(const std::function<bool(const store::ClusterView&)>& condition) const {
  return mirror->Await(condition, absl::Seconds(30)).ok();
}

}  // namespace uc::testing
