// The defaults and checks that the key table applies to single values, once the files are merged.
#pragma once

#include "client/compose/text/field.h"

namespace uc::compose {

void CompleteService(Node& node, const Field& field);
void CompleteBuild(Node& node, const Field& field);
void CompleteDeploy(Node& node, const Field& field);
void CompleteDependency(Node& node, const Field& field);
void CompleteDeviceRequest(Node& node, const Field& field);
void CompletePullPolicy(Node& node, const Field& field);
void CompletePort(Node& node, const Field& field);
void CompleteMount(Node& node, const Field& field);
void CompleteSecretGrant(Node& node, const Field& field);
void CheckHealthTest(Node& node, const Field& field);
void CheckContainerName(Node& node, const Field& field);
void CompleteSubnets(Node& node, const Field& field);
void DropEmptyItems(Node& node, const Field& field);
void SortList(Node& node, const Field& field);

// The entries of the top-level sections.
void CompleteVolume(Node& node, const Field& field);
void CompleteConfig(Node& node, const Field& field);
void CompleteSecret(Node& node, const Field& field);

// Refuses a basic_auth that is not a secret's name, without showing what may be a password.
void CheckBasicAuth(Node& node, const Field& field);

}  // namespace uc::compose
