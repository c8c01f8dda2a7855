#include "machine/cluster/store/edit_settings.h"

namespace uc::store {

absl::Status EditSettings(const Mirror& mirror,
                          absl::FunctionRef<void(v1::ClusterSettings&)> edit) {
  return mirror.Update([&](const ClusterView& view, Transaction& transaction) {
    v1::ClusterSettings settings = view.settings.Get("");
    edit(settings);
    transaction.puts = {mirror.codec().Put(keys::kSettings, settings)};
    return absl::OkStatus();
  });
}

}  // namespace uc::store
