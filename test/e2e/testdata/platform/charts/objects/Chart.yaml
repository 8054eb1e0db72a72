apiVersion: v2
name: objects
version: 0.1.0
