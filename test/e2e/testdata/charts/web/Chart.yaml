apiVersion: v2
name: web
version: 1.2.0
