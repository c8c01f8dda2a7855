// Typed access to the rows of ClusterView::ingress.
#pragma once

#include <string>

#include "machine/cluster/store/packed_rows.h"
#include "machine/cluster/store/view.h"
#include "uc/v1/ingress.pb.h"

namespace uc::store {

inline constexpr char kIngressSettingsId[] = "settings";        // IngressSettings
inline constexpr char kIngressKeysId[] = "keys";                // IngressKeys
inline constexpr char kCertificateIdPrefix[] = "certificate/";  // CertificateRecord, by hostname

// Returns the row `id`, or an empty message if there is no such row.
template <typename Message>
Message IngressRow(const ClusterView& view, const std::string& id) {
  return PackedRow<Message>(view.ingress, id);
}

inline void PutIngressRow(const Codec& codec, const std::string& id,
                          const google::protobuf::MessageLite& message, Transaction& transaction) {
  transaction.puts.push_back(PutPacked(codec, keys::kIngress + id, message));
}

inline v1::IngressSettings IngressSettingsIn(const ClusterView& view) {
  return IngressRow<v1::IngressSettings>(view, kIngressSettingsId);
}

// Returns the ACME settings in force: the global snippet's override the directly configured ones.
// An empty directory means the cluster's own certificate authority.
inline v1::AcmeSettings EffectiveAcmeSettings(const v1::IngressSettings& settings) {
  v1::AcmeSettings acme = settings.acme();
  acme.MergeFrom(settings.snippet_acme());
  if (acme.directory() == "internal") acme.clear_directory();
  return acme;
}

}  // namespace uc::store
