// The daemon's side of a push. image.proto and peer.proto describe the calls of these names.
#pragma once

#include <string>

#include "machine/containers/images/images.h"
#include "uc/v1/cluster.pb.h"
#include "uc/v1/image.pb.h"

namespace uc {

absl::StatusOr<v1::PreparePushResponse> PreparePush(const ImageHost& host,
                                                    const v1::PreparePushRequest& request,
                                                    const Cancellation& cancellation);

// `source` gives all of the data, that of `first` too.
absl::Status ReceivePush(const ImageHost& host, const v1::PushRequest& first,
                         const Engine::ByteSource& source);

absl::StatusOr<v1::DistributeResponse> Distribute(const ImageHost& host,
                                                  const v1::DistributeRequest& request,
                                                  const Cancellation& cancellation);

absl::StatusOr<v1::OrderResult> TakeImage(const ImageHost& host, const std::string& reference,
                                          const Cancellation& cancellation);

}  // namespace uc
