#include "machine/cluster/store/codec.h"

#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "base/status.h"
#include "machine/cluster/store/migration.h"

namespace uc::store {

Transaction::Put Codec::Put(const std::string& key, const google::protobuf::MessageLite& message,
                            int64_t lease) const {
  return {.key = key,
          .value = FormatOfKey(key) + Seal(store_key_, key, message.SerializeAsString()),
          .lease = lease};
}

absl::Status Codec::Decode(const std::string& key, const std::string& value,
                           google::protobuf::MessageLite& message) const {
  if (value.empty()) return absl::DataLossError(absl::StrCat(key, " is empty"));
  // All formats are encrypted the same way, so decrypting first tells a newer format from damage.
  UC_ASSIGN_OR_RETURN(const std::string plain,
                      Annotate(Unseal(store_key_, key, absl::string_view(value).substr(1)), key));
  if (const int format = static_cast<unsigned char>(value[0]); format > kFormat) {
    return absl::FailedPreconditionError(
        absl::StrCat(key, " was written in format ", format,
                     " by a newer ucd; this one reads up to format ", int{kFormat}));
  }
  if (!message.ParseFromString(plain)) return absl::DataLossError(absl::StrCat(key, " is damaged"));
  if (value[0] < FormatOfKey(key)) MigrateFromFormat1(key, message);
  return absl::OkStatus();
}

std::string Codec::Fingerprint(const std::string& data) const {
  return HmacSha256Hex(HmacSha256Hex(store_key_, "fingerprint"), data);
}

}  // namespace uc::store
