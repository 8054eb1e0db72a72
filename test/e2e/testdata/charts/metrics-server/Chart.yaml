apiVersion: v2
name: metrics-server
version: 3.13.1
