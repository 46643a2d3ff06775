# Whoever may read a Dataset can read its options, and Fluid copies them into ConfigMaps. Credentials belong in
# encryptOptions, which name a Secret.
# What an object already had is let through, so that Fluid can still update and delete it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fluid-no-plain-credentials
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [data.fluid.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [datasets]
  variables:
    # For the new object, then any old one.
    - name: options
      expression: >-
        [object, oldObject].filter(version, version != null).map(version,
          [version.?spec.?sharedOptions.orValue({})] +
          version.?spec.?mounts.orValue([]).map(mount, mount.?options.orValue({})))
  validations:
    - expression: >-
        variables.options[0].all(options, options.all(key,
          !key.matches('(?i)(access.?key(.?id)?|secret(.?key)?|account.?key.*|password|token|metaurl)2?$') ||
          oldObject != null && variables.options[1].exists(old, key in old && old[key] == options[key])))
      message: Put keys, passwords, tokens and metaurl in encryptOptions or sharedEncryptOptions, not in plain options.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: fluid-no-plain-credentials
spec:
  policyName: fluid-no-plain-credentials
  validationActions: [Deny]
