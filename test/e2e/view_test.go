//go:build lab

package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// clusterView keeps an eye on the Nodes while kubejet works, as a site's balancer and operators do.
type clusterView struct {
	client *kubernetes.Clientset
	// nodes are as they were last seen. They stand while the API is down.
	nodes atomic.Pointer[[]corev1.Node]
	ctx   context.Context
	loops sync.WaitGroup
	stop  func()
}

// view asks the API server of w.admin.
func (w *world) view() *clusterView {
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(w.on(w.admin, "cat /etc/kubernetes/admin.conf")))
	w.check(err)
	config.Host, config.Dial, config.Timeout, config.QPS = "https://"+site.Host(w.admin).Address+":6443", site.Dial, 3*time.Second, -1
	// HTTP/2 would hold on to its one connection for most of a minute after the host has rebooted.
	config.NextProtos = []string{"http/1.1"}
	ctx, cancel := context.WithCancel(running)
	view := &clusterView{client: kubernetes.NewForConfigOrDie(config), ctx: ctx}
	view.stop = func() { cancel(); view.loops.Wait() }
	w.Cleanup(view.stop)
	view.nodes.Store(&[]corev1.Node{})
	look := func(ctx context.Context) {
		if list, err := view.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"}); err == nil {
			view.nodes.Store(&list.Items)
		}
	}
	look(ctx)
	view.every(300*time.Millisecond, look)
	return view
}

func (v *clusterView) every(pause time.Duration, do func(context.Context)) {
	v.loops.Go(func() {
		for ; v.ctx.Err() == nil; time.Sleep(pause) {
			do(v.ctx)
		}
	})
}

func (v *clusterView) cordoned(name string) bool {
	return slices.ContainsFunc(*v.nodes.Load(), func(node corev1.Node) bool { return node.Name == name && node.Spec.Unschedulable })
}

// open are the nodes that take pods, but for a control plane's own taint.
func (v *clusterView) open() (names []string) {
	for _, node := range *v.nodes.Load() {
		tainted := slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key != "node-role.kubernetes.io/control-plane" })
		if !node.Spec.Unschedulable && !tainted {
			names = append(names, node.Name)
		}
	}
	return names
}

// callShop calls the tenants' Service five times a second, through each open node in turn. No call gets a second try.
// The function that it returns gives the number of calls and the failures, since it was last asked.
func (v *clusterView) callShop() (report func() (calls int, failures []string)) {
	client := &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DialContext: site.Dial, DisableKeepAlives: true}}
	var mutex sync.Mutex
	var failures []string
	calls, turn := 0, 0
	v.every(200*time.Millisecond, func(context.Context) {
		open := v.open()
		turn++
		node, began := open[turn%len(open)], time.Now()
		v.loops.Go(func() {
			response, err := client.Get("http://" + net.JoinHostPort(site.Host(node).Address, "30081"))
			mutex.Lock()
			defer mutex.Unlock()
			if calls++; err != nil {
				failures = append(failures, fmt.Sprintf("%s through %s: %v", began.Format("15:04:05.0"), node, err))
			} else {
				response.Body.Close()
			}
		})
	})
	return func() (int, []string) {
		mutex.Lock()
		defer mutex.Unlock()
		defer func() { calls, failures = 0, nil }()
		return calls, failures
	}
}
