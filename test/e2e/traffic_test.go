//go:build lab

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubejet/kubejet/test/lab"
)

// web has no disruption budget and no affinity, as many real Services have not. Its pods serve on for a moment once told to stop.
const web = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      terminationGracePeriodSeconds: 4
      containers:
        - name: web
          image: ` + lab.BusyboxImage + `
          command: [sh, -c, 'mkdir -p /tmp/www && echo web >/tmp/www/index.html && exec httpd -f -p 8080 -h /tmp/www']
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 5}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: NodePort, selector: {app: web}, ports: [{port: 80, targetPort: 8080, nodePort: 30080}]}
`

// callWeb starts the Service, and calls it ten times a second through the first of the nodes that answers, as a site's balancer would.
// The function that it returns ends the calls, and fails the test if they ever all failed for more than a second.
func (w *world) callWeb(nodes ...string) (stop func()) { return w.callWebWithin(time.Second, nodes) }

// callWebLosslessly is callWeb for a run in which no call at all may fail.
func (w *world) callWebLosslessly(nodes ...string) (stop func()) { return w.callWebWithin(-1, nodes) }

func (w *world) callWebWithin(tolerated time.Duration, nodes []string) (stop func()) {
	w.create(web)
	w.kubectl("rollout status deployment web")
	for _, node := range nodes {
		w.eventually(w.admin, "curl -fsm 2 http://"+site.Host(node).Address+":30080")
	}
	client := &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{DialContext: site.Dial, DisableKeepAlives: true}}
	answers := func(node string) bool {
		response, err := client.Get("http://" + site.Host(node).Address + ":30080")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
	type call struct {
		at time.Time
		ok bool
	}
	var calls []*call
	var pending sync.WaitGroup
	ctx, cancel := context.WithCancel(running)
	w.Cleanup(cancel)
	pending.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			this := &call{at: time.Now()}
			calls = append(calls, this)
			pending.Go(func() { this.ok = slices.ContainsFunc(nodes, answers) })
		}
	})
	return func() {
		w.Helper()
		cancel()
		pending.Wait()
		failed, longest, since := 0, time.Duration(0), time.Time{}
		for _, each := range calls {
			if each.ok {
				since = time.Time{}
				continue
			}
			if failed++; since.IsZero() {
				since = each.at
			}
			if longest = max(longest, each.at.Sub(since)); longest > tolerated {
				w.Fatalf("the Service failed for longer than it may from %s", since.Format(time.TimeOnly))
			}
		}
		w.Logf("%d of %d calls failed, for at most %s in a row", failed, len(calls), longest)
	}
}

// writeThrough makes ConfigMaps through a worker's proxy. The function that it returns ends that, and looks for each that the API acknowledged.
func (w *world) writeThrough(worker string) (stop func()) {
	w.kubectl("create namespace writes")
	w.kubectl("-n writes create serviceaccount writer")
	w.kubectl("-n writes create rolebinding writer --clusterrole admin --serviceaccount writes:writer")
	return w.writeWith(worker, w.kubectl("-n writes create token writer --duration 2h"))
}

// writeWith takes a token, or a word of the shell's that gives one.
func (w *world) writeWith(worker, token string) (stop func()) {
	w.on(worker, fmt.Sprintf(`cat >/root/write <<'SCRIPT'
		for ((i = 0; ; i++)); do
			curl -fskm 5 -o /dev/null -H "Authorization: Bearer %s" -H 'Content-Type: application/json' -d "{\"metadata\": {\"name\": \"write-$i\"}}" \
				https://127.0.0.1:6443/api/v1/namespaces/writes/configmaps && echo "configmap/write-$i" >>/root/acknowledged
			sleep 0.3
		done
SCRIPT
		systemd-run -q --unit writer bash /root/write`, token))
	return func() {
		w.Helper()
		acknowledged := strings.Fields(w.on(worker, "systemctl stop writer; cat /root/acknowledged"))
		stored := strings.Fields(w.kubectl("-n writes get configmaps -o name"))
		w.Logf("%d writes were acknowledged, the last %s", len(acknowledged), acknowledged[len(acknowledged)-1])
		w.equal("lost writes", slices.DeleteFunc(acknowledged, func(name string) bool { return slices.Contains(stored, name) }), []string{})
	}
}
