<?xml version="1.0" encoding="utf-8"?>
<!-- Written by kubejet, which undoes any edit. Change the inventory instead. -->
<policy target="CONTINUE">
  <short>Ports of a Kubernetes node</short>
  <ingress-zone name="ANY"/>
  <egress-zone name="HOST"/>
{{- range .Ports}}
  {{if .Number}}<port port="{{.Number}}" protocol="{{.Protocol}}"/>{{else}}<protocol value="{{.Protocol}}"/>{{end}}
{{- end}}
{{- range .Destinations}}
  <rule family="ipv{{if .Addr.Is4}}4{{else}}6{{end}}"><destination address="{{.}}"/><accept/></rule>
{{- end}}
</policy>
