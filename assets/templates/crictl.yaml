# Written by kubejet, which undoes any edit. Change the inventory instead.
runtime-endpoint: {{.}}
image-endpoint: {{.}}
timeout: 30
