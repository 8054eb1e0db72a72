<?xml version="1.0" encoding="utf-8"?>
<!-- Written by kubejet, which undoes any edit. Change the inventory instead. -->
<policy target="ACCEPT">
  <short>Traffic that is forwarded to pods</short>
  <ingress-zone name="ANY"/>
  <egress-zone name="kubejet"/>
</policy>
