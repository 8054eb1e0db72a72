resources: [sources.yaml, security.yaml, mesh.yaml, configuration.yaml]
