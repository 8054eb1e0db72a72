apiVersion: v2
name: configuration
version: 0.1.0
