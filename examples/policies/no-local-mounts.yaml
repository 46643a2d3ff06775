# A local:// mount gives the Dataset's author any folder of the nodes.
# What an object already had is let through, so that Fluid can still update and delete it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fluid-no-local-mounts
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [data.fluid.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [datasets]
  validations:
    - expression: >-
        object.?spec.?mounts.orValue([]).all(mount, !mount.mountPoint.startsWith('local://') ||
          oldObject != null && oldObject.?spec.?mounts.orValue([]).exists(old, old.mountPoint == mount.mountPoint))
      message: A Dataset may not mount a node's folder. Use pvc:// or remote storage.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: fluid-no-local-mounts
spec:
  policyName: fluid-no-local-mounts
  validationActions: [Deny]
