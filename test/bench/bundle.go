package main

import (
	"context"
	"slices"
)

// bundleForMany adds one worker from a bundle over the slow link, and then twenty. It compares the times for which they keep the link busy.
// The time of the whole command is that of the lab's two cores, which do the work of twenty hosts.
func (b *bench) bundleForMany(ctx context.Context) ([]row, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	const one, twenty = "add a worker from a bundle", "add 20 workers from a bundle"
	first, others := numbered("n", 1, 1), numbered("n", 2, 21)
	t := b.newTrial(ctx, planes[0])
	t.use(bridge, oldVersion)
	t.list(planes[:1], planes[:1])
	bundle := t.bundle()
	t.kubejet("apply", "--yes")

	hosts := slices.Concat(planes[:1], first, others)
	for batch := range slices.Chunk(hosts[1:], 7) {
		t.boot(batch...)
	}
	line, err := t.moveAway(hosts)
	if err != nil {
		return nil, err
	}
	linkTime := func(name string, members, joiners []string) series {
		t.list(planes[:1], members)
		line.reset()
		t.timed(name, slices.Concat([]string{"node", "add", "--yes", "--bundle", bundle}, joiners)...)
		return series{float64(line.reset().up) / farRate}
	}
	single, many := linkTime(one, hosts[:2], first), linkTime(twenty, hosts, others)
	return []row{{"the link's time for 20 workers", "that for one", "s", many, single, 2}, b.times(twenty, one, noTarget), b.floor(twenty, one)}, t.err
}
