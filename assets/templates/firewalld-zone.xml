<?xml version="1.0" encoding="utf-8"?>
<!-- Written by kubejet, which undoes any edit. Change the inventory instead. -->
<zone target="ACCEPT">
  <short>Pods and Services of Kubernetes</short>
{{- range .}}
  <source address="{{.}}"/>
{{- end}}
</zone>
