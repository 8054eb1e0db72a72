namespace: {{label "snapshot_controller_namespace"}}
sign: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: volumesnapshots.snapshot.storage.k8s.io}
# The project has no chart of its own. This one is by the Piraeus project, and runs the project's image.
chart: {repository: "https://piraeus.io/helm-charts", name: snapshot-controller, version: 5.0.4}
values:
  controller:
    replicaCount: {{number "snapshot_controller_replicas"}}
    image: {repository: {{repo "snapshot_controller"}}, tag: {{text "snapshot_controller_image_tag"}}}
    # Snapshots of groups are not yet stable, and would need the webhook and its image.
    args: {featureGates: CSIVolumeGroupSnapshot=false}
  webhook: {enabled: false}
