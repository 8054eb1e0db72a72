package fake

import "fmt"

// This file writes the objects that most tests need, as items of a list in YAML.

// Node is Ready, with room for so many pods.
func Node(name string, pods int) string {
	return fmt.Sprintf(`- {apiVersion: v1, kind: Node, metadata: {name: %s, labels: {kubernetes.io/hostname: %[1]s}},
   status: {allocatable: {pods: %d}, conditions: [{type: Ready, status: "True"}]}}`, name, pods)
}

// ReplicaSet is in the namespace shop. Its pods have the label app, and these fields in their spec.
func ReplicaSet(name string, replicas int, spec string) string {
	return fmt.Sprintf(`- {apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: %s, namespace: shop},
   spec: {replicas: %d, template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main}], %[3]s}}}}`, name, replicas, spec)
}

// Replica is a pod of that ReplicaSet, with these further fields in its metadata.
func Replica(owner string, number int, node string, ready bool, metadata string) string {
	return fmt.Sprintf(`- {apiVersion: v1, kind: Pod, spec: {nodeName: %[3]q}, status: {phase: Running, conditions: [{type: Ready, status: %[4]q}]},
   metadata: {name: %[1]s-%[2]d, namespace: shop, labels: {app: %[1]s}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: %[1]s, controller: true}], %[5]s}}`,
		owner, number, node, map[bool]string{true: "True", false: "False"}[ready], metadata)
}
