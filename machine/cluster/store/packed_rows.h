// The tables of ClusterView whose rows are bytes, so that only their owners need the messages.
#pragma once

#include <string>

#include "machine/cluster/store/view.h"

namespace uc {

// An empty message if there is none.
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

}  // namespace uc
