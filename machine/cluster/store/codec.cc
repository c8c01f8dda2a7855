#include "machine/cluster/store/codec.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "base/crypto.h"
#include "base/status.h"
#include "machine/cluster/store/migration.h"

namespace uc::store {

namespace {

// Returns whether the stored format has the key's message serialized inside a BytesValue.
bool IsWrapped(const std::string& key) {
  constexpr std::array kWrapped = {"events/", "images/", "ingress/",
                                   "notes/",  "tokens/", "webhooks/"};
  return std::ranges::any_of(kWrapped, [&](const char* prefix) { return key.starts_with(prefix); });
}

std::string Serialize(const std::string& key, const google::protobuf::MessageLite& message) {
  if (!IsWrapped(key)) return message.SerializeAsString();
  google::protobuf::BytesValue wrapper;
  wrapper.set_value(message.SerializeAsString());
  return wrapper.SerializeAsString();
}

// A malformed message inside a sound wrapper reads as an empty message, and not as damage.
bool Deserialize(const std::string& key, const std::string& bytes,
                 google::protobuf::MessageLite& message) {
  if (!IsWrapped(key)) return message.ParseFromString(bytes);
  google::protobuf::BytesValue wrapper;
  if (!wrapper.ParseFromString(bytes)) return false;
  if (!message.ParseFromString(wrapper.value())) message.Clear();
  return true;
}

}  // namespace

std::string Codec::Encode(const std::string& key,
                          const google::protobuf::MessageLite& message) const {
  return FormatOfKey(key) + Seal(store_key_, key, Serialize(key, message));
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
  if (!Deserialize(key, plain, message))
    return absl::DataLossError(absl::StrCat(key, " is damaged"));
  if (value[0] < FormatOfKey(key)) MigrateFromFormat1(key, message);
  return absl::OkStatus();
}

std::string Codec::Fingerprint(const std::string& data) const {
  return HmacSha256Hex(HmacSha256Hex(store_key_, "fingerprint"), data);
}

}  // namespace uc::store
