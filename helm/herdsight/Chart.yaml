apiVersion: v2
name: herdsight
description: Turns farm camera video into named animals and what each one did
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
