package main

import (
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/kubejet/kubejet/test/lab"
)

const (
	farRoundTrip = 100 * time.Millisecond
	// farRate is 100 Mbit/s, in bytes.
	farRate = 100e6 / 8
)

// farHosts puts a slow, long link between the operator and the site.
func (b *bench) farHosts(ctx context.Context) ([]row, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	const joiner, near, far = "w3", "plan nearby", "plan from afar"
	t := b.newTrial(ctx, append(slices.Clone(nodes), joiner)...)
	t.use(bridge+newEtcd, newVersion)
	t.list(planes, workers)
	bundle := t.bundle()
	t.kubejet("apply", "--yes")
	t.settle()
	for range b.rounds {
		t.timed(near, "plan")
	}

	line, err := t.moveAway(append(slices.Clone(nodes), joiner))
	if err != nil {
		return nil, err
	}

	var trips, waited, kilobytes series
	for round := range b.rounds {
		line.reset()
		t.timed(far, "plan")
		if t.err != nil {
			return nil, t.err
		}
		counted := line.reset()
		trips, kilobytes = append(trips, float64(counted.trips)), append(kilobytes, float64(counted.up+counted.down)/1e3)
		waited = append(waited, (b.seconds[far][round]-b.seconds[near].median())/farRoundTrip.Seconds())
	}

	t.list(planes, append(slices.Clone(workers), joiner))
	t.timed("add a worker from afar", "node", "add", "--yes", "--bundle", bundle, joiner)
	counted := line.reset()
	fmt.Printf("\nA plan moves %s, and a new worker is sent %.0f MB.\n", kilobytes.in("kB"), float64(counted.up)/1e6)
	return []row{
		limit("a plan's longest chain of round trips", trips, 30, "trips"), limit("its time beyond that of a plan nearby", waited, 30, "trips"),
		{"uploads", "a full link", "s", series{counted.lastBulk.Sub(counted.firstBulk).Seconds()}, series{float64(counted.up) / farRate}, 1.25},
	}, t.err
}

// moveAway puts the link between the operator and these hosts, until the trial's context ends.
func (t *trial) moveAway(hosts []string) (*link, error) {
	line := newLink(farRoundTrip, farRate)
	for _, name := range hosts {
		host := t.site.Host(name)
		listener, err := t.site.Listen(t.ctx, "0")
		if err != nil {
			return nil, err
		}
		context.AfterFunc(t.ctx, func() { listener.Close() })
		go line.serve(listener, func() (net.Conn, error) { return t.site.Dial(t.ctx, "tcp", net.JoinHostPort(host.Address, "22")) })
		t.write("host_vars/"+name+".yml", fmt.Sprintf("ansible_host: %s\nansible_port: %d\nip: %s\n", lab.Operator, listener.Addr().(*net.TCPAddr).Port, host.Address))
	}
	return line, nil
}
