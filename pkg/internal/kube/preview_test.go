package kube

import (
	"strings"
	"testing"

	"github.com/kubejet/kubejet/pkg/internal/render"
)

func TestOnlyControllersAreYieldedTo(t *testing.T) {
	objects, err := Decode([]byte(`
kind: Hook
webhooks: [{name: a, policy: Ignore, timeout: 1}, {name: b, policy: Ignore}]
---
kind: Hook
webhooks: [{name: a, policy: Fail, timeout: 9, bundle: x}, {name: b, policy: Fail}]
metadata:
  managedFields:
    - {manager: pilot-discovery, fieldsV1: {"f:webhooks": {'k:{"name":"a"}': {"f:policy": {}, "f:bundle": {}}}}}
    - {manager: kubectl-edit, fieldsV1: {"f:webhooks": {'k:{"name":"a"}': {"f:timeout": {}}, 'k:{"name":"b"}': {"f:policy": {}}}}}
`))
	if err != nil {
		t.Fatal(err)
	}
	YieldToControllers(objects[0], objects[1])
	if got := strings.Join(strings.Fields(string(render.YAML(objects[0].Object["webhooks"]))), " "); got != "- name: a policy: Fail timeout: 1 - name: b policy: Ignore" {
		t.Error(got)
	}
}
