// Access to the tables of ClusterView whose rows are serialized messages. Such a table holds bytes
// so that only the component that owns it depends on the message types.
#pragma once

#include <string>

#include "machine/cluster/store/view.h"

namespace uc::store {

// Returns the parsed row `id`, or an empty message if the row is missing or malformed.
template <typename Message>
Message PackedRow(const Table<google::protobuf::BytesValue>& table, const std::string& id) {
  Message message;
  if (!message.ParseFromString(table.Get(id).value())) message.Clear();
  return message;
}

inline Transaction::Put PutPacked(const Codec& codec, const std::string& key,
                                  const google::protobuf::MessageLite& message) {
  google::protobuf::BytesValue bytes;
  bytes.set_value(message.SerializeAsString());
  return codec.Put(key, bytes);
}

}  // namespace uc::store
