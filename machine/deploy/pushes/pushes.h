// The daemon's side of pushing an image from the user's computer. image.proto and peer.proto
// describe the calls that these functions implement.
#pragma once

#include <string>

#include "machine/containers/images/images.h"
#include "uc/v1/cluster.pb.h"
#include "uc/v1/image.pb.h"

namespace uc::pushes {

// Tells the client which of the image's layers it need not send. This machine first copies the
// layers that another machine has and it lacks.
absl::StatusOr<v1::PreparePushResponse> PreparePush(const images::ImageHost& host,
                                                    const v1::PreparePushRequest& request,
                                                    const Cancellation& cancellation);

// Loads a pushed image into this machine's engine. `source` yields all of the data, including that
// of the message `first`.
absl::Status ReceivePush(const images::ImageHost& host, const v1::PushRequest& first,
                         const docker::Engine::ByteSource& source);

// Has the target machines copy a pushed image. If any succeeds, records that the image replaces the
// pins with its tag at the next deploy.
absl::StatusOr<v1::DistributeResponse> Distribute(const images::ImageHost& host,
                                                  const v1::DistributeRequest& request,
                                                  const Cancellation& cancellation);

// Copies a pushed image from another machine to this one, and tags it.
absl::StatusOr<v1::CommandResult> TakeImage(const images::ImageHost& host,
                                            const v1::TakeImageRequest& request,
                                            const Cancellation& cancellation);

}  // namespace uc::pushes
