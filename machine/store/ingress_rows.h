// The rows of ClusterView::ingress.
#pragma once

#include <string>

#include "machine/store/view.h"
#include "uc/v1/ingress.pb.h"

namespace uc {

inline constexpr char kIngressSettingsId[] = "settings";   // IngressSettings
inline constexpr char kIngressKeysId[] = "keys";           // IngressKeys
inline constexpr char kCertificateIds[] = "certificate/";  // CertificateRecord, by hostname

// An empty message if there is none.
template <typename Message>
Message IngressRow(const ClusterView& view, const std::string& id) {
  Message message;
  if (!message.ParseFromString(view.ingress.Get(id).value())) message.Clear();
  return message;
}

// Writes the row, if it is still as `view` has it.
inline void PutIngressRow(const ClusterView& view, const Codec& codec, const std::string& id,
                          const google::protobuf::MessageLite& message, Transaction& transaction) {
  google::protobuf::BytesValue bytes;
  bytes.set_value(message.SerializeAsString());
  transaction.guards.push_back(
      {keys::kIngress + id, Transaction::Guard::kChangedAt, view.ingress.ModRevision(id)});
  transaction.puts.push_back(codec.Put(keys::kIngress + id, bytes));
}

inline v1::IngressSettings IngressSettingsIn(const ClusterView& view) {
  return IngressRow<v1::IngressSettings>(view, kIngressSettingsId);
}

// Those in force.
inline v1::AcmeSettings AcmeOf(const v1::IngressSettings& settings) {
  v1::AcmeSettings acme = settings.acme();
  acme.MergeFrom(settings.snippet_acme());
  if (acme.directory() == "internal") acme.clear_directory();
  return acme;
}

}  // namespace uc
