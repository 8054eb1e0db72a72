apiVersion: v2
name: metallb
version: 0.13.9
