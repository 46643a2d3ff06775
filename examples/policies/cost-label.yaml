# A runtime's pods must get the label cost-center: from the runtime's podMetadata, its annotation, or its
# Namespace's default.
# What an object already had is let through, so that Fluid can still update and delete it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fluid-cost-label
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [data.fluid.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [alluxioruntimes, cacheruntimes, efcruntimes, goosefsruntimes, jindoruntimes, juicefsruntimes, thinruntimes, vineyardruntimes]
  matchConditions:
    # Fluid creates this kind of ThinRuntime for a reference Dataset. It has no pods.
    - name: has-pods
      expression: request.resource.resource != 'thinruntimes' || object.?spec.?profileName.orValue('') != ''
  variables:
    # For the new object, then any old one. CEL can't parse YAML, so the annotations are searched for the key.
    - name: isLabelled
      expression: >-
        [object, oldObject].filter(runtime, runtime != null).map(runtime,
          runtime.?spec.?podMetadata.?labels[?'cost-center'].hasValue() ||
          [runtime, dyn(namespaceObject)].exists(owner,
            owner.metadata.?annotations[?'admission.fluid.io/pod-metadata'].orValue('')
              .matches(r'(^|[\s{,"\x27])cost-center["\x27]?\s*:')))
  validations:
    - expression: variables.isLabelled[0] || size(variables.isLabelled) == 2 && !variables.isLabelled[1]
      message: Set the label cost-center in spec.podMetadata, or in the annotation admission.fluid.io/pod-metadata on the runtime or its Namespace.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: fluid-cost-label
spec:
  policyName: fluid-cost-label
  validationActions: [Deny]
