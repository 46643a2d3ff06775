apiVersion: v2
name: fluid-admission
description: Makes Fluid's specs reach their pods, and refuses the ones that can't work
type: application
version: 0.4.0
appVersion: 0.4.0
kubeVersion: ">=1.30.0-0"
keywords: [fluid, admission, webhook]
