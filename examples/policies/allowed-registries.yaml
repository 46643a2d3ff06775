# Images that a runtime or a data operation names must come from the listed registries. An image that is left
# out is Fluid's default, or that of a class or profile, which an administrator chooses.
# What an object already had is let through, so that Fluid can still update and delete it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: fluid-allowed-registries
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [data.fluid.io]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [alluxioruntimes, cacheruntimes, efcruntimes, goosefsruntimes, jindoruntimes, juicefsruntimes, thinruntimes, vineyardruntimes, datamigrates, dataprocesses]
  variables:
    - name: registries
      expression: "['registry.example.com/']"
    # For the new object, then any old one: each part of the spec that has a field named image.
    - name: parts
      expression: >-
        [object, oldObject].filter(version, version != null).map(version,
          [
            version.?spec, version.?spec.?initUsers, version.?spec.?initFuse.?version,
            version.?spec.?alluxioVersion, version.?spec.?goosefsVersion,
            version.?spec.?jindoVersion, version.?spec.?juicefsVersion,
            version.?spec.?master, version.?spec.?master.?version, version.?spec.?master.?runtimeVersion,
            version.?spec.?worker, version.?spec.?worker.?version, version.?spec.?worker.?runtimeVersion,
            version.?spec.?fuse, version.?spec.?fuse.?version, version.?spec.?client.?runtimeVersion,
            version.?spec.?processor.?script
          ].map(part, part.orValue({})) +
          version.?spec.?processor.?job.?podSpec.?containers.orValue([]) +
          version.?spec.?processor.?job.?podSpec.?initContainers.orValue([]))
    - name: images
      expression: variables.parts.map(parts, parts.map(part, part.?image.orValue('')))
    - name: refused
      expression: >-
        variables.images[0].filter(image, image != '' &&
          !variables.registries.exists(registry, image.startsWith(registry)) &&
          !(oldObject != null && image in variables.images[1]))
  validations:
    - expression: size(variables.refused) == 0
      messageExpression: "'The image ' + string(variables.refused[0]) + ' must come from ' + variables.registries.join(' or ')"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: fluid-allowed-registries
spec:
  policyName: fluid-allowed-registries
  validationActions: [Deny]
